"""`for` over a `prange`, over `literal_unroll`, and in a typing function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.terms import (
    Compound,
    Iteration,
    Range,
    Scalar,
    Term,
    Tuple,
    is_sequence,
    python_int,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.analyze.terms.compounds import PlainCompounds
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.ir.core import ZERO, Region, Statement, integer
from kernelyard.tasks.lowerings.numba import typing_functions
from kernelyard.tasks.lowerings.numba.flags import decorator_options, flags, has_numbas_meaning
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.registry import lowers
from kernelyard.tasks.lowerings.numba.sweeps import after_loop, typed_afresh
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.lowerings.python.iterating import iterate
from kernelyard.tasks.model.jitted import NumbaName
from kernelyard.tasks.model.types import INT64, UINT64


@dataclass(slots=True, eq=False)
class Unrolled(Compound):
    """Items of several types, each of which keeps its own in a loop."""

    described = "what `literal_unroll` gives"


class _Unrolled(PlainCompounds, classes=(Unrolled,)):
    pass


@lowers(NumbaName("literal_unroll"))
def _literal_unroll(container: Term) -> Term:
    is_mixed = isinstance(container, Compound) and is_sequence(container) and len({*map(type_of, container.items)}) > 1
    return Unrolled(arguments.items(container)) if is_mixed else container


lowers((Unrolled, "__iter__"))(lambda unrolled: iterate(Tuple(unrolled.items)))
lowers(NumbaName("pndindex"))(partial(apply, np.ndindex))


@lowers(untyped.EACH)
def _each(s: Statement, iterable: Term, *initial: Term) -> Sequence[Term]:
    frame, own = analysis().frame, decorator_options()
    if frame.authored and flags().typing:
        return typing_functions.each(s.regions[0], iterable, initial)
    if isinstance(iterable, Unrolled):
        return _by_position(s.regions[0], iterable.items, initial)
    body, run = s.regions[0], partial(python.lowerings[untyped.EACH], s)
    if not (own and own.parallel and isinstance(iterable, Range) and iterable.parallel):
        is_numbas, results = has_numbas_meaning(), cast(Sequence[Term], run(iterable, *initial))
        return after_loop(body, initial, results) if is_numbas else results
    if _leaves_early(body):
        return after_loop(body, initial, cast(Sequence[Term], run(_signed(iterable), *initial)))
    outer = frame.context
    if frame.authored:
        frame.context = flags()._replace(checks_division=False, overruled=True)
    try:
        with typed_afresh(body):
            return _in_parallel(s, iterable, initial)
    finally:
        frame.context = outer


def _leaves_early(body: Region, *, own: bool = True) -> bool:
    """Numba leaves such a `prange` as it is: a `range`."""
    exits = flow.RETURN, untyped.RAISE, *[flow.BREAK] * own
    inner = (_leaves_early(region, own=own and not s.op.loop) for s in body.body for region in s.regions)
    return any(s.op in exits for s in body.body) or any(inner)


def _signed(steps: Range) -> Range:
    return Range([astype(x, INT64) for x in steps.items if isinstance(x, Scalar)], parallel=steps.parallel)


def _in_parallel(s: Statement, steps: Range, initial: Sequence[Term]) -> Sequence[Term]:
    """Numba has typed the variables that outlive the loop before it makes the counter unsigned."""
    a, run = analysis(), partial(python.lowerings[untyped.EACH], s)
    if type_of(steps.items[0]) is not UINT64 or not any(type(x) is Scalar and x.type.kind in "iu" for x in initial):
        return cast(Sequence[Term], run(steps, *initial))
    take_back = a.checkpoint()
    with a.unrolled_copy("signed"):
        models = [*map(typed, run(_signed(steps), *initial))]
    take_back()
    pairs = zip(map(typed, run(steps, *initial)), models, strict=True)
    return [astype(x, model.type) if type(x) is Scalar and type(model) is Scalar else x for x, model in pairs]


def _by_position(body: Region, items: Sequence[Term], initial: Sequence[Term]) -> Sequence[Term]:
    """A loop over the positions, with a copy of the body for each. Unlike plain unrolling, that allows a `break`."""
    a, statement = analysis(), analysis().frame.statement

    def copy(position: int, carried: Sequence[Term]) -> Sequence[Term]:
        a.frame.statement = statement
        with a.unrolled_copy(position):
            return a.run(body, [items[position], *carried])

    def step(terms: Sequence[Term]) -> Sequence[Term]:
        counter, *carried = terms
        for position in range(len(items) - 1):
            a.branches(equals(arguments.index(counter), position), partial(copy, position, carried), tuple)
        return copy(len(items) - 1, carried)

    return a.loop(Iteration(ZERO, integer(len(items)), python_int), initial, step, a.place)
