"""The arithmetic of Python's own complex, as the running Python does it.

An operand is a pair of parts, or the one part of a real number.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

from kernelyard.tasks.analyze.terms import Scalar
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.arith import cast, differs, equals, like, select
from kernelyard.tasks.dialects.flow import RARELY, USUALLY, check, choose, repeat_while
from kernelyard.tasks.dialects.libm import complex_function, fabs, intrinsic, is_finite, is_infinite, is_nan
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Constant, Value, constant
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.types import COMPLEX, FLOAT, FLOAT64, INT64

Parts = Sequence[Value]

#: Python multiplies out a whole power up to this.
_MAX_WHOLE_POWER = 100


def binary(function: object, x: Scalar, y: Scalar) -> Scalar | None:
    """At least one operand is complex. None where Python has no such operation."""
    if function not in _OPERATIONS:
        return None
    keep = function is not operator.pow and versions.complex_arithmetic_keeps_reals()
    first, second = (astype(z, FLOAT if keep and z.type is not COMPLEX else COMPLEX).parts for z in (x, y))
    return Scalar(COMPLEX, _OPERATIONS[function](first, second))


def _add(x: Parts, y: Parts) -> Parts:
    return [*map(formulas.add, x, y), *x[len(y) :], *y[len(x) :]]


def _subtract(x: Parts, y: Parts) -> Parts:
    return [*map(formulas.subtract, x, y), *x[len(y) :], *(-part for part in y[len(x) :])]


def _either(test: Callable[[Value], Value], z: Parts) -> Value:
    return test(z[0]) | test(z[-1])


def _direction(z: Parts) -> Parts:
    """Of an infinity: one for each infinite part and zero for any other, with their signs."""
    return [intrinsic("copysign", cast(is_infinite(part), FLOAT64), part) for part in z]


def _recovered(plain: Parts, recover: Callable[[], Parts]) -> Parts:
    if not versions.complex_arithmetic_recovers_infinities():
        return plain
    return choose(is_nan(plain[0]) & is_nan(plain[1]), recover, lambda: plain, RARELY)


def _multiply(x: Parts, y: Parts) -> Parts:
    if len(x) != len(y):
        return [formulas.multiply(a, b) for a in x for b in y]
    plain = formulas.complex_multiply(x, y)

    def without_nan(z: Parts) -> Parts:
        endless = _either(is_infinite, z)
        zeroed = [select(is_nan(part), intrinsic("copysign", like(part, 0), part), part) for part in z]
        return [select(endless, unit, part) for unit, part in zip(_direction(z), zeroed, strict=True)]

    def recover() -> Parts:
        (a, b), (c, d) = x, y
        overflowed = _either(is_infinite, (a * c, b * d)) | _either(is_infinite, (a * d, b * c))
        infinite = _either(is_infinite, x) | _either(is_infinite, y) | overflowed
        (a, b), (c, d) = without_nan(x), without_nan(y)
        again = a * c - b * d, a * d + b * c
        return [select(infinite, new * math.inf, old) for new, old in zip(again, plain, strict=True)]

    return _recovered(plain, recover)


def _divide(x: Parts, y: Parts) -> Parts:
    check(_either(lambda part: differs(part, 0), y), ZeroDivisionError, "complex division by zero")
    if len(y) == 1:
        return [part / y[0] for part in x]
    plain = formulas.complex_divide(x, y, by_reciprocal=False) if len(x) == 2 else _real_over_complex(x[0], y)

    def by_conjugate(top: Parts, bottom: Parts) -> Parts:
        c, d = bottom
        return (top[0] * c, -top[0] * d) if len(top) == 1 else (top[0] * c + top[1] * d, top[1] * c - top[0] * d)

    def recover() -> Parts:
        vanishes = _either(is_infinite, y) & is_finite(x[0]) & is_finite(x[-1])
        parts = [select(vanishes, new * 0, old) for new, old in zip(by_conjugate(x, _direction(y)), plain, strict=True)]
        if len(x) == 1:
            return parts
        grows = _either(is_infinite, x) & is_finite(y[0]) & is_finite(y[1])
        large = by_conjugate(_direction(x), y)
        return [select(grows, new * math.inf, old) for new, old in zip(large, parts, strict=True)]

    return _recovered(plain, recover)


def _real_over_complex(a: Value, y: Parts) -> Parts:
    """Smith's method, without the terms of the missing imaginary part."""
    c, d = y
    wide = fabs(c) >= fabs(d)
    large, small = select(wide, c, d), select(wide, d, c)
    ratio = small / large
    denominator = large + small * ratio
    return select(wide, a, a * ratio) / denominator, -select(wide, a * ratio, a) / denominator


def _one() -> Parts:
    return constant(FLOAT64, 1), constant(FLOAT64, 0)


def _square(x: Parts) -> Parts:
    """Python goes on to multiply it by one, which changes only a negative zero or what is not finite."""
    square = _multiply(x, x)
    if not current().checked:
        return square
    ordinary = differs(square[1], 0) & is_finite(square[0]) & is_finite(square[1])
    return choose(ordinary, lambda: square, lambda: _multiply(_one(), square), USUALLY)


def _whole_power(x: Parts, exponent: Value) -> Parts:
    def step(rest: Value, *parts: Value) -> Parts:
        earlier, square = parts[:2], parts[2:]
        result = choose(differs(rest & 1, 0), lambda: _multiply(earlier, square), lambda: earlier)
        return rest >> 1, *result, *_multiply(square, square)

    result = repeat_while(lambda rest, *parts: rest > 0, step, cast(fabs(exponent), INT64), *_one(), *x)[1:3]
    return choose(exponent > 0, lambda: result, lambda: _divide(_one(), result))


def _power(x: Parts, y: Parts) -> Parts:
    zero = equals(x[0], 0) & equals(x[1], 0)
    check(~(zero & ((y[0] < 0) | differs(y[1], 0))), ZeroDivisionError, "0.0 to a negative or complex power")
    if [part.value for part in y if isinstance(part, Constant)] == [2, 0]:
        result = _square(x)
    else:
        whole = equals(y[1], 0) & equals(intrinsic("floor", y[0]), y[0]) & (fabs(y[0]) <= _MAX_WHOLE_POWER)
        result = choose(whole, lambda: _whole_power(x, y[0]), lambda: complex_function("ky_python_power", *x, *y))
    if current().checked:
        check(~_either(is_infinite, result), OverflowError, "complex exponentiation")
    return result


_OPERATIONS: dict[object, Callable[[Parts, Parts], Parts]] = {
    operator.add: _add,
    operator.sub: _subtract,
    operator.mul: _multiply,
    operator.truediv: _divide,
    operator.pow: _power,
}
