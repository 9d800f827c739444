"""Libraries from PyPI go through `adopt` and `ship` untouched, and then pass their own tests without Numba.

The slow tests take the two quickest, and `make test-libraries` all four.
"""

import os
import re
import shlex
import shutil
import subprocess
from typing import NamedTuple

import pytest

from benchmarks.harness import adopting
from support.tools import missing


class Suite(NamedTuple):
    #: Arguments for pytest.
    arguments: str
    #: Whether any function is left to run in Python.
    falls_back: bool = False
    need_numba: frozenset = frozenset()


SUITES = {
    "antropy": Suite("tests"),
    "resampy": Suite("tests --no-cov"),
}
if os.environ.get("ALL_LIBRARIES"):
    # This doctest imports Numba, and these two tests reach Numba's private binding of LAPACK.
    SUITES["numbagg"] = Suite(
        "numbagg --skip-slow", need_numba=frozenset({"numbagg.decorators.gufunc_string_signature"})
    )
    SUITES["quantecon"] = Suite("quantecon", True, frozenset({"test_support_enumeration", "test_no_error_skew_sym"}))


#: antropy's sdist leaves out the module of sample signals that its tests import.
SIGNALS = """
from numpy import arange, cos, dtype, pi, random, sin

source, ARANGE = random.RandomState(1234567), arange(3000)
RANDOM_TS, NORMAL_TS, RANDOM_TS_LONG = source.rand(3000), source.randn(3000), source.rand(6000)
PURE_SINE, PURE_COSINE = (wave(2 * pi * ARANGE / 100) for wave in (sin, cos))
TEST_DTYPES = [dtype(letter).type for letter in "efdbhilBHIL"]
"""


@pytest.mark.slow
@pytest.mark.parametrize("library", SUITES)
def test_a_library_passes_its_own_tests_on_the_wheel(library, tmp_path):
    if not (adopting.CACHE / "ready").exists():
        missing("`make libraries`")
    suite = SUITES[library]
    project = adopting.unpack(library, tmp_path)
    if library == "antropy":
        (project / "tests" / "utils.py").write_text(SIGNALS)
    shipped = adopting.adopt_and_ship(library, project, f"pytest {suite.arguments}")
    assert len([*tmp_path.glob("dist/*.whl")]) == 1
    assert ("still needs Numba" in shipped.report) == suite.falls_back, shipped.report

    # The tests and their settings go beside the installed package, and its source is out of reach.
    shutil.rmtree(project / adopting.PACKAGES[library])
    for name in ("tests", "conftest.py", "pyproject.toml", "setup.cfg", "pytest.ini"):
        if (project / name).exists():
            shutil.move(project / name, shipped.installed)
    strict = [] if suite.falls_back else ["-W", f"error:{library}:RuntimeWarning"]
    command = [adopting.USERS_PYTHON, "-m", "pytest", "-q", *shlex.split(suite.arguments), *strict]
    done = subprocess.run(command, cwd=shipped.installed, capture_output=True, text=True)
    print(printed := done.stdout[-5000:])
    failed = {name.rpartition("::")[2] for name in re.findall(r"^(?:FAILED|ERROR) (\S+)", printed, re.MULTILINE)}
    assert (done.returncode, failed) == (bool(suite.need_numba), suite.need_numba)
    assert int(re.findall(r"(\d+) passed", printed)[-1]) > 10
    assert subprocess.run([adopting.USERS_PYTHON, "-c", "import numba"], capture_output=True).returncode
