"""The `axis` argument, which decides how loops nest, and so is made a constant even where it is given at run time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from numpy.exceptions import AxisError

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import NOTHING, Term
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.ir.core import Constant, integer


def with_axis(axis: Term, ndim: int, build: Callable[[int], Term]) -> Term:
    """Build for the axis given or, if that is known only at run time, for each that it may be."""
    given = arguments.index(axis)
    wrapped = WRAP(given, integer(ndim))
    flow.CHECK(
        INSIDE(wrapped, integer(ndim)), given, integer(ndim), detail=flow.Failure.of(AxisError, "\x1f0", "\x1f1")
    )
    if isinstance(wrapped, Constant):
        return build(wrapped.value)
    if ndim == 0:
        analysis().terminate(flow.UNREACHABLE)

    def starting_at(k: int) -> Term:
        return (
            build(k)
            if k == ndim - 1
            else analysis().branch(equals(wrapped, k), lambda: build(k), lambda: starting_at(k + 1))
        )

    return starting_at(0)


def with_axes(axis: Term, ndim: int, build: Callable[[Sequence[int]], Term]) -> Term:
    """The same for None, which is every axis, for one axis, or for a tuple of different ones."""
    if axis is NOTHING:
        return build(range(ndim))
    given = arguments.items(axis)

    def after(chosen: Sequence[int]) -> Term:
        if len(set(chosen)) < len(chosen):
            flow.fail(ValueError, "duplicate value in 'axis'")
        if len(chosen) == len(given):
            return build(chosen)
        return with_axis(given[len(chosen)], ndim, lambda k: after([*chosen, k]))

    return after(())
