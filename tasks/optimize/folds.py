"""Turn each reduction of a whole array into loops, and neighbouring ones over the same data into one nest.

    low = fold[minimum] a
    twice = mul low, 2          becomes     low, high = sweep { for ... { continue minimum(...), maximum(...) } }
    high = fold[maximum] a                  twice = mul low, 2

The earlier ones wait for the last. A write between them prevents that, as does any use of a result but arithmetic.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from kernelyard.tasks.analyze.terms import Array, Scalar
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.arith import strip_within
from kernelyard.tasks.dialects.whole_array import ELEMENT, FOLD, GENERATORS, IndexedView
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ONE, Region, Statement, Value
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.lowerings.numpy.folds import Fold, together
from kernelyard.tasks.rewrite.clone import rebuilt

#: With more totals than this, their vectors would not fit in registers.
_MAX_TOGETHER = 4


def lower_folds(region: Region) -> Region:
    if not any(s.op is FOLD for s in region.walk()):
        return region
    body = [s.with_regions([*map(lower_folds, s.regions)]) if s.regions else s for s in region.body]
    return Region(region.params, list(_lowered(body)))


def _lowered(body: Sequence[Statement]) -> Iterator[Statement]:
    producers = {s.result: s for s in body if s.op in GENERATORS}
    place = 0
    while place < len(body):
        if body[place].op is not FOLD:
            yield body[place]
            place += 1
            continue
        group, waiting, end = _group(body, place, producers)
        yield from (s for s in body[place:end] if s not in group and s not in waiting)
        yield from _sweep(group)
        yield from (s for s in body[place:end] if s in waiting)
        place = end


def _group(
    body: Sequence[Statement], first: int, producers: dict[Value, Statement]
) -> tuple[list[Statement], set[Statement], int]:
    """The folds that can join this one, the statements that then wait for their results, and where the last ends."""
    group, waiting, end = [body[first]], set(), first + 1
    late, roots = {body[first].result}, _roots(body[first]["buffer"], producers)
    # Threads share out a loop that has one total.
    for place in range(end, end if current().parallel else len(body)):
        s = body[place]
        if s.op.pure and not late.isdisjoint(s.args):
            waiting.add(s)
            late.add(s.result)
        elif _stops(s, late):
            break
        elif s.op is FOLD:
            theirs = _roots(s["buffer"], producers)
            if len(group) == _MAX_TOGETHER or _loops(s) != _loops(group[0]) or roots.isdisjoint(theirs):
                break
            group.append(s)
            late.add(s.result)
            roots, end = roots | theirs, place + 1
    return group, waiting, end


def _stops(s: Statement, late: set[Value]) -> bool:
    """Whether a fold cannot wait until after it."""
    if s.op.writes or s.op.opaque or s.op.terminator or (s.regions and s.op not in GENERATORS):
        return True
    return any(not late.isdisjoint(inner.args) for inner in Region((), [s]).walk())


def _roots(buffer: Value, producers: dict[Value, Statement]) -> set[Value]:
    """A buffer, and all that its elements are computed from."""
    found = set(pending := [buffer])
    while pending:
        if producer := producers.get(pending.pop()):
            pending += (new := {s["buffer"] for s in producer.regions[0].body if s.op is ELEMENT} - found)
            found |= new
    return found


def _loops(s: Statement) -> list[Value]:
    return [*map(strip_within, IndexedView.of(FOLD, s.args).shape)]


def _sweep(group: Sequence[Statement]) -> list[Statement]:
    folds = [Fold(getattr(np, s.detail.ufunc), s.detail.dtype) for s in group]
    views = [IndexedView.of(FOLD, s.args) for s in group]
    operands = [
        Array(s.detail.source, view.buffer, view.offset, tuple(view.shape), tuple(view.strides))
        for s, view in zip(group, views, strict=True)
    ]

    def items(at: arrays.Indices) -> list[Scalar]:
        return [astype(astype(arrays.element(x, at), f.dtype), f.wide) for f, x in zip(folds, operands, strict=True)]

    current().site, first = group[-1].site, operands[0]
    stride = next((x.strides[-1] for x in operands if x.strides[-1] is not ONE), ONE)
    made = rebuilt(lambda: arrays.sweep(first.shape, lambda: together(folds, first.shape, items, stride)))
    made[-1].results = [s.result for s in group]
    return made
