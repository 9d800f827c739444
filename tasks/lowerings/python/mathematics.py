"""The `math` and `cmath` modules, which raise where the C library would set `errno`."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable
from functools import partial, reduce

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply, refuse_operands
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Scalar, Term, Tuple, python_bool, python_float, python_int
from kernelyard.tasks.analyze.terms.casting import astype, rounded
from kernelyard.tasks.dialects.arith import cast, differs, equals, select
from kernelyard.tasks.dialects.flow import check, fail
from kernelyard.tasks.dialects.libm import complex_function, fabs, intrinsic, is_finite, is_infinite, is_nan, real
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, Value, constant
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.lowerings.python import in_python
from kernelyard.tasks.lowerings.python.builtins import as_float
from kernelyard.tasks.lowerings.python.calling_python import call_python
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.types import COMPLEX, FLOAT64, INT64

Test = Callable[[Value], Value]


def _domain(outside: Value) -> None:
    check(~outside, ValueError, "math domain error")


def _range(result: Value, *operands: Value) -> Scalar:
    overflowed = reduce(operator.and_, map(is_finite, operands), is_infinite(result))
    check(~overflowed, OverflowError, "math range error")
    return python_float(result)


def _pole(x: Value) -> Value:
    return (x <= 0) & equals(intrinsic("floor", x), x)


def _nowhere(x: Value) -> Value:
    return FALSE


#: For each function of one float: where it is undefined, and whether it can overflow.
_UNARY: dict[str, tuple[Test, bool]] = {
    **dict.fromkeys(("sin", "cos", "tan"), (is_infinite, False)),
    **dict.fromkeys(("asin", "acos"), (lambda x: fabs(x) > 1, False)),
    **dict.fromkeys(("atan", "asinh", "tanh", "erf", "erfc", "cbrt"), (_nowhere, False)),
    **dict.fromkeys(("exp", "exp2", "expm1", "sinh", "cosh"), (_nowhere, True)),
    **dict.fromkeys(("log", "log2", "log10"), (lambda x: x <= 0, False)),
    "log1p": (lambda x: x <= -1, False),
    "acosh": (lambda x: x < 1, False),
    "atanh": (lambda x: fabs(x) >= 1, False),
    "gamma": (_pole, True),
    "lgamma": (lambda x: _pole(x) & is_finite(x), True),
}


def _unary(name: str, x: Term, /) -> Scalar:
    value = as_float(x).value
    undefined, overflows = _UNARY[name]
    _domain(undefined(value))
    result = real("tgamma" if name == "gamma" else name, value)
    return _range(result, value) if overflows else python_float(result)


for _name in _UNARY:
    lowers(getattr(math, _name))(takes_unions(partial(_unary, _name)))


@lowers(math.log)
def _log(x: Term, base: Term = NOTHING, /) -> Term:
    return _unary("log", x) if base is NOTHING else apply(operator.truediv, _unary("log", x), _unary("log", base))


def _of_floats(function: Callable[..., object]) -> Callable[[Callable[..., Value | Term]], None]:
    def register(formula: Callable[..., Value | Term]) -> None:
        def lowering(*args: Term) -> Term:
            if len(args) != formula.__code__.co_argcount:
                refuse_operands(*args)
            result = formula(*(as_float(arg).value for arg in args))
            if isinstance(result, Term):
                return result
            return python_float(result) if result.type is FLOAT64 else python_bool(result)

        lowers(function)(takes_unions(lowering))

    return register


_of_floats(math.fabs)(fabs)
_of_floats(math.isnan)(is_nan)
_of_floats(math.isinf)(is_infinite)
_of_floats(math.isfinite)(is_finite)
_of_floats(math.degrees)(lambda x: x * (180 / math.pi))
_of_floats(math.radians)(lambda x: x * (math.pi / 180))
_of_floats(math.copysign)(lambda x, y: intrinsic("copysign", x, y))
_of_floats(math.atan2)(lambda y, x: real("atan2", y, x))
_of_floats(math.nextafter)(lambda x, y: real("nextafter", x, y))


@_of_floats(math.sqrt)
def _sqrt(x: Value) -> Value:
    _domain(x < 0)
    return intrinsic("sqrt", x)


def _rest(name: str, x: Value, y: Value) -> Value:
    result = real(name, x, y)
    _domain(is_nan(result) & ~is_nan(x) & ~is_nan(y))
    return result


_of_floats(math.fmod)(lambda x, y: _rest("fmod", x, y))
_of_floats(math.remainder)(lambda x, y: _rest("remainder", x, y))


@_of_floats(math.pow)
def _pow(x: Value, y: Value) -> Term:
    fractional = differs(intrinsic("floor", y), y)
    _domain(is_finite(x) & is_finite(y) & ((equals(x, 0) & (y < 0)) | ((x < 0) & fractional)))
    return _range(formulas.float_power(x, y, loosely=current().reassociate), x, y)


@_of_floats(math.modf)
def _modf(x: Value) -> Term:
    return Tuple([python_float(part) for part in formulas.split_fraction(x)])


@_of_floats(math.frexp)
def _frexp(x: Value) -> Term:
    fraction, exponent = formulas.split_exponent(x)
    return Tuple([python_float(fraction), python_int(cast(exponent, INT64))])


@lowers(math.ldexp)
def _ldexp(x: Term, i: Term, /) -> Term:
    value = as_float(x).value
    return _range(formulas.scale(value, arguments.index(i)), value)


@lowers(math.hypot)
@takes_unions
def _hypot(*coordinates: Term) -> Term:
    values = [as_float(coordinate).value for coordinate in coordinates] or [constant(FLOAT64, 0)]
    return python_float(reduce(partial(real, "hypot"), values[1:], fabs(values[0])))


def _to_int(how: str, x: Term, /) -> Term:
    found = arguments.number(x)
    if how == "trunc" and not (isinstance(x, Scalar) and (x.type.weak or x.type is FLOAT64)):
        fail(TypeError, "of NumPy's types, only float64 defines the __trunc__ method")
    return apply(int, found) if found.type.weak and found.type.kind in "biu" else rounded(as_float(found), how)


for _name in ("floor", "ceil", "trunc"):
    lowers(getattr(math, _name))(partial(_to_int, _name))
for _name in ("gcd", "lcm", "perm", "comb", "factorial", "isqrt", "prod", "isclose"):
    lowers(getattr(math, _name))(takes_unions(compiled(getattr(in_python, _name))))


# cmath


def _parts(z: Term) -> tuple[Value, Value]:
    x, y = astype(arguments.number(z), COMPLEX).parts
    return x, y


def _complex_unary(name: str, z: Term, /) -> Term:
    x, y = _parts(z)
    u, v = complex_function(f"c{name}", x, y)
    given_nan, made_infinity = is_nan(x) | is_nan(y), is_finite(x) & is_finite(y) & (is_infinite(u) | is_infinite(v))
    has_poles = name in ("log", "atan", "atanh")
    _domain((~given_nan & (is_nan(u) | is_nan(v))) | (made_infinity if has_poles else FALSE))
    check(~made_infinity, OverflowError, "math range error")
    return Scalar(COMPLEX, (u, v))


@lowers(cmath.log)
def _complex_log(z: Term, base: Term | None = None, /) -> Term:
    return _complex_unary("log", z) if base is None else call_python(cmath.log, (z, base), result=COMPLEX)


lowers(cmath.log10)(lambda z: Scalar(COMPLEX, [part / math.log(10) for part in _parts(_complex_log(z))]))
for _name in "exp sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split():  # noqa: SIM905
    lowers(getattr(cmath, _name))(partial(_complex_unary, _name))
lowers(cmath.isnan)(lambda z: python_bool(reduce(operator.or_, map(is_nan, _parts(z)))))
lowers(cmath.isinf)(lambda z: python_bool(reduce(operator.or_, map(is_infinite, _parts(z)))))
lowers(cmath.isfinite)(lambda z: python_bool(reduce(operator.and_, map(is_finite, _parts(z)))))
lowers(cmath.phase)(lambda z: python_float(real("atan2", *_parts(z)[::-1])))
lowers(cmath.polar)(lambda z: Tuple([apply(abs, Scalar(COMPLEX, _parts(z))), apply(cmath.phase, z)]))


@_of_floats(cmath.rect)
def _rect(r: Value, phi: Value) -> Term:
    _domain(is_infinite(phi) & differs(r, 0) & ~is_nan(r))
    return Scalar(
        COMPLEX, (r * real("cos", phi), select(equals(phi, 0), select(r < 0, -phi, phi), r * real("sin", phi)))
    )
