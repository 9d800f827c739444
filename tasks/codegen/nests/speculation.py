"""Guesses that keep an index moving with the lane, so that its elements are neighbours.

    j = min(i + k, n - 1)       becomes     assume i + k <= n - 1
    x = load v, j                           x = load v, i + k

They fail near the edges of an array, which the scalar loop then takes. Nothing here need be right for the answer to be.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.codegen.nests.operations import AGREE, ASSUME, READ
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import (
    ADD,
    AND,
    EQUAL,
    FREEZE,
    LESS,
    LESS_EQUAL,
    MAX,
    MIN,
    MUL,
    REMAINDER,
    SELECT,
    SUB,
    WITHIN,
    XOR,
    within,
)
from kernelyard.tasks.dialects.array import ADVANCE, INSIDE, LOAD, STORE, WRAP
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, TRUE, Constant, Region, Statement, Value
from kernelyard.tasks.model.types import INT64


def assume(condition: Value) -> None:
    """Each part of a conjunction stands alone, so that it can leave the loops that it does not depend on."""
    known = current().known
    if parts := condition.operands_if(AND) or condition.operands_if(FREEZE):
        for part in parts:
            assume(part)
    elif condition is not TRUE and (flow.CHECK, condition) not in known:
        known[flow.CHECK, condition] = ASSUME(condition)


def is_safe_bet(branch: Statement) -> bool:
    """Whether to assume that it goes its usual way. The other must be a failed test's, or slow, and not just data's."""
    if branch.detail is None:
        return False
    condition, rare = branch["condition"], branch.regions[branch.detail == flow.USUALLY].walk()
    negated = condition.operands_if(XOR)
    if (compared := (negated[0] if negated else condition).operands_if(EQUAL)) and compared[0] is compared[1]:
        return False  # There may be any number of NaN.
    plain = (s.op.terminator or s.op is flow.IF or s.op is LOAD or (s.op.lanewise and not s.op.cost) for s in rare)
    return condition.operands_if(FREEZE) is not None or not all(plain)


class Speculation:
    def __init__(self, lane: Value, carried: Sequence[Value]) -> None:
        #: By how much a value differs from one lane to the next, or None if that is not a known number.
        self._steps: dict[Value, int | None] = {lane: 1, **dict.fromkeys(carried)}
        self._counters: set[Value] = set()
        #: Of the original's values, those that lead to an address, and those that are checked as they stand.
        self._indices: set[Value] = set()
        self._checked: set[Value] = set()
        #: The ends of its inner loops, each with whether the other end moves too.
        self._ends: dict[Value, bool] = {}

    def study(self, region: Region) -> None:
        statements, moving = region.walk(), set(region.params)
        for s in statements:
            moving.update(s.results if s.regions or not moving.isdisjoint(s.args) else ())
        for s in reversed(statements):
            if s.op in (LOAD, STORE, ADVANCE):
                self._indices.add(s["offset"])
            elif s.op is flow.FOR:
                self._indices.update(ends := s.args[:2])
                self._ends.update(dict.fromkeys(ends, moving.issuperset(ends)))
            elif s.op is flow.CHECK or (s.op is flow.IF and is_safe_bet(s)):
                self._checked.add(s["condition"])
            elif s.op.pure and s.result in self._indices and s.result.type is INT64:
                self._indices.update(s.args)
            elif s.op in (AND, FREEZE) and s.result in self._checked:
                self._checked.update(s.args)

    def enter(self, counters: Sequence[Value], carried: Sequence[Value]) -> None:
        self._steps.update(dict.fromkeys(carried))
        self._counters.update(counters)

    def step(self, value: Value) -> int | None:
        if value not in self._steps:
            self._steps[value] = self._derive(value.source)
        return self._steps[value]

    def _derive(self, s: Statement | None) -> int | None:
        if s is None or s.op is AGREE:
            return 0
        if not (s.op.pure or s.op is READ):
            return None if s.regions and s.detail is None and self._is_inner(s) else 0
        steps = [self.step(arg) for arg in s.args[: 1 if s.op is WITHIN else None]]
        if all(step == 0 for step in steps):
            return 0
        x, y = steps[0], steps[-1]
        if x is None or y is None or s.result.type is not INT64:
            return None
        if s.op is MUL and isinstance(s["y"], Constant):
            return x * int(s["y"].value)
        return x + y if s.op is ADD else x - y if s.op is SUB else x if s.op is WITHIN else None

    def _is_inner(self, s: Statement) -> bool:
        """Whether a branch or loop depends on the lane."""
        return any(self._steps.get(arg, 0) != 0 or self._reaches(arg) for k in Region((), [s]).walk() for arg in k.args)

    def _reaches(self, value: Value) -> bool:
        return value.source is not None and not value.source.regions and self.step(value) != 0

    def _has_counter(self, value: Value) -> bool:
        s = value.source
        return value in self._counters or (
            s is not None and s.op in (ADD, SUB, MUL) and any(map(self._has_counter, s.args))
        )

    def counts_from_zero(self, start: Value, stop: Value) -> bool:
        """Whether an inner loop's lanes keep better in step by the count of their trips than by their counter."""
        step = self.step(start)
        return step != 0 and (step not in (1, -1) or self.step(stop) != 0)

    def emit(self, s: Statement, args: Sequence[Value]) -> Value:
        """A pure statement, or what it is guessed to give."""
        if s.op is FREEZE and s.result.type is INT64:
            return args[0]
        if len(args) > 1 and args[-1].type is INT64 and (guessed := self._guess(s, args)) is not None:
            return guessed
        return current().emit(s.op, args, s.detail)

    def _guess(self, s: Statement, args: Sequence[Value]) -> Value | None:
        op, (x, y) = s.op, args[-2:]
        if op not in (WRAP, REMAINDER, MIN, MAX, SELECT, LESS, LESS_EQUAL, EQUAL):
            return None
        moving, fixed = (x, y) if self.step(x) else (y, x)
        if not self.step(moving) or self.step(fixed) != 0 or self._has_counter(fixed):
            return None
        if op is WRAP and moving is x:
            assume(x >= 0)
            return x
        if op is REMAINDER and moving is x and y.low >= 0 and y.high > 16:
            assume(INSIDE(x, y))
            return within(x, 0, y.high - 1)
        if op in (MIN, MAX) and s.result in self._indices:
            # A window slides with the lane. A filter's taps, as in `range(min(i + 1, n))`, soon stop changing.
            slides = s.result not in self._ends or (self._ends[s.result] and self.step(moving) == 1)
            taken, other = (moving, fixed) if slides else (fixed, moving)
            assume(taken <= other if op is MIN else other <= taken)
            return taken
        if op in (LESS, LESS_EQUAL, EQUAL) and s.result not in self._checked:
            if isinstance(compared := op(x, y), Constant):
                return compared
            if op is EQUAL:
                assume(~compared)
                return FALSE
            return AGREE(compared)
        return None
