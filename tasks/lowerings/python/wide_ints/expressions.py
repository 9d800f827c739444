"""Building `Wide` terms, and what is known of them at compile time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kernelyard.tasks.analyze.terms import Scalar, Static, Term, Union, Wide, is_big
from kernelyard.tasks.model.types import BOOL, INT, UINT

Interval = tuple[int, int]
Function = Callable[..., Any]

#: No value is computed with more bits than this.
MAX_BITS = 256
#: The greatest count of a left shift whose exact result is needed, unless it is a constant.
MAX_SHIFT = 128

SIGNED: Interval = -(2**63), 2**63 - 1
UNSIGNED: Interval = 0, 2**64 - 1
#: What a variable can keep.
KEPT: Interval = SIGNED[0], UNSIGNED[1]


def is_integer(term: Term) -> bool:
    """Whether it is a Python int, of any size, or a bool."""
    if isinstance(term, Union):
        return term.type.members == (INT, UINT)
    return term.type in (INT, UINT, BOOL) if isinstance(term, Scalar) else isinstance(term, Wide) or is_big(term)


def is_long(term: Term) -> bool:
    """Whether it is a Python int that has been computed, and may be beyond int64."""
    return term.type is UINT if isinstance(term, Scalar) else not isinstance(term, Wide) and is_integer(term)


def walk(term: Term) -> Iterator[Term]:
    yield term
    for operand in term.operands if isinstance(term, Wide) else ():
        yield from walk(operand)


def bounds(term: Term) -> Interval | None:
    if isinstance(term, Wide):
        return term.bounds
    if isinstance(term, Static):
        return term.value, term.value
    if isinstance(term, Union):
        return (bounds(term.cases[0]) or SIGNED)[0], UNSIGNED[1]
    assert isinstance(term, Scalar)
    if term.literal is not None:
        return int(term.literal), int(term.literal)
    return (0, 1) if term.type is BOOL else (term.value.low, term.value.high)


def fits(term: Term, interval: Interval) -> bool:
    own = bounds(term)
    return own is not None and interval[0] <= own[0] and own[1] <= interval[1]


def literal(term: Term) -> int | None:
    own = bounds(term)
    return own[0] if own is not None and own[0] == own[1] else None


def _corners(function: Function, x: Interval, y: Sequence[int]) -> Interval:
    values = [function(a, b) for a in x for b in y]
    return min(values), max(values)


def _bits(*intervals: Interval) -> int:
    return max(abs(end).bit_length() for interval in intervals for end in interval)


def _bounds_of(function: Function, x: Interval | None, y: Interval | None) -> Interval | None:
    if x is not None and y is not None and x[0] == x[1] and y[0] == y[1] >= 0 and y[0] <= MAX_BITS:
        return _corners(function, x, y)
    masks = [side[1] for side in (x, y) if side is not None and side[0] >= 0]
    if function is operator.and_ and masks:
        return 0, min(masks)
    if function is operator.mod and y is not None:
        return min(y[0] + 1, 0), max(y[1] - 1, 0)
    if x is None or y is None:
        return None
    if function in (operator.and_, operator.or_, operator.xor):
        return 0 if len(masks) == 2 else -(1 << _bits(x, y)), (1 << _bits(x, y)) - 1
    if function is operator.floordiv:
        return _corners(function, x, [n for n in (*y, -1, 1) if n and y[0] <= n <= y[1]])
    if function is operator.rshift or (function is operator.lshift and y[1] <= MAX_BITS):
        return _corners(function, x, [min(max(count, 0), 2 * MAX_BITS) for count in y])
    return _corners(function, x, y) if function in (operator.add, operator.sub, operator.mul) else None


def node(function: Function, x: Term, y: Term) -> Wide:
    """A divisor is not zero, and a shift count is not negative."""
    found = _bounds_of(function, bounds(x), bounds(y))
    return Wide(function, (x, y), found if found and _bits(found) < MAX_BITS else None)
