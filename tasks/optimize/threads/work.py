"""Estimating a loop's work, in simple operations, just before it runs. Work that depends on the data is infinite."""

from __future__ import annotations

import math

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import FREEZE, cast, is_float, maximum
from kernelyard.tasks.ir.core import Region, Statement, Value, constant
from kernelyard.tasks.model.types import FLOAT64
from kernelyard.tasks.optimize.invariants import Invariants

#: Less work than this takes about as long as waking a thread does.
WORTH_THREADS = 2.0**19

#: A loop that is known to be no longer than this counts as that long.
_SHORT = 1024
_MAX_CALLS = 32


def estimate(loop: Statement) -> Value:
    return _Estimate().loop(loop, Invariants(loop.regions[0]))


def _cost(s: Statement) -> float:
    """Most of the arithmetic and tests on indices will leave the loop or vanish."""
    bookkeeping = s.op is flow.CHECK or (s.op.pure and not is_float(s.result.type))
    return s.op.cost or (0.25 if bookkeeping else 1.0)


class _Estimate:
    def __init__(self) -> None:
        self.calls = 0

    def loop(self, s: Statement, invariants: Invariants) -> Value:
        start, stop = invariants.hoisted(s["start"]), invariants.hoisted(s["stop"])
        if start is None or stop is None:
            longest = s["stop"].high - s["start"].low
            trip_count: Value = constant(FLOAT64, max(longest, 1) if longest <= _SHORT else math.inf)
        else:
            start, stop = FREEZE(start), FREEZE(stop)
            # At least one, because zero iterations of infinite work would be NaN.
            trip_count = cast(maximum(stop - start, 1), FLOAT64)
            # The middle iteration is the mean of a triangular nest.
            invariants.copies[s.regions[0].params[0]] = start + ((stop - start) >> 1)
        return trip_count * self.region(s.regions[0], invariants)

    def region(self, region: Region, invariants: Invariants) -> Value:
        straight = sum(map(_cost, region.body))
        work: Value = constant(FLOAT64, straight)
        for s in region.body:
            if s.op is flow.FOR:
                work += self.loop(s, invariants)
            elif s.op.call and self.calls < _MAX_CALLS and not s.detail.recursive:
                self.calls += 1
                work += self.region(s.detail.region, invariants.called(s))
            elif s.op.call or flow.repeats(s):
                return constant(FLOAT64, math.inf)
            else:
                for inner in s.regions:
                    work += self.region(inner, invariants)
        return work
