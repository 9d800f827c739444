import ast
import os
import platform
import sys

import pytest

from kernelyard.pipeline.package.contents import package_files
from kernelyard.pipeline.package.outputs import write_package
from kernelyard.tasks.model.targets import TARGETS, fallbacks, host_target
from support import foreign, handmade
from support.tools import output, tool

pytestmark = pytest.mark.linux("/proc and qemu-user")

X86 = [name for name in TARGETS if name.startswith("x86")]

REPORT = """
import re
try:
    import hand
except ImportError as error:
    print("ImportError:", error)
else:
    import numpy as np
    assert hand.library_calls(2.5, 2)[:4] == (2, 2, 2, 7.25) and hand.total(np.ones(100)) == 100
    loaded = set(re.findall(r"_kernelyard/(?!probe)(\\w+)_[0-9a-f]+.abi3.so", open("/proc/self/maps").read()))
    assert loaded == {hand.__target__.replace("-", "_")}, loaded
    print(hand.__target__)
"""


def report(out, python=(sys.executable,), environment=os.environ, **variables):
    return output(*python, "-c", REPORT, cwd=out, env={**environment, **variables}).strip()


def write(out, *names):
    write_package(out, handmade.package("hand", *(TARGETS[name] for name in names)))
    return out


def test_the_best_target_loads_unless_another_is_named(tmp_path):
    best, lowest = host_target().name, fallbacks(host_target())[-1].name
    write(tmp_path, *{best, lowest, foreign.TARGET.name})
    assert report(tmp_path, KERNELYARD_TARGET="") == best
    assert report(tmp_path, KERNELYARD_TARGET=lowest.upper().replace("-", "_")) == lowest
    assert "cannot run" in report(tmp_path, KERNELYARD_TARGET=foreign.TARGET.name)
    assert report(tmp_path, KERNELYARD_TARGET="z80").startswith(
        "ImportError: KERNELYARD_TARGET is z80, but hand has only"
    )


def test_a_package_for_another_architecture_says_so(tmp_path):
    assert report(write(tmp_path, foreign.TARGET.name)).startswith(
        f"ImportError: hand was built for {foreign.TARGET.name}"
    )


def on_cpu(out, cpu, **variables):
    # A machine may pin NumPy's OpenBLAS to its own CPU, whose instructions the emulated one lacks.
    variables |= {"OPENBLAS_CORETYPE": "Nehalem", "OPENBLAS_NUM_THREADS": "1"}
    if platform.machine() != "x86_64":
        return report(out, foreign.python("-cpu", cpu), foreign.environment(), **variables)
    return report(out, [tool("qemu-x86_64"), "-cpu", cpu, sys.executable], **variables)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "expected"),
    [
        ("Nehalem", "x86-64-v2"),
        ("Haswell", "x86-64-v3"),
        ("Haswell,-bmi2", "x86-64-v2"),
        ("Haswell,-xsave", "x86-64-v2"),  # the CPU has AVX2, but the system does not save its registers
    ],
)
def test_an_older_cpu_loads_what_it_can_run(tmp_path, cpu, expected):
    assert on_cpu(write(tmp_path, *X86), cpu) == expected


@pytest.mark.slow
def test_an_older_cpu_never_meets_an_illegal_instruction(tmp_path):
    write(tmp_path, "x86-64-v3", "x86-64-v4")
    refusal = "ImportError: hand was built for x86-64-v3, x86-64-v4, which this machine (x86-64-v2) cannot run"
    assert on_cpu(tmp_path, "Nehalem") == refusal
    assert on_cpu(tmp_path, "core2duo") == refusal.replace("(x86-64-v2)", "(x86-64)")
    refusal = "ImportError: KERNELYARD_TARGET is x86-64-v4, which this machine (x86-64-v3) cannot run"
    assert on_cpu(tmp_path, "Haswell", KERNELYARD_TARGET="x86-64-v4") == refusal


def test_a_package_moves_nests_and_needs_only_numpy(tmp_path):
    folder = write_package(tmp_path / "out", handmade.package("mylib._kernels", host_target()))
    assert folder == tmp_path / "out" / "mylib" / "_kernels"
    (tmp_path / "new plåce" / "outer").mkdir(parents=True)
    folder.rename(tmp_path / "new plåce" / "outer" / "renamed")
    script = """if True:
        import numpy, pickle, sys
        before = {name.partition(".")[0] for name in sys.modules}
        from outer.renamed.fast import *
        from outer import renamed
        assert pickle.loads(pickle.dumps(grouped)) is grouped
        print(grouped, grouped(), renamed.__version__, {name.partition(".")[0] for name in sys.modules} - before)
        """
    printed = output(sys.executable, "-c", script, cwd=tmp_path / "new plåce")
    assert printed == "<kernel outer.renamed.fast.grouped> 1 1.0 {'outer'}\n"


def test_the_stubs_keep_names_defaults_and_docstrings():
    text = package_files(handmade.package("hand", host_target()))["__init__.pyi"]
    functions = {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}
    assert functions.keys() == {kernel.name for kernel in handmade.KERNELS}
    assert ast.get_docstring(functions["total"], clean=False) == handmade.DOC
    assert ast.unparse(functions["binding"].args) == "a: _Int, /, b: _Int=2, *, c: _Float=0.5"


@pytest.mark.slow
def test_mypy_checks_calls_by_the_stubs(tmp_path):
    write(tmp_path, host_target().name)
    (tmp_path / "user.py").write_text(
        "from typing import assert_type\n"
        "import numpy as np, numpy.typing as npt, hand\n"
        "assert_type(hand.total(np.zeros(3)), np.float64)\n"
        "assert_type(hand.binding(np.int8(1), c=1), tuple[int, int, float])\n"
        "assert_type(hand.maybe(1), tuple[int, npt.NDArray[np.float64]] | None)\n"
        "assert_type(hand.fast.sum() + hand.by_count(1) + hand.by_scalar(True), int)\n"
        "hand.total([1.0])  # type: ignore[arg-type]\n"
        "hand.fast.total  # type: ignore[attr-defined]\n"
    )
    assert "no issues" in output(sys.executable, "-m", "mypy", "--strict", "user.py", cwd=tmp_path)
