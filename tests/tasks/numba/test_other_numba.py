"""The oldest supported Numba, in the environment that `make other-numba` makes."""

import subprocess
from pathlib import Path

import numba
import pytest

from kernelyard.pipeline.engines.numba.requirements import SUPPORTED_NUMBA
from support.packs import small
from support.tools import missing

ROOT = Path(__file__).parents[3]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def python():
    path = ROOT / ".cache" / "other-numba" / "bin" / "python"
    if not path.exists():
        missing("`make other-numba`")
    return str(path)


def test_the_two_environments_have_the_oldest_and_the_newest(python):
    other = subprocess.check_output([python, "-c", "import numba; print(numba.__version__)"], text=True)
    assert {version.rpartition(".")[0] for version in (other, numba.__version__)} == {
        SUPPORTED_NUMBA[0],
        SUPPORTED_NUMBA[-1],
    }


def test_the_engine_works_with_it(python):
    tests = [
        "test_kinds.py::test_every_kind_is_replayed_without_the_workload",
        "test_kinds.py::test_users_own_code_calls_precompiled_functions_and_other_signatures_compile",
        "test_staleness.py::test_comments_and_moving_change_nothing",
        "test_staleness.py::test_each_edit_makes_its_own_function_miss",
        "test_symbols.py",
    ]
    command = [python, "-m", "pytest", "-q", "-n2", "-m", "", *(f"tests/tasks/numba/{test}" for test in tests)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0 and f"{len(tests)} passed" in result.stdout, result.stdout


def test_the_native_engine_refuses_its_llvmlite(python):
    code = "from kernelyard.tasks.codegen import llvm; from kernelyard.tasks.model import targets\n"
    code += "llvm.object_code('', targets.host_target())"
    result = subprocess.run([python, "-c", code], capture_output=True, text=True)
    assert "native kernels need llvmlite 0.49 or later, and this is 0.44" in result.stderr


def test_a_pack_for_one_leaves_the_other_to_its_jit(python, tmp_path):
    use = small(tmp_path).built().use("work.py", python=python)
    assert use.lines == ["2 106 -3"] and "library.caller" in use.compiled
    (warning,) = use.warnings
    assert f"built with Numba {numba.__version__}" in warning
