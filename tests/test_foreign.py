"""Cross-build for the other architecture, and run the tests there, under qemu-user."""

import os
import re
import shlex
import sys

import pytest

from kernelyard.pipeline.package.outputs import write_package
from support import foreign, handmade
from support.tools import output

pytestmark = pytest.mark.slow

#: Emulation is slow, so `make test-slow` takes the places where architectures differ, and `make test-foreign` all.
SEMANTIC = shlex.split(os.environ.get("FOREIGN_TESTS", "tests/tasks/semantics/test_traps.py"))


def passed(*arguments, paths, **variables):
    command = [*foreign.python(), "-m", "pytest", "-q", "--assert=plain", "-p", "no:cacheprovider", *arguments]
    printed = output(*command, cwd=foreign.REPOSITORY, env=foreign.environment(*paths, **variables))
    print(printed)
    return int(re.search(r"(\d+) passed", printed)[1])


def test_the_runtime(tmp_path):
    write_package(tmp_path, handmade.package("hand", foreign.TARGET))
    assert passed(*foreign.STANDALONE_TESTS, paths=[tmp_path], HANDMADE_PACKAGE="hand") > 100


def test_compiled_kernels_agree_with_numpy_there(tmp_path):
    # Only these parts of kernelyard import without libraries that are built for the native machine.
    (tmp_path / "kernelyard" / "pipeline").mkdir(parents=True)
    for name in ("pipeline/package", "tasks"):
        (tmp_path / "kernelyard" / name).symlink_to(foreign.REPOSITORY / name)
    # Hypothesis, SciPy and Numba too are built for the native machine.
    native = "semantics/test_generated.py", "lowerings/test_special.py", "lowerings/numba"
    options = ["-p", "support.cross", "-m", "", *(f"--ignore=tests/tasks/{name}" for name in native)]
    paths = [tmp_path, foreign.REPOSITORY / "tests"]
    assert passed(*options, *SEMANTIC, paths=paths, NATIVE_PYTHON=sys.executable) > 50
