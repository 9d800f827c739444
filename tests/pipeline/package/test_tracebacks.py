"""An exception from a built kernel has the frames that it would have in Python, and tools can name its functions."""

import os
import re
import sys

import pytest
from elftools.elf.elffile import ELFFile

from support.projects import Project
from support.tools import output

SOURCE = """\
import numpy as np
from numba import prange

from lib.inner import small


def looping(a, k):
    total = 0.0
    for _ in range(2):
        total += small(
            a,
            k,
        )
    return total


def deep(a, k):
    def nested(j):
        return looping(a, j)

    return 1 + nested(k)


def allocating(a, k):
    return np.sum(a) + len(
        np.sort(np.zeros(-k))
    )


def raising(a, k):
    if k:
        raise KeyError(k)


def passing(a, k):
    try:
        return deep(a, k)
    except TypeError:
        return 0
    finally:
        a[0] = 1


def threaded(a, k):
    b = np.zeros(1_000_000)
    for i in prange(len(b)):
        b[i] = small(a, k * (i == 900_000))
    return b


def endless(a, k):
    return endless(a, k) + 1
"""
CONFIG = """
[library]
name = "traced"
[[kernel]]
function = "kernels:*"
signatures = ["(float64[:], int)"]
parallel = true
"""
FRAMES = """
import traceback, numpy, {module} as module
try:
    module.{name}(numpy.ones(3), 7)
except Exception as error:
    print(type(error).__name__)
    for frame in traceback.extract_tb(error.__traceback__)[1:]:
        print(frame.filename.removeprefix({folder!r}), frame.name, frame.lineno, frame.line)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tracebacks"), {})
    project.write("kernels.py", SOURCE)
    project.write("lib/__init__.py", "")
    project.write("lib/inner.py", "def small(a, k):\n    return a[k]\n")
    project.write(project.config.name, CONFIG)
    assert not project.build().failed
    return project


def run(project, script):
    path = os.pathsep.join(map(str, (project.out, project.folder)))
    return output(sys.executable, "-B", "-c", script, env=os.environ | {"PYTHONPATH": path}).splitlines()


def frames(project, module, name):
    return run(project, FRAMES.format(module=module, name=name, folder=f"{project.folder}/"))


@pytest.mark.parametrize("name", ["looping", "deep", "allocating", "raising", "passing", "threaded"])
def test_the_frames_are_pythons(project, name):
    ours = frames(project, "traced", name)
    assert len(ours) > 1
    assert ours == frames(project, "kernels", name)


def test_a_runaway_recursion_keeps_a_bounded_traceback(project):
    error, *found = frames(project, "traced", "endless")
    assert (error, len(found), set(found)) == ("RecursionError", 64, {"kernels.py endless 52 return endless(a, k) + 1"})


TWINS = """
[library]
name = "twins"
[[kernel]]
function = "first:looping"
signatures = ["(float64[:], int)"]
[[kernel]]
function = "second:looping"
name = "twin"
groups = ["numpy", "loops"]
signatures = ["(float64[:], int)"]
[[kernel]]
function = "second:deep"
signatures = ["(float64[:], int)"]
"""


def test_each_kernel_shows_its_own_copy_of_identical_functions(tmp_path):
    project = Project(tmp_path, {})
    source = SOURCE.replace("from lib.inner import small", "def small(a, k): return a[k]")
    project.write("first.py", source)
    project.write("second.py", f"# A copy.\n{source}")
    project.write(project.config.name, TWINS)
    assert not project.build().failed
    assert frames(project, "twins", "looping") == frames(project, "first", "looping")
    assert frames(project, "twins", "deep") == frames(project, "second", "deep")
    for module in "twins", "twins.loops":
        assert frames(project, module, "twin") == frames(project, "second", "looping")


RELEASED = """
import gc, weakref, numpy, traced
gc.disable()
def caller():
    a = numpy.ones(3)
    try:
        traced.deep(a, 7)
    except IndexError:
        return weakref.ref(a)
print([caller()() is None for _ in range(2)])
"""


def test_a_handled_exception_keeps_none_of_its_callers_variables(project):
    assert run(project, RELEASED) == ["[True, True]"]


def test_frames_survive_being_cleared(project):
    clear = "import numpy, traced, unittest\n"
    clear += "unittest.TestCase().assertRaises(IndexError, traced.deep, numpy.ones(3), 7)"
    script = FRAMES.format(module="traced", name="deep", folder=f"{project.folder}/")
    assert run(project, clear + script) == frames(project, "kernels", "deep")


@pytest.mark.linux("ELF files")
def test_symbols_carry_the_functions_names(project):
    names = set()
    for path in project.out.rglob("*.so"):
        with path.open("rb") as file:
            names |= {symbol.name for symbol in ELFFile(file).get_section_by_name(".symtab").iter_symbols()}
    for pattern in (r"ky_deep_\w+", r"py\.endless\.\d+", r"py\.threaded\.loop\.chunk\.\d+"):
        assert any(re.fullmatch(pattern, name) for name in names), pattern


def test_moving_a_function_moves_its_lines_and_compiles_nothing(project):
    project.write("lib/inner.py", "# Moved.\n\n\ndef small(a, k):\n    return (\n        a[k]\n    )\n")
    summary = project.build()
    assert summary.cached == summary.jobs
    assert frames(project, "traced", "deep")[-1] == "lib/inner.py small 6 a[k]"


AT_SHUTDOWN = """
import numpy, os, traced
class Last:
    def __del__(self, deep=traced.deep, a=numpy.ones(3), write=os.write, error=IndexError):
        try:
            deep(a, 7)
        except error:
            write(1, b"IndexError")
last = Last()
"""


def test_a_kernel_raises_its_own_exception_while_python_shuts_down(project):
    assert run(project, AT_SHUTDOWN) == ["IndexError"]
