"""Calling a `@stencil`: its function at each element whose neighbours all exist, with indices relative to that one."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Array,
    Compound,
    Method,
    Scalar,
    Slice,
    Static,
    Term,
    Tuple,
    python_int,
)
from kernelyard.tasks.analyze.terms.compounds import PlainCompounds
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque
from kernelyard.tasks.model.jitted import Stencil
from kernelyard.tasks.model.types import INT64

#: While a stencil's neighbourhood is being found: each array that its function has indexed, with the offsets.
_subscripts: ContextVar[list[tuple[Term, Sequence[Term]]] | None] = ContextVar("subscripts", default=None)


@dataclass(slots=True, eq=False)
class Relative(Compound):
    """An array, and then the indices of the element that is being computed."""

    described = "an array in a stencil"


class _Relatives(PlainCompounds, classes=(Relative,)):
    pass


@lowers((Relative, "__getitem__"))
def _neighbour(relative: Relative, index: Term) -> Term:
    (array, *centre), offsets = relative.items, arguments.items(index)
    if len(offsets) != len(centre):
        raise CompileError(f"this subscript has {len(offsets)} indices, in a stencil with {len(centre)} axes")
    if (seen := _subscripts.get()) is not None:
        seen.append((array, offsets))

    def moved(offset: Term, origin: Term) -> Term:
        if isinstance(offset, Slice):
            start, stop = offset.items[:2]  # Numba drops the step.
            if stop is NOTHING:
                raise CompileError("a slice in a stencil needs an end")
            return Slice([origin if start is NOTHING else moved(start, origin), moved(stop, origin), NOTHING])
        return python_int(arguments.index(origin) + arguments.index(offset))

    return apply(operator.getitem, array, Tuple([*map(moved, offsets, centre)]))


def _sweep(element: Any, out: Any, before: Any, inside: Any) -> Any:
    for steps in np.ndindex(inside):
        at = tuple([steps[axis] + before[axis] for axis in range(out.ndim)])
        out[at] = out.dtype.type(element(at))
    return out


def _require_covering(first: Any, other: Any) -> None:
    for axis in range(first.ndim):
        if other.shape[axis] < first.shape[axis]:
            raise ValueError("a stencil's other array is smaller than its first")


def _reach(stencil: Stencil, subscripts: Sequence[Sequence[Term]], rank: int) -> Sequence[Sequence[int]]:
    """The offsets that are read along each axis, or only the extremes."""
    if stencil.neighborhood is not None:
        if len(stencil.neighborhood) != rank:
            raise CompileError(f"the `neighborhood` of `{analysis().label}` is not for an array with {rank} axes")
        return stencil.neighborhood
    offsets = [[each.literal if isinstance(each, Scalar) else None for each in row] for row in subscripts]
    if not offsets or any(None in row for row in offsets):
        raise CompileError(f"the offsets that `{analysis().label}` reads are not constants", "give it a `neighborhood`")
    return [*zip(*offsets, strict=True)]


def _call(stencil: Stencil, first: Term, /, *others: Term, out: Term = NOTHING) -> Term:
    a = analysis()
    if isinstance(stencil.function, Opaque):
        raise CompileError(f"`{a.label}` {stencil.function.reason}")
    if not isinstance(first, Array):
        raise arguments.wrong(first, "an array")
    assert isinstance(stencil.function, Callee)
    names = a.unit(stencil.function.key).entry.parameters.names

    def element(*terms: Term) -> Term:
        *given, at = terms
        relative = [
            Relative([x, *arguments.items(at)]) if isinstance(x, Array) and name not in stencil.standard_indexing else x
            for x, name in zip(given, names, strict=False)
        ]
        return typed(a.call(Static(stencil.function), [*relative, *given[len(names) :]], {}, inline=True))

    mark, site, token = a.mark(), a.site, _subscripts.set(subscripts := list[tuple[Term, Sequence[Term]]]())
    try:
        with a.unrolled_copy("trial"):
            dtype = arguments.number(
                element(first, *others, Tuple([python_int(Value(INT64)) for _ in first.shape]))
            ).type
    finally:
        _subscripts.reset(token)
    a.undo(mark)
    a.site = site
    for number, other in enumerate(others):
        if any(array is other for array, _ in subscripts):
            with a.unrolled_copy(number):
                compiled(_require_covering)(first, other)
    reach = _reach(stencil, [offsets for _, offsets in subscripts], first.ndim)
    before, after = [max(-min(axis), 0) for axis in reach], [max(*axis, 0) for axis in reach]
    inside = [
        apply(max, python_int(n - low - high), lift(0)) for n, low, high in zip(first.shape, before, after, strict=True)
    ]
    if out is NOTHING:
        out = apply(np.full, Tuple([*map(python_int, first.shape)]), lift(stencil.cval or 0), Static(to_dtype(dtype)))
    elif stencil.cval is not None:
        apply(operator.setitem, out, Static(...), lift(stencil.cval))
    return compiled(_sweep)(Method((first, *others), element), out, lift(tuple(before)), Tuple(inside))


lowers((Stencil, "__lowering__"))(lambda stencil: partial(_call, stencil))
