"""Give each iteration of perfectly nested `prange` loops a thread of its own.

    for 0, n { i:                           share 0, n * width, thread, threads { k:
        row = i * m             becomes         i = k / width
        for 0, m { j: body } }                  row = i * m
                                                share 0, m, k % width, width { j: body } }

Any positive width is right, and the inner loop's trip count is best. The code around the inner loop runs `width` times
as often, so it may only compute, check, and read arrays that the nest does not write.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelyard.tasks.cuda.accesses import Accesses
from kernelyard.tasks.cuda.grid import SHARE, share, trip_count
from kernelyard.tasks.cuda.kernel import is_parallel
from kernelyard.tasks.dialects import arith, flow
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Region, Statement, Value, constant
from kernelyard.tasks.model.types import INT64, UINT64

#: The width of an inner loop whose length is not known before the nest: one warp.
WARP = 32
#: No width is greater, and no longer loop is widened, so that their product fits.
_LONGEST = 2**31
#: The operations that give a value for any operands.
_HARMLESS = arith.ADD, arith.SUB, arith.MUL, arith.MIN, arith.MAX, arith.WITHIN, arith.CONVERT

#: The loops at each depth. There are several where a branch picks one, as between a checked and an unchecked copy.
Levels = Sequence[Sequence[Accesses]]


def find_levels(outer: Accesses, may_split: Callable[[Accesses], bool]) -> Levels:
    levels = [[outer]]
    while all(found := [_inner_loops(loop) for loop in levels[-1]]):
        inner = [Accesses(outer.kernel, s) for loops in found for s in loops]
        if not all(map(may_split, inner)):
            break
        levels.append(inner)
    return levels


def _loops_in_a_row(region: Region) -> int:
    return sum(max(map(_loops_in_a_row, s.regions)) if s.op is flow.IF else s.op.loop for s in region.body)


def _inner_loops(loop: Accesses) -> list[Statement]:
    """Nothing, unless they do all of the loop's work."""
    body = loop.loop.regions[0]
    reading = {touch.statement for touch in loop.touches if touch.arrays & loop.written}
    running, found = set(loop.loop.carried), []

    def only_hands_on(region: Region) -> bool:
        """Whether the running values of reductions change in the inner loops alone."""
        for s in region.body:
            if is_parallel(s) and not flow.exits_early(s.regions[0]):
                if not running.issuperset(s.rest) or not running.isdisjoint(s.regions[0].captured()):
                    return False
                found.append(s)
                running.update(s.results)
            elif s.op is flow.IF and s["condition"] not in running:
                if not all(map(only_hands_on, s.regions)):
                    return False
                rows = [inner.body[-1].args for inner in s.regions if inner.body[-1].op is flow.YIELD]
                running.update(x for row in rows for x, given in zip(s.results, row, strict=True) if given in running)
            elif not s.op.terminator:
                harmless = (s.op.removable and not s.regions and s not in reading) or s.op is flow.CHECK
                if not harmless or not running.isdisjoint(s.args):
                    return False
        return True

    return found if only_hands_on(body) and _loops_in_a_row(body) == 1 else []


@dataclass(frozen=True)
class Nest:
    """The iterations of a nest, numbered from zero. Building one emits the statements that count them."""

    levels: Levels
    #: Of each level but the outermost.
    widths: Sequence[Value]
    trips: Value
    #: The start and stop of each level, where they are known before the nest.
    spans: Sequence[tuple[Value, Value] | None]

    @staticmethod
    def of(levels: Levels) -> Nest:
        spans = [_span(levels[0][0], loops[0].loop) for loops in levels]
        outer = levels[0][0].loop
        trips, widths = trip_count(outer["start"], outer["stop"]), []
        for span in spans[1:]:
            width = trip_count(*span) if span else constant(UINT64, WARP)
            widths.append(arith.select(trips < _LONGEST, arith.minimum(arith.maximum(width, 1), _LONGEST), 1))
            trips *= widths[-1]
        return Nest(levels, widths, trips, spans)

    def run(self, first: Value, stride: Value, initial: Sequence[Value]) -> Sequence[Value]:
        """Emit one thread's share. The loops' bodies move there, so this can be done once."""
        builder, outer = current(), self.levels[0][0].loop
        if not self.widths:
            operands, types = (outer["start"], outer["stop"], first, stride, *initial), [x.type for x in initial]
            return builder.append(SHARE, operands, types, None, outer.regions)

        def step(number: Value, *carried: Value) -> Sequence[Value]:
            for loops, width in zip(self.levels[:0:-1], self.widths[::-1], strict=True):
                quotient = arith.QUOTIENT(number, width)
                number, own = quotient, number - quotient * width
                for s in (loop.loop for loop in loops):
                    s.op, s.args, s.detail = SHARE, (s["start"], s["stop"], own, width, *s.rest), None
            # As a loop of one iteration, the outer body keeps its meaning for `continue`.
            counter = outer["start"] + arith.cast(number, INT64)
            operands, types = (counter, counter + 1, *carried), [x.type for x in carried]
            return builder.append(flow.FOR, operands, types, None, outer.regions)

        return share(self.trips, first, stride, step, *initial)


def _span(nest: Accesses, loop: Statement) -> tuple[Value, Value] | None:
    """A loop's bounds, computed again before the nest. That is ahead of their checks, so they are only a guess."""

    def hoisted(value: Value) -> Value | None:
        if value not in nest.inside:
            return value
        s = value.source
        if s is None or s.op not in _HARMLESS:
            return None
        if s.op is arith.WITHIN:
            return hoisted(s["x"])
        operands = [x for x in map(hoisted, s.args) if x is not None]
        detail = None if s.detail == arith.EXACT else s.detail
        return s.op(*operands, detail=detail) if len(operands) == len(s.args) else None

    start, stop = hoisted(loop["start"]), hoisted(loop["stop"])
    return None if start is None or stop is None else (start, stop)
