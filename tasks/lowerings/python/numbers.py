"""The arithmetic of Python's own bool, int, float and complex, which raises where NumPy's would not."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import usually
from kernelyard.tasks.analyze.terms import Scalar, Term, python_bool, python_float, python_int
from kernelyard.tasks.analyze.terms.casting import astype, promote
from kernelyard.tasks.dialects.arith import (
    EXACT,
    OVERFLOWS,
    RING,
    cast,
    differs,
    equals,
    like,
    maximum,
    minimum,
    select,
)
from kernelyard.tasks.dialects.flow import USUALLY, check, choose
from kernelyard.tasks.dialects.libm import fabs, intrinsic, is_finite, is_infinite, real
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ZERO, Value
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.lowerings.python import complex_numbers
from kernelyard.tasks.model.limit_errors import BeyondInt64, BeyondTypes
from kernelyard.tasks.model.types import BOOL, COMPLEX, FLOAT, FLOAT64, INT, LIMITS, MACHINE, UINT

OVERFLOW = "a Python int does not fit in 64 bits"


def exact(name: str, x: Value, y: Value) -> Value:
    """The sum, difference or product of two Python ints."""
    if current().checked or (x.low == x.high and y.low == y.high):
        check(~OVERFLOWS(x, y, detail=name), BeyondInt64, OVERFLOW)
    return RING[name](x, y, detail=EXACT)


def _no_overflow(condition: Callable[[], Value]) -> None:
    if current().checked:
        check(condition(), BeyondInt64, OVERFLOW)


def check_divisor(y: Value) -> None:
    check(differs(y, 0), ZeroDivisionError, "integer division or modulo by zero")


def _int_divmod(x: Value, y: Value, *, quotient: bool) -> Value:
    check_divisor(y)
    if quotient:
        _no_overflow(lambda: differs(x, -(2**63)) | differs(y, -1))
    return formulas.int_divmod(x, y)[0 if quotient else 1]


def _int_true_divide(x: Value, y: Value) -> Value:
    check(differs(y, 0), ZeroDivisionError, "division by zero")
    small = (x >= -(2**53)) & (x <= 2**53) & (y >= -(2**53)) & (y <= 2**53)
    quotient = cast(x, FLOAT64) / cast(y, FLOAT64)
    if not current().checked:
        return quotient
    # Rounding each operand first could round the quotient the wrong way.
    return choose(small, lambda: (quotient,), lambda: (real("ky_true_divide", quotient, x, y),), USUALLY)[0]


def _int_power(x: Value, y: Value) -> Term:
    return usually(
        analysis(),
        y >= 0,
        lambda: python_int(formulas.power_by_squaring(x, y, lambda a, b: exact("mul", a, b))),
        lambda: _float_power(cast(x, FLOAT64), cast(y, FLOAT64)),
    )


def _shift_left(x: Value, y: Value) -> Value:
    check(y >= 0, ValueError, "negative shift count")
    by = minimum(y, 63)
    _no_overflow(lambda: equals((x << by) >> by, x) & ((y <= 63) | equals(x, 0)))
    return x << by


def _shift_right(x: Value, y: Value) -> Value:
    check(y >= 0, ValueError, "negative shift count")
    return x >> minimum(y, 63)


_INT: dict[object, Callable[[Value, Value], Value | Term]] = {
    operator.add: lambda x, y: exact("add", x, y),
    operator.sub: lambda x, y: exact("sub", x, y),
    operator.mul: lambda x, y: exact("mul", x, y),
    operator.floordiv: lambda x, y: _int_divmod(x, y, quotient=True),
    operator.mod: lambda x, y: _int_divmod(x, y, quotient=False),
    operator.truediv: lambda x, y: python_float(_int_true_divide(x, y)),
    operator.pow: _int_power,
    operator.lshift: _shift_left,
    operator.rshift: _shift_right,
    operator.and_: operator.and_,
    operator.or_: operator.or_,
    operator.xor: operator.xor,
}


def _divisor(y: Value) -> Value:
    check(differs(y, 0), ZeroDivisionError, "float division by zero")
    return y


def _float_power(x: Value, y: Value) -> Scalar:
    finite = is_finite(x) & is_finite(y)
    check(~(equals(x, 0) & (y < 0) & is_finite(y)), ZeroDivisionError, "0.0 cannot be raised to a negative power")
    fractional = differs(intrinsic("floor", y), y)
    check(~(finite & (x < 0) & fractional), BeyondTypes, "a negative float to a fractional power would be complex")
    result = formulas.float_power(x, y, loosely=current().reassociate)
    if current().checked:
        check(~(finite & is_infinite(result)), OverflowError, "numerical result out of range")
    return python_float(result)


_FLOAT: dict[object, Callable[[Value, Value], Value | Term]] = {
    operator.add: formulas.add,
    operator.sub: formulas.subtract,
    operator.mul: formulas.multiply,
    operator.truediv: lambda x, y: x / _divisor(y),
    operator.floordiv: lambda x, y: formulas.float_divmod(x, _divisor(y))[0],
    operator.mod: lambda x, y: formulas.float_divmod(x, _divisor(y))[1],
    operator.pow: _float_power,
}


def binary(function: object, x: Scalar, y: Scalar) -> Term | None:
    """None where Python has no such operation."""
    kind = promote(x.type, y.type)
    if kind is BOOL and function in (operator.and_, operator.or_, operator.xor):
        return python_bool(_INT[function](x.value, y.value))  # type: ignore[arg-type]
    kind = INT if kind is BOOL else kind
    if kind is COMPLEX:
        return complex_numbers.binary(function, x, y)
    x, y = astype(x, kind), astype(y, kind)
    table = _INT if kind is INT else _FLOAT
    if function not in table:
        return None
    result = table[function](x.value, y.value)
    return result if isinstance(result, Term) else Scalar(kind, (result,))


def unary(function: object, x: Scalar) -> Scalar | None:
    x = astype(x, INT) if x.type is BOOL else x
    if function is operator.pos or (function is abs and x.type is UINT):
        return x
    if x.type is INT:
        if function is operator.invert:
            return python_int(~x.value)
        negated = exact("sub", ZERO, x.value)
        return python_int(negated if function is operator.neg else maximum(maximum(x.value, negated), 0))
    if function is operator.neg:
        return Scalar(x.type, [-part for part in x.parts])
    if function is not abs:
        return None
    if x.type is FLOAT:
        return python_float(fabs(x.value))
    size = real("hypot", *x.parts)
    check(
        ~(is_infinite(size) & is_finite(x.parts[0]) & is_finite(x.parts[1])), OverflowError, "absolute value too large"
    )
    return python_float(size)


def compare(function: Callable[..., object], x: Scalar, y: Scalar) -> Value | None:
    """Exactly, even between a float and an int that no float holds."""
    if function is operator.ne:
        equal = compare(operator.eq, x, y)
        return None if equal is None else ~equal
    kind = promote(x.type, y.type, INT)
    if kind is COMPLEX:
        if function is not operator.eq:
            return None
        x_real, y_real = (python_float(z.value) if z.type is COMPLEX else z for z in (x, y))
        same = compare(function, x_real, y_real)
        return None if same is None else same & equals(astype(x, kind).parts[1], astype(y, kind).parts[1])

    test = formulas.COMPARISONS[function]
    a, b = astype(x, kind).value, astype(y, kind).value
    whole, other = (x, b) if x.type in LIMITS else (y, a)
    if kind is INT or whole.type not in LIMITS or max(whole.value.high, -whole.value.low) <= 2**53:
        return test(a, b)
    if (number := (y if whole is x else x).literal) is not None and not 2**53 <= abs(number) < math.inf:
        return test(a, b)
    # Only if the rounded int equals the float may they differ. The float is then whole, and at most just out of range.
    huge, as_int = other >= float(LIMITS[whole.type][1] + 1), cast(other, MACHINE[whole.type])
    pair = [select(huge, like(as_int, 0), whole.value), select(huge, like(as_int, 1), as_int)]
    return select(equals(a, b), test(*(pair if whole is x else pair[::-1])), test(a, b))
