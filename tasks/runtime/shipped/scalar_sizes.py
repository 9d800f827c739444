"""Whether a call's numbers are large enough for it to show that NumPy rounds an int where Python does not.

At worst, nearly any int passes 2**53, and to allow for that would refuse `total / n` and `count < x`. So the graph is
evaluated again, for the sizes that the arguments and the constants lead to. Any other number is taken to be small.
"""

from __future__ import annotations

import math
from typing import Any

from .scalar_cases import BELOW_ROUNDING, Case, Interval, Known, bounds_of, kind, within
from .scalar_uses import PATIENCE, Bound, Found, Trail

#: More than 1, so that sums and products grow, but harmless as an exponent or as the count of a shift.
_SMALL: Interval = -8, 8
#: No int that a kernel keeps is near a larger float, which is more likely to stand for infinity.
_BEYOND_INTS = 2**64
#: A high power of a float is mostly of one near 1, as in `(1 + rate) ** 30`, and its size would be far overestimated.
_HIGHEST_POWER = 4


def size_of_float(value: Any) -> Interval:
    """For an argument. It tells no more than `ky_outline` does, for which all modest floats are alike."""
    size = math.fabs(value)
    most = 2 ** int(size).bit_length() - 1 if 2**16 <= size < _BEYOND_INTS else _SMALL[1]
    return -most, most


class _BoundOfShortLoop(Bound):
    def __init__(self, trips: int) -> None:
        super().__init__()
        self.trips = trips

    def widened(self, old: Any, new: Any, limit: Any) -> Any:
        self.growths += new != old
        return new if self.growths <= self.trips else old


class Sizes(Trail):
    """Its floats have intervals too."""

    def are_small(self, nodes: set[int]) -> bool:
        return all(case.ndim or within(interval, BELOW_ROUNDING) for case, interval in self._numbers(*nodes))

    def _numbers(self, *nodes: int) -> list[Known]:
        return [known for known in self._leaves(*nodes) if known[0].actual is not object]

    def _new_bound(self, case: Case) -> Bound:
        # A float gets one trip. With more, `p = r * p * (1 - p)` would seem huge, though it stays below 1.
        return _BoundOfShortLoop(PATIENCE if kind(case.actual) in "bi" else 1)

    def _unknown(self, interval: Interval) -> Interval:
        low, high = min(max(interval[0], _SMALL[0]), interval[1]), max(min(interval[1], _SMALL[1]), interval[0])
        return _SMALL if isinstance(high, float) and abs(high) >= _BEYOND_INTS else (low, high)

    def _span(self, node: int) -> Interval:
        ends = [end for case, interval in self._numbers(node) if not case.ndim for end in interval] or _SMALL
        return _capped((min(ends), max(ends)))

    def _operate(self, detail: tuple[str, str, str, bool, bool], *operands: int) -> Found:
        for case, interval in super()._operate(detail, *operands):
            is_float = isinstance(case, Case) and kind(case.actual) in "fc" and not case.ndim
            yield case, _float_bounds(detail[2], *map(self._span, operands)) if is_float else interval

    def _whole(self, detail: None, operand: int, given: int) -> Found:
        low, high = self._span(operand)
        for case, _ in super()._whole(detail, operand, given):
            yield case, (max(math.floor(low), -(2**63)), min(math.ceil(high), 2**63 - 1))


def _float_bounds(name: str, x: Interval, y: Interval = (0, 0), *others: Interval) -> Interval:
    if name in ("truediv", "floordiv"):
        # Divide by the divisor's greatest size, since its least may be a mere epsilon, as in `x + 1e-16`.
        reciprocal = min(1 / (max(map(abs, y)) or 1), _BEYOND_INTS)
        name, y = "mul", (-reciprocal, reciprocal)
    is_low_power = name == "pow" and y[0] == y[1] and 0 <= y[0] <= _HIGHEST_POWER
    if name not in ("add", "sub", "mul", "neg", "pos", "abs", "minimum", "maximum") and not is_low_power:
        return _SMALL
    return _capped(bounds_of(name, x, y))


def _capped(interval: Interval) -> Interval:
    """An infinite end would lead to NaN, with which no interval ever settles."""
    low, high = (min(max(end, -_BEYOND_INTS), _BEYOND_INTS) for end in interval)
    return low, high
