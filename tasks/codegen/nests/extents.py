"""The least and the greatest that an offset can be in a flattened loop, as code to run before it.

An extent is an integer and two distances from it. Those are floats, so that a range which is only left by a `break`
cannot overflow them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.dialects.arith import MAX, MIN, OVERFLOWS, WITHIN, cast, select
from kernelyard.tasks.dialects.array import WRAP
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ZERO, Constant, Value, constant, integer
from kernelyard.tasks.model.types import FLOAT64
from kernelyard.tasks.optimize.nests.polynomials import Polynomial

_NOTHING: Value = constant(FLOAT64, 0)
#: An atom's own interval serves only if it is no wider than this.
_MAX_INTERVAL = 2**20


class Extent(NamedTuple):
    base: Value
    low: Value = _NOTHING
    high: Value = _NOTHING

    def minus(self, other: Extent) -> tuple[Value, Value]:
        """The least and the greatest difference."""
        distance = cast(self.base - other.base, FLOAT64)
        return _sum(_sum(distance, self.low), -other.high), _sum(_sum(distance, self.high), -other.low)


def _sum(x: Value, y: Value) -> Value:
    return x if isinstance(y, Constant) and not y.value else y if x is _NOTHING else x + y


def _scaled(distance: Value, factor: Value) -> Value:
    return distance if distance is _NOTHING else distance * factor


def _lesser(x: Value, y: Value) -> Value:
    return select(x < y, x, y)


def _greater(x: Value, y: Value) -> Value:
    return select(y < x, x, y)


class Extents:
    def __init__(self, shapes: Shapes, first: Value = ZERO, stop: Value = ZERO) -> None:
        self.algebra, self.lane = shapes.algebra, shapes.lane
        self.algebra.invariants.copies.clear()  # They were emitted somewhere else.
        self._lanes = self.algebra.of(first), self.algebra.of(stop) - 1

    def _limits(self, value: Value, side: int) -> Polynomial | None:
        """A bound on a varying atom, from below or from above."""
        algebra, s = self.algebra, self.algebra.sources[value]
        if value is self.lane:
            return self._lanes[side > 0]
        found: list[Polynomial] = []
        if (loop := algebra.loops.get(value)) is not None:
            found = [algebra.of(loop["stop"]) - 1 if side > 0 else algebra.of(loop["start"])]
        elif s is not None and s.op is WRAP:
            found = [algebra.of(s["length"]) - 1 if side > 0 else Polynomial()]
        elif s is not None and s.op is WITHIN:
            found = [algebra.of(s["high" if side > 0 else "low"])]
        elif s is not None and s.op is (MIN if side > 0 else MAX):
            found = sorted(map(algebra.of, s.args), key=lambda each: len(algebra.moving(each)))
        if (side < 0 and value.low >= 0) or value.high - value.low <= _MAX_INTERVAL:
            found.append(algebra.of(integer(value.high if side > 0 else value.low)))
        return next(filter(self.is_bounded, found), None)

    def is_bounded(self, polynomial: Polynomial) -> bool:
        moving = self.algebra.moving(polynomial)
        return all(sum(atom in moving for atom in monomial) <= 1 for monomial in polynomial.terms) and all(
            self._limits(self.algebra.values[atom], side) is not None for atom in moving for side in (-1, 1)
        )

    def of(self, polynomial: Polynomial) -> Extent:
        """It must be bounded."""
        algebra, low, high, base = self.algebra, _NOTHING, _NOTHING, ZERO
        for atom in algebra.moving(polynomial):
            factor, polynomial = polynomial.split(atom)
            inner, number = self._of_atom(algebra.values[atom]), algebra.emit(factor)
            ends = [_scaled(end, cast(number, FLOAT64)) for end in inner[1:]]
            sign = algebra.sign(factor)
            least, greatest = ends[::sign] if sign else (_lesser(*ends), _greater(*ends))
            base, low, high = base + inner.base * number, _sum(low, least), _sum(high, greatest)
        return Extent(base + algebra.emit(polynomial), low, high)

    def _of_atom(self, value: Value) -> Extent:
        lower, upper = (self.of(self._limits(value, side) or Polynomial()) for side in (-1, 1))
        endless = OVERFLOWS(upper.base, lower.base, detail="sub")
        span = select(endless, constant(FLOAT64, 2.0**64), cast(upper.base - lower.base, FLOAT64))
        return Extent(lower.base, lower.low, _sum(span, upper.high))

    def around(self, accesses: Iterable[tuple[Polynomial, int]]) -> Extent:
        """From the first byte of any of these offsets, each with a size, to just after the last."""
        spans: dict[Polynomial, list[int]] = {}
        for offset, size in accesses:
            fixed = offset.terms.get((), 0)
            spans.setdefault(offset - fixed, []).extend((fixed, fixed + size))
        whole = None
        for offset, numbers in spans.items():
            part = self.of(offset + min(numbers))
            part = part._replace(high=_sum(part.high, constant(FLOAT64, max(numbers) - min(numbers))))
            if whole is not None:
                low, high = part.minus(Extent(whole.base))
                part = Extent(whole.base, _lesser(whole.low, low), _greater(whole.high, high))
            whole = part
        assert whole is not None
        return whole


def sampled(build: Callable[[], Value], strides: Sequence[Value]) -> bool:
    """A condition's value if lengths are 1,000, counters half way, and these strides are C's."""
    with current().resume([]):
        condition = build()
    numbers: dict[Value, Any] = {stride: 2000**axis for axis, stride in enumerate(reversed(strides[-3:]))}

    def number(value: Value) -> Any:
        if isinstance(value, Constant):
            return value.value
        if value not in numbers:
            s = value.source
            if value.span is not None:
                numbers[value] = sum(map(number, value.span)) // 2
            elif s is not None and s.op.pure and s.op.evaluate and all(arg.type.leaves for arg in s.args):
                numbers[value] = s.op.evaluate(value.type, s.detail, *map(number, s.args))
            else:
                numbers[value] = 1000
        return numbers[value]

    try:
        return bool(number(condition))
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        return False
