"""Compile C and assembly for a target.

This is `zig clang` and not `zig cc`, which keeps a cache of its own and builds a C library before its first link.
"""

from __future__ import annotations

from pathlib import Path

from kernelyard.tasks import runtime
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.toolchain import scratch, zig, zig_folder
from kernelyard.tasks.model.targets import Target

SOURCES = Path(runtime.__file__).parent

_FLAGS = (
    *("-std=gnu11", "-O2", "-DNDEBUG", "-Wall"),
    *("-ffp-contract=off", "-fno-math-errno", "-fwrapv", "-fno-strict-aliasing"),
    *("-fvisibility=hidden", "-ffunction-sections", "-fdata-sections", "-fno-ident"),
    *("-nostdinc", "--no-default-config"),
)


def flags_for(target: Target) -> tuple[str, ...]:
    return (f"--target={target.triple}", *(flag.format(cpu=target.cpu) for flag in system_of(target).flags), *_FLAGS)


def compile_c(source: str, folder: Path, target: Target, *includes: Path) -> bytes:
    """The object code of a file in `folder`."""
    library = zig_folder() / "lib"
    headers = [library / "include", *(library / "libc/include" / name for name in system_of(target).headers)]
    with scratch() as work:
        output = work / "compiled.o"
        search = [*(f"-iquote{path}" for path in includes), *(f"-isystem{path}" for path in headers)]
        zig(["clang", *flags_for(target), *search, "-c", source, "-o", str(output)], folder)
        return output.read_bytes()
