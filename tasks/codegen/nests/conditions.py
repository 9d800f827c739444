"""Testing a condition for all the lanes of a block. Where it is of linear values, the first and the last lane do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kernelyard.tasks.codegen.nests.operations import ANY, LANE
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import AND, EQUAL, FREEZE, LESS, LESS_EQUAL, OVERFLOWS, XOR, equals
from kernelyard.tasks.dialects.array import INSIDE
from kernelyard.tasks.ir.core import TRUE, ZERO, Constant, Statement, Value, integer
from kernelyard.tasks.model.types import INT64

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.nests.widen import Widener

_LARGEST = 2**63 - 1


class Conditions:
    def __init__(self, widener: Widener) -> None:
        self.widener, self.shapes = widener, widener.shapes

    def holds(self, condition: Value) -> Value:
        """Something that is true only if the condition is in every active lane."""
        widener = self.widener
        if self.shapes.is_uniform(condition):
            return widener.scalar(condition)
        s, negated = self._test(condition)
        if s is not None and s.op in (AND, FREEZE) and not negated and (s.op is FREEZE or self._has_ends(s)):
            return AND(*map(self.holds, s.args)) if s.op is AND else self.holds(s["x"])
        if s is not None and (at_ends := self._at_ends(s, negated)) is not None:
            if widener.mask is TRUE:
                return at_ends
            return flow.choose(at_ends, lambda: (TRUE,), lambda: (self._in_lanes(widener.scalar(condition)),))[0]
        if s is not None and s.op is OVERFLOWS and negated:
            return self._in_lanes(self._has_room(s))
        return self._in_lanes(widener.scalar(condition))

    def agreed(self, condition: Value) -> Value:
        """A comparison's value, having given up the block unless it is the same in every lane."""
        widener, s = self.widener, self.shapes.sources.get(condition)
        if self.shapes.is_uniform(condition):
            return widener.scalar(condition)
        if s is not None and s.op in (LESS, LESS_EQUAL) and (ends := self._ends(s.args)):
            first, last, steady = ends
            widener.assume(steady & equals(s.op(*first), s.op(*last)))
            return s.op(*first)
        lanes = widener.scalar(condition)
        widener.assume(~ANY(lanes ^ LANE(lanes, ZERO)))
        return LANE(lanes, ZERO)

    def _in_lanes(self, condition: Value) -> Value:
        return ~ANY(self.widener.mask & ~condition)

    def _test(self, condition: Value) -> tuple[Statement | None, bool]:
        s = self.shapes.sources.get(condition)
        return (self.shapes.sources.get(s["x"]), True) if s and s.op is XOR and s["y"] is TRUE else (s, False)

    def _has_ends(self, conjunction: Statement) -> bool:
        tests = [self._test(part)[0] for part in conjunction.args]
        return any(s is None or s.op is AND or all(map(self.shapes.is_scalar, s.args)) for s in tests)

    def _ends(self, operands: Sequence[Value]) -> tuple[list[Value], list[Value], Value] | None:
        """Their first lanes, their last, and whether they get from one to the other without wrapping around."""
        if not all(value.type is INT64 and self.shapes.is_scalar(value) for value in operands):
            return None
        widener, steps = self.widener, integer(self.widener.memory.width - 1)
        first, last, steady = [*map(widener.scalar, operands)], [], TRUE
        for value, start in zip(operands, first, strict=True):
            stride = ZERO if self.shapes.is_uniform(value) else widener.stride(value)
            assert stride is not None
            last.append(start + stride * steps)
            if not isinstance(stride, Constant) or max(-value.low, value.high) > 2**62:
                steady &= ~OVERFLOWS(stride, steps, detail="mul") & ~OVERFLOWS(start, stride * steps, detail="add")
        return first, last, steady

    def _at_ends(self, s: Statement, negated: bool) -> Value | None:
        """For a test that holds throughout if it holds at both ends."""
        convex = (
            s.op in (LESS, LESS_EQUAL)
            or (s.op is INSIDE and not negated)
            or (s.op is EQUAL and negated)
            or (s.op is OVERFLOWS and negated and (s.detail != "mul" or any(map(self.shapes.is_uniform, s.args))))
        )
        if not convex or not (ends := self._ends(s.args)):
            return None
        first, last, steady = ends
        if s.op is EQUAL:
            return steady & (LESS(*first) & LESS(*last) | LESS(*first[::-1]) & LESS(*last[::-1]))
        if s.op is INSIDE and not self.shapes.is_uniform(s["length"]):
            # In an inactive lane a slice's length may be negative, which the unsigned test would take for vast.
            (_, first_length), (_, last_length) = first, last
            steady &= (first_length >= 0) & (last_length >= 0)
        at_first, at_last = (s.op(*operands, detail=s.detail) ^ negated for operands in (first, last))
        return steady & at_first & at_last

    def _has_room(self, s: Statement) -> Value:
        """Enough for no overflow, and quicker to test in vectors."""
        x, y = sorted(s.args, key=lambda value: value.low - value.high) if s.detail != "sub" else s.args
        size, lanes = max(-y.low, y.high, 1), self.widener.lanes
        if s.detail == "mul":
            limits = [(x, _LARGEST // size)] if size <= 2**32 else [(x, 2**31), (y, 2**31)]
            return AND(*((lanes(v) >= -limit) & (lanes(v) <= limit) for v, limit in (limits[0], limits[-1])))
        if size > 2**62:
            return ~OVERFLOWS(*map(lanes, s.args), detail=s.detail)
        rises, falls = (y.high > 0, y.low < 0) if s.detail == "add" else (y.low < 0, y.high > 0)
        return (lanes(x) < _LARGEST - size + 1 if rises else TRUE) & (lanes(x) > size - _LARGEST - 1 if falls else TRUE)
