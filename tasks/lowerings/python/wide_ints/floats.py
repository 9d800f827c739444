"""Ints beyond 64 bits as floats, with twice the usual precision on the way.

Python rounds such an int, or the quotient of two, only once, and `int(10**27 / 10**25)` relies on that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kernelyard.tasks.dialects.arith import cast, differs, equals, minimum, select
from kernelyard.tasks.dialects.flow import repeat, repeat_while
from kernelyard.tasks.dialects.libm import intrinsic
from kernelyard.tasks.ir.core import ZERO, Value, constant
from kernelyard.tasks.model.types import FLOAT64

#: The factorial of 171 is infinite as a float, and so is the number of ways to choose 1030 things out of twice that.
_MAX_FACTORS, _MAX_CHOSEN = 171, 1030


class Estimate(NamedTuple):
    """What plain floats give, which is not finite if the number is too large, and by how much that falls short."""

    value: Value
    error: Value

    @property
    def rounded(self) -> Value:
        return select(equals(self.error, 0), self.value, self.value + self.error)  # A zero keeps its sign.


def exactly(value: Value) -> Estimate:
    """For a value that a double holds."""
    return Estimate(cast(value, FLOAT64), constant(FLOAT64, 0))


def of_int64(n: Value) -> Estimate:
    return add(exactly(n & -(2**32)), exactly(n & 2**32 - 1))


def add(x: Estimate, y: Estimate) -> Estimate:
    total = x.value + y.value
    from_y = total - x.value
    return Estimate(total, (x.value - (total - from_y)) + (y.value - from_y) + x.error + y.error)


def subtract(x: Estimate, y: Estimate) -> Estimate:
    return add(x, Estimate(-y.value, -y.error))


def multiply(x: Estimate, y: Estimate) -> Estimate:
    product = x.value * y.value + 0.0  # An int has no negative zero.
    return Estimate(product, intrinsic("fma", x.value, y.value, -product) + x.value * y.error + x.error * y.value)


def divide(x: Estimate, y: Estimate) -> Estimate:
    quotient = x.value / y.value
    return Estimate(quotient, (intrinsic("fma", -quotient, y.value, x.value) + x.error - quotient * y.error) / y.value)


def power(base: Estimate, exponent: Value) -> Estimate:
    one = exactly(constant(FLOAT64, 1))

    def times_if(condition: Value, x: Estimate, y: Estimate) -> Estimate:
        return multiply(x, Estimate(select(condition, y.value, one.value), select(condition, y.error, one.error)))

    def step(rest: Value, *parts: Value) -> Sequence[Value]:
        result, square = Estimate(*parts[:2]), Estimate(*parts[2:])
        return rest >> 1, *times_if(differs(rest & 1, 0), result, square), *times_if(rest > 1, square, square)

    return Estimate(*repeat_while(lambda rest, *_: rest > 0, step, exponent, *one, *base)[1:3])


def permutations(n: Value, k: Value) -> Estimate:
    def step(j: Value, *so_far: Value) -> Estimate:
        return multiply(Estimate(*so_far), of_int64(n - j))

    return Estimate(*repeat(ZERO, minimum(k, _MAX_FACTORS), step, *exactly(k <= n)))


def combinations(n: Value, k: Value) -> Estimate:
    def step(j: Value, *so_far: Value) -> Estimate:
        return multiply(divide(Estimate(*so_far), exactly(j + 1)), of_int64(n - j))

    return Estimate(*repeat(ZERO, minimum(minimum(k, n - k), _MAX_CHOSEN), step, *exactly(k <= n)))
