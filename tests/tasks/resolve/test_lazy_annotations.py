"""Annotations that name something imported only for type checkers. `make test-newest` has them evaluated lazily."""

import sys

from support.projects import Project

#: Before Python 3.14, such annotations need the import from `__future__`.
HEADER = f"""
{"from __future__ import annotations" if sys.version_info < (3, 14) else ""}
import functools
from typing import TYPE_CHECKING, Annotated, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from numbers import Real

    from numpy.typing import NDArray
"""


def project_of(folder, source, table, library=""):
    config = f'[library]\nname = "demo"\n{library}\n[[kernel]]\n{table}\n'
    project = Project(folder, {"kernels.py": source, "demo.toml": config})
    project.write("kernels.py", HEADER + (project.folder / "kernels.py").read_text())
    return project


def test_a_partial_compiles(tmp_path):
    source = """
        def scale(factor: Real, x: NDArray[np.float64]) -> Real:
            return factor * x.sum()

        triple = functools.partial(scale, 3.0)
        """
    project = project_of(tmp_path, source, 'function = "kernels:triple"\nsignatures = "(float64[:],)"')
    assert project.build().failures == ()
    assert project.evaluate("demo.triple(np.arange(4.0))") == 18.0


def test_the_other_annotations_still_give_a_signature(tmp_path):
    source = """
        class Step(NamedTuple):
            size: float
            table: Annotated[NDArray, "float64[:]"]

        class Unused(NamedTuple):
            size: Real

        def advance(step: Step, x: Annotated[NDArray[np.float64], "float64[::1]"], n: int) -> Real:
            return step.size * step.table[n] + x[n]
        """
    project = project_of(tmp_path, source, 'function = "kernels:advance"')
    assert project.build().failures == ()
    step = "__import__('collections').namedtuple('Step', 'size table')(0.5, np.arange(4.0))"
    assert project.evaluate(f"demo.advance({step}, np.ones(4), 3)") == 2.5


def test_one_that_is_needed_for_a_signature_is_named(tmp_path):
    project = project_of(tmp_path, "def total(x: NDArray[np.float64]): return x.sum()", 'function = "kernels:total"')
    result = project.run("build", project.config)
    assert result.returncode and "the annotation of `x` is not a type" in " ".join(result.stderr.split())
