"""The older supported Numba, in the environment that `make other-numba` makes."""

import os
import subprocess
from pathlib import Path

import numba
import pytest

from kernelyard.pipeline.pack.setting import SUPPORTED_NUMBA
from support.packs import small

ROOT = Path(__file__).parents[3]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def python():
    path = ROOT / ".cache" / "other-numba" / "bin" / "python"
    if not path.exists():
        assert not os.environ.get("CI"), "run `make other-numba`"
        pytest.skip("run `make other-numba`")
    return str(path)


def test_the_two_environments_cover_the_supported_versions(python):
    other = subprocess.check_output([python, "-c", "import numba; print(numba.__version__)"], text=True)
    assert {version.rpartition(".")[0] for version in (other, numba.__version__)} == set(SUPPORTED_NUMBA)


def test_the_engine_works_with_it(python):
    replay = "tests/tasks/numba/test_kinds.py::test_every_kind_is_replayed_without_the_workload"
    for selection in (["tests/tasks/numba", "tests/pipeline/pack"], ["-m", "slow", replay]):
        result = subprocess.run([python, "-m", "pytest", "-q", *selection], cwd=ROOT, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout


def test_a_pack_for_one_leaves_the_other_to_its_jit(python, tmp_path):
    use = small(tmp_path).built().use("work.py", python=python)
    assert use.lines == ["2 106 -3"] and "library.caller" in use.compiled
    (warning,) = use.warnings
    assert f"built with Numba {numba.__version__}" in warning
