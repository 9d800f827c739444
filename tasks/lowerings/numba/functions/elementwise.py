"""Functions that Numba applies to each element with its own scalar arithmetic, and stores in the array's dtype."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Static, Term, Tuple, numpy_scalar, scalar
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.arith import equals, maximum, minimum, select
from kernelyard.tasks.dialects.libm import intrinsic, is_finite
from kernelyard.tasks.ir.core import ZERO, Value
from kernelyard.tasks.lowerings.numba.array_expressions import loop_for
from kernelyard.tasks.lowerings.numba.builtins import extreme
from kernelyard.tasks.lowerings.numba.functions.writing import for_arrays, is_numeric, with_method
from kernelyard.tasks.lowerings.numba.numbers import unify
from kernelyard.tasks.lowerings.numba.operators import power
from kernelyard.tasks.lowerings.numba.registry import rule
from kernelyard.tasks.lowerings.numpy import arrays
from kernelyard.tasks.lowerings.numpy.reductions import write_out
from kernelyard.tasks.lowerings.numpy.ufuncs import choose_item
from kernelyard.tasks.model.types import BOOLEAN, COMPLEX128, FLOAT64, INT64

_ZERO = scalar(INT64, 0)
#: The largest power of ten that a float64 holds exactly.
_EXACT_DIGITS = 22
_TURN = np.float64(2 * np.pi)


def _stored(compute: Callable[..., Scalar], a: Array, *others: Any, out: Term) -> Term:
    dtype = out.dtype if isinstance(out, Array) else a.dtype
    return write_out(arrays.elementwise(dtype, lambda *items: astype(compute(*items), dtype), a, *others), out)


@rule(*with_method(np.clip))
def _clip(a: Term, a_min: Term = NOTHING, a_max: Term = NOTHING, out: Term = NOTHING) -> Term | None:
    """By the builtin `max` and `min`, so a limit that is NaN is no limit."""
    limits = {better: x for better, x in ((operator.gt, a_min), (operator.lt, a_max)) if x is not NOTHING}
    if type(a) is not Array or not limits or not all(is_numeric(x, "biuf") for x in (a, *limits.values())):
        return None
    if any(type(x) is Array for x in limits.values()):
        limits = {better: astype(x, a.dtype) if type(x) is Scalar else x for better, x in limits.items()}

    def clipped(item: Any, *bounds: Scalar) -> Any:
        for better, bound in zip(limits, bounds, strict=True):
            item = extreme(better, item, bound)
        return item

    return _stored(clipped, a, *limits.values(), out=out)


def _ten_to(count: Value) -> Value:
    return power(scalar(FLOAT64, 10), numpy_scalar(count), checks_division=False).value


def _rounded(x: Scalar, digits: Value) -> Scalar:
    if x.type.kind == "c":
        return Scalar(COMPLEX128, [_rounded(numpy_scalar(part), digits).value for part in x.parts])
    wide, count = astype(x, FLOAT64).value, maximum(digits, -digits)
    exact = select(digits < 0, ZERO, minimum(count, _EXACT_DIGITS))
    excess = count > _EXACT_DIGITS
    first, second = _ten_to(select(excess, count - exact, count)), _ten_to(select(excess, exact, ZERO))
    scaled = select(digits < 0, wide / first, wide * first * second)
    whole = intrinsic("rint", scaled)
    result = numpy_scalar(select(is_finite(scaled), select(digits < 0, whole * first, whole / second / first), wide))
    if x.type.kind == "f":
        return result
    kind = unify((x.type, INT64))
    return choose_item(numpy_scalar(equals(digits, 0)), astype(x, kind), astype(astype(result, INT64), kind))


@rule(np.round, np.around)
def _round(a: Term, decimals: Term = _ZERO, out: Term = NOTHING) -> Term | None:
    if not is_numeric(a, "iufc") or type(decimals) is not Scalar:
        return None
    digits = astype(decimals, INT64).value
    if isinstance(a, Array):
        exact = decimals.literal == 0 and out is NOTHING
        return None if exact else _stored(lambda item: _rounded(item, digits), a, out=out)
    assert isinstance(a, Scalar)
    result = _rounded(a, digits)
    if out is NOTHING:
        return result
    apply(operator.setitem, out, _ZERO, astype(result, out.dtype) if isinstance(out, Array) else result)
    return out


def _sinc_in_double(x: Any) -> Any:
    return np.sinc(x.astype(np.complex128 if x.dtype.kind == "c" else np.float64))


@for_arrays(np.sinc)
def _sinc(x: Any) -> Any:
    return _sinc_in_double(x).astype(x.dtype)


rule(np.sinc)(lambda x: compiled(_sinc_in_double)(x) if type(x) is Scalar else None)


def _close_in_double(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: Any) -> Any:
    """Integers are subtracted in 64 bits, and floats in their own precision."""
    if a.dtype.kind in "fc" or b.dtype.kind in "fc":
        return np.isclose(a, b, rtol, atol, equal_nan)
    gap = a.astype(np.uint64) - b.astype(np.uint64)
    distance = gap if a.dtype.kind == b.dtype.kind == "u" else np.abs(gap.astype(np.int64))
    return distance <= atol + rtol * np.abs(b.astype(np.float64))


_RTOL, _ATOL, _NO = scalar(FLOAT64, 1e-5), scalar(FLOAT64, 1e-8), scalar(BOOLEAN, False)


@rule(np.isclose)
def _isclose(a: Term, b: Term, rtol: Term = _RTOL, atol: Term = _ATOL, equal_nan: Term = _NO) -> Term | None:
    return compiled(_close_in_double)(a, b, rtol, atol, equal_nan) if is_numeric(a) and is_numeric(b) else None


@rule(np.nan_to_num)
def _nan_to_num(x: Term, *args: Term, **keywords: Term) -> Term | None:
    """A number meets the replacement for NaN, which is a float64."""
    if type(x) is not Scalar or x.type.kind not in "fc":
        return None
    result = analysis().call(Static(np.nan_to_num), (x, *args), keywords)
    return astype(result, unify((x.type, FLOAT64))) if isinstance(result, Scalar) else result


@rule(np.select)
def _select(condlist: Term, choicelist: Term, default: Term = _ZERO) -> Term | None:
    """The default is first multiplied by ones of the choices' dtype."""
    first = next(iter(arguments.items(choicelist)), None)
    if type(first) is not Array or type(default) is not Scalar:
        return None
    return apply(np.select, condlist, choicelist, astype(default, loop_for(np.multiply, (default, first))[-1]))


@for_arrays(np.unwrap, kinds="f")
def _unwrap(p: Any, discont: Any = None, axis: int = -1, period: Any = _TURN) -> Any:
    return np.unwrap(p.astype(np.result_type(p, period)), discont, axis, period=period)


@for_arrays(np.fill_diagonal, kinds="iu")
def _fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    values = np.asarray(val)
    if not np.all((values >= np.iinfo(a.dtype).min) & (values <= np.iinfo(a.dtype).max)):
        raise ValueError("Unable to safely conform val to a.dtype")
    np.fill_diagonal(a, values.astype(a.dtype), wrap)


@rule(np.nditer)
def _nditer(op: Term, /) -> Term | None:
    """It follows the indices, in Fortran's order if every array is laid out so, whichever way the strides run."""
    given = [x for x in (op.items if isinstance(op, Tuple) else (op,)) if isinstance(x, Array) and x.ndim > 1]
    fortran = given and all(x.f_contiguous for x in given)
    return analysis().call(Static(np.nditer), (op, lift(("zerosize_ok",))), {"order": Static("F" if fortran else "C")})
