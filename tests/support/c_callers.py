"""The handmade kernels as two C libraries, and a C program that calls both."""

from kernelyard.pipeline.package.outputs import write_c_library
from kernelyard.tasks.link.c_library import c_refusal, link_c_library
from kernelyard.tasks.link.clang import compile_c
from support import handmade
from support.tools import REPOSITORY

CALLER = REPOSITORY / "tests/tasks/link/caller.c"
FIT = [kernel for kernel in handmade.KERNELS if not any(c_refusal(code.interface) for code in kernel.codes)]

#: What the program prints.
MESSAGES = """\
IndexError: -3 18446744073709551615 True 1e-07 0.1 {é}
KeyError: 7, text, 2500.0
Solver.Diverged: too far
AssertionError:\x20
RecursionError: maximum recursion depth exceeded
ValueError: an axis cannot have length -1
ValueError: the data of argument 1 is NULL or not aligned
TypeError: argument 2 does not have the contiguous strides that its signature needs
"""


def write_libraries(folder, target):
    for name in ("hand", "other"):
        write_c_library(folder, name, [link_c_library(name, handmade.exports(target, FIT), target)])
    return folder


def compile_caller(out, target, folder):
    """Write `caller.o` into a folder, against the headers in `out`. Its assertions stay, and its `main` is exported."""
    (folder / "checked.c").write_text(f'#undef NDEBUG\n#pragma GCC visibility push(default)\n#include "{CALLER}"\n')
    (folder / "caller.o").write_bytes(compile_c("checked.c", folder, target, out / "include"))
    return "caller.o"
