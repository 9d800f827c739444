"""A set's order follows Numba's own hash table, which kernels do not have. What would show that order is refused."""

from __future__ import annotations

from typing import NoReturn

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import Iteration, List, ListLiteral, Set, Term
from kernelyard.tasks.lowerings.numba.registry import lowers, rule
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.model.diagnostics import CompileError


def _refuse() -> NoReturn:
    raise CompileError("group `numba` cannot give a set's items in Numba's order", "loop over `sorted(...)` of it")


@lowers((Set, "__iter__"))
def _iterate(items: Set) -> Iteration:
    if analysis().in_authors_code:
        _refuse()
    iteration: Iteration = python.lowerings[Set, "__iter__"](items)
    return iteration


@rule(list, tuple, iter, enumerate, zip, map, filter, (Set, "pop"), (List, "extend"), (ListLiteral, "extend"))
def _in_order(*args: Term) -> None:
    if any(type(arg) is Set for arg in args):
        _refuse()
