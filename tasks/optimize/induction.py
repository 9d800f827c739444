"""Induction variables: which values of an innermost loop are affine in its counter, and what they are at its ends."""

from __future__ import annotations

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import (
    ADD,
    AND,
    LESS,
    LESS_EQUAL,
    MUL,
    OVERFLOWS,
    RING,
    SELECT,
    SUB,
    WITHIN,
    XOR,
)
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.ir.core import FALSE, TRUE, Region, Statement, Value
from kernelyard.tasks.model.types import INT64

_NAMES = {op: name for name, op in RING.items()}

#: A count that starts below 2**62, and takes at most so many iterations and so large a step, stays below 2**63.
MAX_STATEMENTS, _MAX_TRIPS, _MAX_STEP = 1500, 2**30, 2**20


class Induction:
    def __init__(self, loop: Statement) -> None:
        self.loop = loop
        self.start, self.stop = loop["start"], loop["stop"]
        body = loop.regions[0]
        self.index = body.params[0]
        self.varying = set(body.params)
        #: The values that move one way, and the conditions that hold throughout if they hold at both ends.
        self.affine = {self.index}
        self.convex: set[Value] = set()
        self.sources: dict[Value, Statement] = {}
        #: What must hold for the values that `at` has given to be right.
        self.conditions: list[Value] = []
        self._copies: dict[tuple[Value, Value | None], Value] = {}
        for s in body.walk():
            self._classify(s)

    def can_test(self, condition: Value) -> bool:
        """Whether a condition holds in every iteration if it holds in the first and the last."""
        return condition not in self.varying or condition in self.convex

    def overflow_in(self, condition: Value) -> Statement | None:
        """The `overflows` that a condition denies."""
        s = self.sources.get(condition)
        inner = self.sources.get(s["x"]) if s and s.op is XOR and s["y"] is TRUE else None
        return inner if inner and inner.op is OVERFLOWS else None

    def _classify(self, s: Statement) -> None:
        op, varying = s.op, self.varying
        if not op.pure or op.guarded:
            varying.update(s.results, *(region.params for region in s.regions))
            return
        result, moving = s.result, [arg for arg in s.args if arg in varying]
        self.sources[result] = s
        if not moving:
            return
        varying.add(result)
        if (op is AND or (op is SELECT and s["y"] is FALSE)) and self.convex.issuperset(moving):
            self.convex.add(result)
        elif inner := self.overflow_in(result):
            moving = [arg for arg in inner.args if arg in varying]
            if self.affine.issuperset(moving) and (inner.detail != "mul" or len(moving) == 1):
                self.convex.add(result)
        elif op is WITHIN:
            self.affine.update([result] if s["x"] in self.affine else ())
        elif self.affine.issuperset(moving):
            if op is ADD or op is SUB or (op is MUL and len(moving) == 1) or (op is WRAP and moving == [s["index"]]):
                self.affine.add(result)
            elif op is LESS or op is LESS_EQUAL or op is INSIDE:
                self.convex.add(result)

    def at(self, value: Value, end: Value | None) -> Value:
        """An affine, convex or unchanging value in the iteration that counts `end`."""
        s = self.sources.get(value)
        if s is None:
            return end if value is self.index and end is not None else value
        key = value, end if value in self.varying else None
        if key not in self._copies:
            self._copies[key] = self._copy(s, key[1])
        return self._copies[key]

    def _copy(self, s: Statement, end: Value | None) -> Value:
        if s.op is WITHIN:
            return self.at(s["x"], end)
        args = [self.at(arg, end) for arg in s.args]
        if s.op is WRAP and end is not None:
            self.conditions.append(args[0] >= 0)
            return args[0]
        if s.op in _NAMES and s.result.type is INT64 and end is not None:
            self.conditions.append(~OVERFLOWS(*args, detail=_NAMES[s.op]))
        return s.op(*args, detail=None if s.op in _NAMES else s.detail)

    def counts(self) -> dict[Value, Value]:
        """The values that are a carried integer plus small steps, as `hits += 1` gives, each with where it starts."""
        body = self.loop.regions[0]
        found = {}
        for position, param in enumerate(self.loop.carried):
            family = {param}
            self._follow(body, family)
            if param.type is INT64 and all(s.args[position] in family for s in body.walk() if s.op is flow.CONTINUE):
                found.update(dict.fromkeys(family, self.loop.rest[position]))
        return found

    def _follow(self, region: Region, family: set[Value]) -> None:
        for s in region.body:
            if (s.op is ADD or s.op is SUB) and s["x"] in family and is_small(s["y"]):
                family.add(s.result)
            elif s.op.branch:
                for inner in s.regions:
                    self._follow(inner, family)
                yields = [inner.body[-1].args for inner in s.regions if inner.body[-1].op is flow.YIELD]
                family.update(r for k, r in enumerate(s.results) if all(args[k] in family for args in yields))

    def require_room(self, first: Value) -> None:
        self.conditions += [first > -(2**62), first < 2**62]
        self.require_few_trips()

    def require_few_trips(self) -> None:
        trip_count = self.stop - self.start
        self.conditions += [trip_count >= 0, trip_count <= _MAX_TRIPS]


def is_small(step: Value) -> bool:
    return max(step.high, -step.low) <= _MAX_STEP
