"""Move what an inner loop does not change out of it, in a flattened body. LLVM's optimiser will not see this code.

    for 0, n { j:                           assume 0 < n
        x = read p, i           becomes     x = read p, i
        ... }                               for 0, n { j: ... }

A read moves only if every lane was certain to make it. One of a buffer that the loop writes is copied instead, for
`cells.py` to start from.
"""

from __future__ import annotations

from collections.abc import Hashable
from itertools import takewhile
from typing import NamedTuple

from kernelyard.tasks.codegen.nests.operations import AGREE, ASSUME, GIVING_UP, READ, WRITE, Iteration
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import EQUAL, FREEZE, XOR, is_float
from kernelyard.tasks.dialects.guards import may_guard_access
from kernelyard.tasks.ir.core import FALSE, TRUE, Region, Statement, Value
from kernelyard.tasks.model.types import LIMITS
from kernelyard.tasks.rewrite.clone import rebuilt


class Hoisted(NamedTuple):
    #: What belongs before all the iterations.
    prologue: list[Statement]
    #: The buffers of the reads that have moved.
    early: set[Value]
    #: Those of the reads that an inner loop makes again on each trip of another around it, with the two counters.
    repeated: dict[Value, tuple[Value, Value]]


def hoist(body: Region) -> Hoisted:
    """Change the body in place."""
    found = Hoisted([], set(), {})
    shapes, written = Shapes(body), {s["buffer"] for s in body.walk() if s.op is WRITE}

    def visit(region: Region) -> None:
        statements = []
        for s in region.body:
            for inner in s.regions:
                visit(inner)
            if s.op.loop:
                statements += _Hoister(s, shapes, written, found).run()
            statements.append(s)
        region.body = statements

    visit(body)
    return found._replace(prologue=_Hoister(Statement(flow.LOOP, (), None, (body,)), shapes, written, found).run())


class _Hoister:
    def __init__(self, loop: Statement, shapes: Shapes, written: set[Value], found: Hoisted) -> None:
        self.loop, self.shapes, self.written, self.found = loop, shapes, written, found
        self.is_outermost = loop.regions[0].params[:1] == [shapes.lane]
        self.inside = set(loop.regions[0].definitions())
        self.moved: list[Statement] = []
        self.reads: dict[Hashable, Value] = {}
        self.reads_may_move = True
        #: How many trips the loop must make for all that has moved to have been certain.
        self.trips = 0

    def run(self) -> list[Statement]:
        self._sift(self.loop.regions[0], 1)
        if not self.trips or self.loop.op is not flow.FOR:
            return self.moved
        start, stop = self.loop["start"], self.loop["stop"]

        def require_trips() -> None:
            for condition in (start < stop, start + 1 < stop)[: self.trips]:
                if condition is not TRUE:
                    ASSUME(condition)

        return [*rebuilt(require_trips), *self.moved]

    def _sift(self, region: Region, trips: int | None) -> None:
        """`trips` is how many make it certain that the region runs."""
        kept = []
        for s in region.body:
            if s.op is flow.IF:
                self._sift(s.regions[0], 2 if trips == 1 and self._skips_one(s["condition"], False) else None)
                self._sift(s.regions[1], 2 if trips == 1 and self._skips_one(s["condition"], True) else None)
            elif s.op is flow.FOR and self.loop.op is flow.FOR and trips and self.reads_may_move:
                self._find_repeated(s, trips)
            elif not s.regions and not s.op.terminator and (stays := self._move(s, trips)) is not s:
                kept += [stays] if stays else []
                continue
            elif s.op in (flow.CHECK, ASSUME) and may_guard_access(s, self.inside):
                self.reads_may_move = False
            if s.op.loop and any(k.op is flow.CHECK and k["condition"] is FALSE for k in s.regions[0].walk()):
                self.reads_may_move = False
            kept.append(s)
        region.body = kept

    def _find_repeated(self, inner: Statement, trips: int) -> None:
        shapes, body = self.shapes, inner.regions[0]
        if (
            not self.inside.isdisjoint(inner.args[:2])
            or inner in shapes.divergent
            or Iteration.of(body).going is not TRUE
        ):
            return
        for s in takewhile(lambda s: s.op not in GIVING_UP and not s.regions, body.body):
            if s.op is READ and s["buffer"] not in self.written and not shapes.is_adjacent(s):
                atoms = {shapes.algebra.values[atom] for atom in shapes.algebra.of(s["offset"]).atoms}
                if atoms & self.inside == {body.params[0]} and (stride := shapes.stride(s["offset"])) and stride.terms:
                    self.found.repeated[s.result] = self.loop.regions[0].params[0], body.params[0]
                    self.trips = max(self.trips, trips)

    def _skips_one(self, condition: Value, equal: bool) -> bool:
        """Whether the condition is `counter != x`, or with `equal` its opposite, in a loop that does not break."""
        if (negated := condition.operands_if(XOR)) and negated[1] is TRUE:
            return self._skips_one(negated[0], not equal)
        body, compared = self.loop.regions[0], condition.operands_if(EQUAL)
        if not equal or compared is None or self.loop.op is not flow.FOR or Iteration.of(body).going is not TRUE:
            return False
        return [value for value in compared if value in self.inside] == [body.params[0]]

    def _move(self, s: Statement, trips: int | None) -> Statement | None:
        """What is left in its place."""
        if s.op in (flow.CHECK, ASSUME) and trips and s["condition"] not in self.inside:
            self.moved.append(Statement(ASSUME, s.args[:1], site=s.site))
            return None
        if not self.inside.isdisjoint(s.args):
            return s
        if s.op is READ:
            return self._move_read(s, trips)
        if s.op.pure and not (s.op.guarded or s.op.cost or is_float(s.result.type)):
            trips = 0
        if trips is None or not (s.op.pure or s.op is AGREE) or (s.op.guarded and not self.reads_may_move):
            return s
        self.trips = max(self.trips, trips if s.op.guarded else 0)
        self.inside.discard(s.result)
        self.moved.append(s)
        return None

    def _move_read(self, s: Statement, trips: int | None) -> Statement | None:
        key, changes = (*s.args, s.detail), s["buffer"] in self.written
        if key in self.reads:
            return s if changes else self._move(Statement(FREEZE, (self.reads[key],), results=s.results), 0)
        # One element for all lanes is quick to read again, but it may be part of an address that must be tested.
        is_worth = not self.shapes.is_uniform(s["offset"]) or (
            self.is_outermost and not changes and s.result.type in LIMITS
        )
        if not (trips and self.reads_may_move and is_worth):
            return s
        self.trips, self.reads[key] = max(self.trips, trips), s.result
        if changes:
            self.moved += rebuilt(lambda: READ(*s.args, detail=s.detail))
            return s
        self.found.early.add(s["buffer"])
        self.inside.discard(s.result)
        self.moved.append(s)
        return None
