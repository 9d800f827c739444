"""Arithmetic that Python's numbers and NumPy's have in common, on machine values. None of it raises."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from kernelyard.tasks.dialects.arith import (
    ADD,
    MUL,
    QUOTIENT,
    RELAXED,
    REMAINDER,
    SUB,
    cast,
    differs,
    equals,
    is_float,
    is_signed,
    like,
    maximum,
    minimum,
    select,
    within,
)
from kernelyard.tasks.dialects.flow import USUALLY, choose, repeat_while
from kernelyard.tasks.dialects.libm import complex_function, fabs, intrinsic, is_infinite, real
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Constant, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import FLOAT32, FLOAT64, INT32, INT64

Parts = Sequence[Value]
T = TypeVar("T")

_MAX_PRODUCTS = 8

COMPARISONS: dict[object, Callable[[Value, Value], Value]] = {
    operator.lt: operator.lt,
    operator.le: operator.le,
    operator.gt: operator.gt,
    operator.ge: operator.ge,
    operator.eq: equals,
    operator.ne: differs,
}


def _as_written(op: Operation) -> Callable[[Value, Value], Value]:
    """The kernel's own arithmetic, which group `fast` may reorder. That of the formulas below it may not."""
    return lambda x, y: op(x, y, detail=RELAXED if current().reassociate and is_float(x.type) else None)


add, subtract, multiply = _as_written(ADD), _as_written(SUB), _as_written(MUL)


def int_truncating_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    """Both are zero for a zero divisor, and the least integer over minus one wraps."""
    by_zero = equals(y, 0)
    awkward = by_zero | equals(y, -1) if is_signed(x.type) else by_zero
    safe = select(awkward, like(y, 1), y)
    quotient = QUOTIENT(x, safe)
    # Where LLVM's optimiser may not run, nothing would make one division of the two.
    remainder = x - quotient * safe if current().bulk and not isinstance(y, Constant) else REMAINDER(x, safe)
    return select(awkward, select(by_zero, like(x, 0), -x), quotient), remainder


def int_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    """Rounding down, so that the remainder has the divisor's sign."""
    if isinstance(y, Constant) and y.value > 0 and y.value.bit_count() == 1:
        return x >> y.value.bit_length() - 1, x & y.value - 1
    quotient, remainder = int_truncating_divmod(x, y)
    if x.low >= 0 and y.low >= 0:
        return quotient, within(remainder, 0, y - 1) if y.low > 0 else remainder
    off = remainder < 0 if y.low >= 0 else differs(remainder, 0) & ((remainder ^ y) < 0)
    quotient, remainder = select(off, quotient - 1, quotient), select(off, remainder + y, remainder)
    return quotient, within(remainder, 0, y) if y.low >= 0 else remainder


def float_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    rest = real("fmod", x, y)
    off = differs(rest, 0) & ((y < 0) ^ (rest < 0))
    remainder = select(equals(rest, 0), intrinsic("copysign", like(x, 0), y), select(off, rest + y, rest))
    # The quotient is whole but for rounding, so the nearest whole number is the right one.
    nearly = select(off, (x - rest) / y - 1, (x - rest) / y)
    below = intrinsic("floor", nearly)
    quotient = select(
        equals(nearly, 0), intrinsic("copysign", like(x, 0), x / y), select(nearly - below > 0.5, below + 1, below)
    )
    return select(equals(y, 0), x / y, quotient), remainder


def _repeated(x: T, count: int, times: Callable[[T, T], T]) -> T:
    if count == 1:
        return x
    half = _repeated(x, count // 2, times)
    return times(times(half, half), x) if count % 2 else times(half, half)


def power_by_squaring(x: Value, y: Value, times: Callable[[Value, Value], Value]) -> Value:
    """An integer to a power that is not negative. No product is formed that the result does not need."""
    if isinstance(y, Constant):
        return _repeated(x, y.value, times) if y.value > 0 else like(x, 1)

    def step(result: Value, square: Value, rest: Value) -> Parts:
        result = times(result, select(differs(rest & 1, 0), square, 1))
        return result, choose(rest > 1, lambda: (times(square, square),), lambda: (square,))[0], rest >> 1

    return repeat_while(lambda result, square, rest: rest > 0, step, like(x, 1), x, y)[0]


def float_power(x: Value, y: Value, *, loosely: bool) -> Value:
    """`loosely` allows a few roundings in place of one, to replace `pow` by products and a square root."""
    exponent = y.value if isinstance(y, Constant) else None
    if exponent is None or not (exponent in (0, 0.5, 1, 2, -1) or (loosely and 2 * exponent in range(-4, 17))):
        close = exponent in range(-_MAX_PRODUCTS, _MAX_PRODUCTS + 1) and not current().bulk
        return _close_power(x, y, int(exponent or 0)) if close else real("pow", x, y)
    whole, half = divmod(int(abs(2 * exponent)), 2)
    result = _repeated(x, whole, multiply) if whole else like(x, 1)
    if half:
        root = intrinsic("sqrt", x)
        result = select(equals(x, -math.inf), like(x, math.inf), fabs(result * root if whole else root))
    return 1 / result if exponent < 0 else result


def power_to_scalar(x: Value, y: Value) -> Value:
    """A power with one exponent for all, where NumPy takes a half as `sqrt`. That differs at -0.0 and at -inf."""
    if y is like(y, 0.5):
        return intrinsic("sqrt", x)
    general, half = float_power(x, y, loosely=True), equals(y, 0.5)
    if isinstance(y, Constant):
        return general
    return select(half & (x <= 0), select(equals(x, 0), x, like(x, math.nan)), general)


def _close_power(x: Value, y: Value, exponent: int) -> Value:
    """Products that carry their rounding errors, so the result is rounded as well as that of `pow`, and much sooner."""

    def times(a: Parts, b: Parts) -> Parts:
        high = a[0] * b[0]
        low = intrinsic("fma", a[0], b[0], -high)
        for large, small in ((a[0], b[1:]), (b[0], a[1:])):
            low = low + large * small[0] if small else low
        return high, low

    def by_products() -> Parts:
        high, low = _repeated(first, abs(exponent), times)
        if exponent < 0:
            inverse = 1 / high
            high, low = inverse, inverse * (intrinsic("fma", -high, inverse, like(high, 1)) - low * inverse)
        return (cast(high + low, FLOAT64 if x.type is FLOAT64 else FLOAT32),)

    wide = cast(x, FLOAT64)
    first: Parts = (wide,)
    ordinary = (fabs(wide) > 1e-30) & (fabs(wide) < 1e30)  # No product then overflows, and no error underflows.
    return choose(ordinary, by_products, lambda: (real("pow", x, y),), USUALLY)[0]


def split_fraction(x: Value) -> tuple[Value, Value]:
    whole = intrinsic("trunc", x)
    return intrinsic("copysign", select(is_infinite(x), like(x, 0), x - whole), x), whole


def split_exponent(x: Value) -> tuple[Value, Value]:
    fraction, exponent = complex_function("ky_frexp", x)
    return fraction, cast(exponent, INT32)


def scale(x: Value, exponent: Value) -> Value:
    return real("ldexp", x, cast(minimum(maximum(cast(exponent, INT64), -(2**20)), 2**20), INT32))


def complex_multiply(x: Parts, y: Parts) -> Parts:
    (a, b), (c, d) = x, y
    return subtract(multiply(a, c), multiply(b, d)), add(multiply(a, d), multiply(b, c))


def complex_divide(x: Parts, y: Parts, *, by_reciprocal: bool) -> Parts:
    """Smith's method. NumPy multiplies by the reciprocal of the denominator, where Python divides."""
    (a, b), (c, d) = x, y
    wide = fabs(c) >= fabs(d)
    large, small = select(wide, c, d), select(wide, d, c)
    ratio = small / large
    denominator = large + small * ratio
    tops = select(wide, a + b * ratio, a * ratio + b), select(wide, b - a * ratio, b * ratio - a)
    if not by_reciprocal:
        return [top / denominator for top in tops]
    zero = equals(c, 0) & equals(d, 0)
    scale = 1 / select(zero, fabs(c), denominator)
    return [select(zero, part, top) * scale for part, top in zip(x, tops, strict=True)]


def complex_power(x: Parts, y: Parts, general: str) -> Parts:
    """`general` names the runtime's function for all but the square."""
    if all(isinstance(part, Constant) and part.value == number for part, number in zip(y, (2, 0), strict=True)):
        return complex_multiply(x, x)
    return complex_function(general, *x, *y)
