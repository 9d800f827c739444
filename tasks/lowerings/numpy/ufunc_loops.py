"""What each ufunc does to one element. The operands already have the types of the loop that NumPy would choose."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms import Scalar
from kernelyard.tasks.dialects.arith import (
    QUOTIENT,
    REINTERPRET,
    REMAINDER,
    cast,
    differs,
    equals,
    like,
    maximum,
    minimum,
    select,
)
from kernelyard.tasks.dialects.flow import repeat_while
from kernelyard.tasks.dialects.libm import complex_function, fabs, intrinsic, is_finite, is_infinite, is_nan, real
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, TRUE, Value
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.model.types import FLOAT64, INT32, INT64, UINT8, UINT16, UINT32, UINT64, ScalarType

Parts = Sequence[Value]
#: By ufunc and kind of its first operand. Each takes a value for a real operand and a pair for a complex one, and
#: gives the like, or a tuple with one for each output.
KERNELS: dict[tuple[np.ufunc, str], Callable[..., Any]] = {}

_UNSIGNED = {8: UINT8, 16: UINT16, 32: UINT32, 64: UINT64}
_LOG_2, _LOG2_E, _LOG10_E = 0.6931471805599453, 1.4426950408889634, 0.4342944819032518


def compute(ufunc: np.ufunc, result: ScalarType, *operands: Scalar, output: int = 0) -> Scalar:
    made = KERNELS[ufunc, operands[0].type.kind](*(x.parts if x.type.kind == "c" else x.value for x in operands))
    made = made[output] if ufunc.nout > 1 else made
    return Scalar(result, (made,) if isinstance(made, Value) else made)


def _row(ufunc: np.ufunc, **by_kinds: Callable[..., Any]) -> None:
    """Each keyword lists the kinds that it is for: b, i, u, f and c."""
    KERNELS.update({(ufunc, kind): kernel for kinds, kernel in by_kinds.items() for kind in kinds})


def _same(x: Any) -> Any:
    return x


def _each(function: Callable[..., Value]) -> Callable[..., Parts]:
    return lambda *operands: list(map(function, *operands))


def _either(test: Callable[[Value], Value]) -> Callable[[Parts], Value]:
    return lambda z: test(z[0]) | test(z[1])


def _unsigned(x: Value) -> Value:
    assert isinstance(x.type, ScalarType)
    return cast(x, _UNSIGNED[x.type.bits])


def _cast_like(x: Value, model: Value) -> Value:
    assert isinstance(model.type, ScalarType)
    return cast(x, model.type)


def _magnitude(x: Value) -> Value:
    return select(x < 0, -x, x)


# Arithmetic

_divide = partial(formulas.complex_divide, by_reciprocal=True)


def _complex_reciprocal(z: Parts) -> Parts:
    x, y = z
    wide = fabs(y) <= fabs(x)
    ratio = select(wide, y, x) / select(wide, x, y)
    size = select(wide, x + y * ratio, x * ratio + y)
    return select(wide, like(x, 1), ratio) / size, select(wide, -ratio, -1) / size


def _sign(x: Value) -> Value:
    return select(x > 0, like(x, 1), select(x < 0, like(x, -1), select(equals(x, 0), like(x, 0), x)))


def _complex_sign(z: Parts) -> Parts:
    size, endless = real("hypot", *z), [is_infinite(part) for part in z]
    at_infinity = [
        select(endless[0] & endless[1], like(size, math.nan), select(e, _sign(p), 0))
        for e, p in zip(endless, z, strict=True)
    ]
    return [
        select(is_infinite(size), far, select(equals(size, 0), size, p / size))
        for p, far in zip(z, at_infinity, strict=True)
    ]


def _complex_magnitude(z: Parts) -> Value:
    """As NumPy's arrays have it, in a form that vectorises, and as its scalars do."""
    if not (current().bulk or current().reassociate):
        return real("hypot", *z)
    x, y = fabs(z[0]), fabs(z[1])
    larger, smaller = select(x > y, x, y), select(x > y, y, x)
    ratio = smaller / select(equals(larger, 0), like(x, math.inf), larger)  # 0 / 0 would count for `np.errstate`.
    size = select(equals(smaller, 0), larger, larger * intrinsic("sqrt", 1 + ratio * ratio))
    return select(is_infinite(x) | is_infinite(y), like(x, math.inf), size)


def _gcd(x: Value, y: Value) -> Value:
    pair = [_unsigned(_magnitude(value)) for value in (x, y)]
    return _cast_like(
        repeat_while(lambda a, b: differs(b, 0), lambda a, b: (b, REMAINDER(a, maximum(b, 1))), *pair)[0], x
    )


def _lcm(x: Value, y: Value) -> Value:
    a, b = (_unsigned(_magnitude(value)) for value in (x, y))
    return _cast_like(QUOTIENT(a, maximum(_unsigned(_gcd(x, y)), 1)) * b, x)


_row(np.add, b=operator.or_, iuf=formulas.add, c=_each(formulas.add))
_row(np.subtract, iuf=formulas.subtract, c=_each(formulas.subtract))
_row(np.multiply, b=operator.and_, iuf=formulas.multiply, c=formulas.complex_multiply)
_row(np.true_divide, f=operator.truediv, c=_divide)
_row(np.divmod, iu=formulas.int_divmod, f=formulas.float_divmod)
_row(np.floor_divide, iu=lambda x, y: formulas.int_divmod(x, y)[0], f=lambda x, y: formulas.float_divmod(x, y)[0])
_row(np.remainder, iu=lambda x, y: formulas.int_divmod(x, y)[1], f=lambda x, y: formulas.float_divmod(x, y)[1])
_row(np.fmod, iu=lambda x, y: formulas.int_truncating_divmod(x, y)[1], f=partial(real, "fmod"))
_row(np.negative, iuf=operator.neg, c=_each(operator.neg))
_row(np.positive, iufc=_same)
_row(np.conjugate, iuf=_same, c=lambda z: (z[0], -z[1]))
_row(np.absolute, bu=_same, i=_magnitude, f=fabs, c=_complex_magnitude)
_row(np.fabs, f=fabs)
_row(np.sign, fi=_sign, u=lambda x: minimum(x, 1), c=_complex_sign)
_row(np.square, iuf=lambda x: formulas.multiply(x, x), c=lambda z: formulas.complex_multiply(z, z))
_row(np.reciprocal, iu=lambda x: _cast_like(1 / cast(x, FLOAT64), x), f=lambda x: 1 / x, c=_complex_reciprocal)
_row(np.gcd, iu=_gcd)
_row(np.lcm, iu=_lcm)
_row(np.heaviside, f=lambda x, h: select(is_nan(x), x, select(equals(x, 0), h, _cast_like(x > 0, x))))
for _power in (np.power, np.float_power):
    _row(
        _power,
        iu=lambda x, y: formulas.power_by_squaring(x, y, operator.mul),
        f=partial(formulas.float_power, loosely=True),
        c=lambda x, y: formulas.complex_power(x, y, "ky_ufunc_power"),
    )

# Bits and logic


def _shift_left(x: Value, y: Value) -> Value:
    assert isinstance(x.type, ScalarType)
    return select(_unsigned(y) < x.type.bits, x << (y & x.type.bits - 1), 0)


def _shift_right(x: Value, y: Value) -> Value:
    assert isinstance(x.type, ScalarType)
    beyond = x >> x.type.bits - 1 if x.type.kind == "i" else like(x, 0)
    return select(_unsigned(y) < x.type.bits, x >> (y & x.type.bits - 1), beyond)


def _logical(combine: Callable[..., Value]) -> Callable[..., Value]:
    def kernel(*operands: Value | Parts) -> Value:
        pairs = [(x,) if isinstance(x, Value) else x for x in operands]
        return combine(*(reduce(operator.or_, [differs(part, 0) for part in parts]) for parts in pairs))

    return kernel


_row(np.bitwise_and, biu=operator.and_)
_row(np.bitwise_or, biu=operator.or_)
_row(np.bitwise_xor, biu=operator.xor)
_row(np.invert, biu=operator.invert)
_row(np.left_shift, iu=_shift_left)
_row(np.right_shift, iu=_shift_right)
_row(np.bitwise_count, iu=lambda x: cast(intrinsic("ctpop", _magnitude(x)), UINT8))
_row(np.logical_and, biufc=_logical(operator.and_))
_row(np.logical_or, biufc=_logical(operator.or_))
_row(np.logical_xor, biufc=_logical(operator.xor))
_row(np.logical_not, biufc=_logical(operator.invert))

# Order

COMPARISONS: dict[np.ufunc, Callable[[Any, Any], Any]] = {
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
}


def _compare_real(function: Callable[[Any, Any], bool], x: Value, y: Value) -> Value:
    test = formulas.COMPARISONS[function]
    if x.type is y.type:
        return test(x, y)
    negative, verdict = (x < 0, function(-1, 0)) if x.type is INT64 else (y < 0, function(0, -1))
    return select(negative, TRUE if verdict else FALSE, test(cast(x, UINT64), cast(y, UINT64)))


def _compare_complex(function: Callable[[Any, Any], bool], x: Parts, y: Parts) -> Value:
    """By the real parts, and then by the imaginary ones."""
    test = formulas.COMPARISONS[function]
    if function is operator.ne:
        return test(x[0], y[0]) | test(x[1], y[1])
    decided = test(x[0], y[0]) & ~is_nan(x[1]) & ~is_nan(y[1])
    return select(equals(x[0], y[0]), test(x[1], y[1]), decided)


def _extreme(function: Callable[[Any, Any], bool], *, skip_nan: bool) -> dict[str, Callable[..., Any]]:
    def of_complex(x: Parts, y: Parts) -> Parts:
        first = ~_compare_complex(function, y, x)
        first = (
            (first & ~_either(is_nan)(x)) | _either(is_nan)(y)
            if skip_nan
            else (first & ~_either(is_nan)(y)) | _either(is_nan)(x)
        )
        return [select(first, a, b) for a, b in zip(x, y, strict=True)]

    def of_floats(x: Value, y: Value) -> Value:
        return select(formulas.COMPARISONS[function](x, y) | is_nan(x), x, y)

    greatest = function is operator.gt
    return {
        "b": operator.or_ if greatest else operator.and_,
        "iu": maximum if greatest else minimum,
        "f": partial(intrinsic, "maxnum" if greatest else "minnum") if skip_nan else of_floats,
        "c": of_complex,
    }


for _ufunc, _function in COMPARISONS.items():
    _row(_ufunc, biuf=partial(_compare_real, _function), c=partial(_compare_complex, _function))
_row(np.maximum, **_extreme(operator.gt, skip_nan=False))
_row(np.minimum, **_extreme(operator.lt, skip_nan=False))
_row(np.fmax, **_extreme(operator.gt, skip_nan=True))
_row(np.fmin, **_extreme(operator.lt, skip_nan=True))

# Floating point


def _log_add_exp(x: Value, y: Value, exp: str, log_of_two: float, unit: float) -> Value:
    larger = select(x > y, x, y)
    return select(equals(x, y), x + log_of_two, larger + real("log1p", real(exp, -fabs(x - y))) * unit)


def _complex_log_in(unit: float) -> Callable[[Parts], Parts]:
    return lambda z: [part * unit for part in complex_function("clog", *z)]


def _complex_exp(z: Parts) -> Parts:
    """In a form that vectorises. Where exp(x) may overflow before the result does, it is taken as four factors."""
    if not (current().bulk or current().reassociate):
        return complex_function("cexp", *z)
    x, y = z
    large, no_angle = x > (700 if x.type is FLOAT64 else 80), is_infinite(x) & ~is_finite(y)
    size = real("exp", select(large, x * 0.25, x))
    rest = select(large, size, like(x, 1))
    cosine = select(no_angle, like(x, 1), real("cos", y))
    sine = select(no_angle & (x < 0), intrinsic("copysign", like(x, 0), y), real("sin", y))
    real_part, imaginary = (size * factor * rest * rest * rest for factor in (cosine, sine))
    return real_part, select(equals(y, 0), y, imaginary)


def _complex_expm1(z: Parts) -> Parts:
    x, y = z
    half = real("sin", y / 2)
    return real("expm1", x) * real("cos", y) - 2 * half * half, real("exp", x) * real("sin", y)


for _name in "log sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh arctanh".split():  # noqa: SIM905
    _c_name = _name.replace("arc", "a")
    _row(getattr(np, _name), f=partial(real, _c_name), c=lambda z, name=_c_name: complex_function(f"c{name}", *z))
for _name in ("floor", "ceil", "trunc"):
    _row(getattr(np, _name), biu=_same, f=partial(intrinsic, _name))
_row(np.rint, f=partial(intrinsic, "rint"), c=_each(partial(intrinsic, "rint")))
_row(np.sqrt, f=partial(intrinsic, "sqrt"), c=lambda z: complex_function("csqrt", *z))
_row(np.exp, f=partial(real, "exp"), c=_complex_exp)
_row(np.cbrt, f=partial(real, "cbrt"))
_row(np.exp2, f=partial(real, "exp2"), c=lambda z: complex_function("cexp", *(part * _LOG_2 for part in z)))
_row(np.expm1, f=partial(real, "expm1"), c=_complex_expm1)
_row(np.log2, f=partial(real, "log2"), c=_complex_log_in(_LOG2_E))
_row(np.log10, f=partial(real, "log10"), c=_complex_log_in(_LOG10_E))
_row(
    np.log1p,
    f=partial(real, "log1p"),
    c=lambda z: (real("log", real("hypot", z[0] + 1, z[1])), real("atan2", z[1], z[0] + 1)),
)
_row(np.logaddexp, f=lambda x, y: _log_add_exp(x, y, "exp", _LOG_2, 1))
_row(np.logaddexp2, f=lambda x, y: _log_add_exp(x, y, "exp2", 1, _LOG2_E))
_row(np.arctan2, f=partial(real, "atan2"))
_row(np.hypot, f=partial(real, "hypot"))
_row(np.copysign, f=partial(intrinsic, "copysign"))
_row(np.nextafter, f=partial(real, "nextafter"))
_row(
    np.spacing,
    f=lambda x: select(is_infinite(x), x - x, real("nextafter", x, select(x < 0, like(x, -math.inf), math.inf)) - x),
)
_row(np.signbit, f=lambda x: REINTERPRET(x, detail=INT64 if x.type is FLOAT64 else INT32) < 0)
_row(np.modf, f=formulas.split_fraction)
_row(np.frexp, f=formulas.split_exponent)
_row(np.ldexp, f=formulas.scale)
for _ufunc in (np.degrees, np.rad2deg):
    _row(_ufunc, f=lambda x: x * (like(x, 180) / math.pi))
for _ufunc in (np.radians, np.deg2rad):
    _row(_ufunc, f=lambda x: x * (like(x, math.pi) / 180))
_row(np.isnan, biu=lambda x: FALSE, f=is_nan, c=_either(is_nan))
_row(np.isinf, biu=lambda x: FALSE, f=is_infinite, c=_either(is_infinite))
_row(np.isfinite, biu=lambda x: TRUE, f=is_finite, c=lambda z: is_finite(z[0]) & is_finite(z[1]))
