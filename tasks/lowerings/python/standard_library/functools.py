"""`functools.reduce` and `functools.partial`."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.analyze.terms import Method, Static, Term, Tuple
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.lowerings.python.containers.tables import implements
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.lowerings.python.registry import lowers


@implements(functools.reduce)
def reduce(function: Any, iterable: Iterable[Any], /, *initial: Any) -> Any:
    if len(initial) > 1:
        unsupported("with more than three arguments")
    if initial:
        total = initial[0]
        for item in iterable:
            total = function(total, item)
        return total
    found = False
    for item in iterable:
        total = function(total, item) if found else item
        found = True
    if not found:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


@lowers(functools.partial)
@takes_anything
def _partial(function: Term, /, *args: Term, **keywords: Term) -> Term:
    check(test(apply(callable, function)), TypeError, "the first argument must be callable")
    return Method((function, Tuple(args), packed(keywords)), _call)


@takes_anything
def _call(function: Term, first: Tuple, named: Tuple, /, *args: Term, **keywords: Term) -> Term:
    return analysis().call(function, [*first.items, *args], unpacked(named) | keywords)


def packed(keywords: dict[str, Term]) -> Tuple:
    """Keyword arguments as one term."""
    return Tuple([Tuple([Static(name), value]) for name, value in keywords.items()])


def unpacked(keywords: Any) -> dict[str, Term]:
    return {pair.items[0].value: pair.items[1] for pair in keywords.items}
