"""What holds for every platform without running its code."""

import os
import re
import sys
import tempfile
from dataclasses import replace

import numpy as np
import pytest

from kernelyard.pipeline.package.outputs import write_package
from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.link.assembler import assemble
from kernelyard.tasks.link.extension import link
from kernelyard.tasks.link.runtime import SOURCES
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.model.targets import PLATFORMS, TARGETS, host_platform, host_target
from support import handmade
from support.compare import program
from support.tools import output

#: The first link for a platform compiles the runtime for it.
other_systems = pytest.mark.parametrize(
    "target",
    [
        pytest.param(family[0], id=family[0].name, marks=pytest.mark.slow)
        for platform, family in PLATFORMS.items()
        if platform.system != host_platform().system
    ],
)

#: What the lowerings call by name, and what LLVM may call for its own instructions.
LIBM = """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs floor fma fmax
fmin fmod frexp hypot ldexp lgamma log log10 log1p log2 modf nearbyint nextafter pow remainder rint round roundeven sin
sinh sqrt tan tanh tgamma trunc"""


def referring_to(names, target):
    system = system_of(target)
    entry, jumps = system.symbol("entry"), "".join(f"{system.jump} {system.symbol(name)}\n" for name in names)
    code = assemble(f".text\n.globl {entry}\n{system.format.hidden.format(entry)}\n{entry}:\n{jumps}", target)
    return [handmade.kernel("f()", replace(handmade.code("entry", "()", "None"), object=code))]


@other_systems
def test_only_what_the_system_lacks_fails_the_link(target):
    names = [name + suffix for name in LIBM.split() for suffix in ("", "f")]
    names += ["memcpy", "memmove", "memset", "srand", "__divti3", "__muloti4", "__powisf2", "__floattidf", "ky_catanh"]
    with pytest.raises(LinkError, match=r"defines no_such_function$"):
        link(referring_to([*names, "no_such_function"], target), target)


@other_systems
def test_a_link_gives_the_same_bytes_again_and_holds_no_path(target):
    binary = link(handmade.exports(target)[::-1], target).binary
    assert binary == handmade.extension(target).binary
    assert not any(
        os.fsencode(path) + os.sep.encode() in binary for path in (tempfile.gettempdir(), SOURCES, sys.prefix)
    )


def refusal(folder, disguise=""):
    script = f"import sys\n{disguise}\ntry:\n    import hand\nexcept ImportError as error:\n    print(error)"
    return output(sys.executable, "-c", script, cwd=folder).strip()


@other_systems
def test_a_package_for_another_system_names_what_it_holds(target, tmp_path):
    write_package(tmp_path, handmade.package("hand", target))
    here = " ".join(host_platform())
    assert refusal(tmp_path) == f"hand was built for {target.name}, which this machine ({here}) cannot run"


def test_musl_and_free_threading_are_refused_by_name(tmp_path):
    write_package(tmp_path, handmade.package("hand", host_target()))
    assert refusal(tmp_path) == ""
    assert "not for Linux with musl" in refusal(tmp_path, "sys.implementation._multiarch = 'x86_64-linux-musl'")
    assert "not a free-threaded one" in refusal(tmp_path, "sys.version = '3.14.0 free-threading build (main)'")


def variadic(a, b, mask):
    a[1:] = b[:-1]
    a[0, 1:] = b[0, :-1]
    a[mask] = b[0]
    total = 0.0
    for k in range(len(a)):
        total += np.sin(a[k]).sum()
    return b.reshape(2, 2, -1), np.empty((1, 2, len(a))), a[mask], np.nonzero(mask), np.linalg.inv(a), a * b, total


def test_kernels_and_the_runtime_agree_on_which_parameters_are_variadic():
    """Only Apple's arm64 passes those differently, so no other platform would show a mistake."""
    made = program(variadic, "(float64[:, :], float64[:, :], boolean[:, :])")
    declared = re.findall(r"^declare .*@(ky_\w+)\((.*), \.\.\.\)", llvm_text(made, TARGETS["macos-arm64"], "f"), re.M)
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCES.rglob("*.c"))
    defined = dict(re.findall(r"^\w+ \*?(ky_\w+)\(([^()]*),\s+\.\.\.\) \{", source, re.M))
    assert len(declared) >= 9
    assert {name: fixed.count(",") for name, fixed in declared} == {
        name: defined[name].count(",") for name, _ in declared
    }
