"""Elementwise functions that are not ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import compiled, unsupported
from kernelyard.tasks.analyze.terms import Array, Term
from kernelyard.tasks.lowerings.numpy.primitives import (
    as_ufunc_orders,
    implements_by_dtype,
    require_cast,
    strong,
    under_numba,
    usually,
    write_out,
)
from kernelyard.tasks.lowerings.numpy.registry import implements, method, primitive
from kernelyard.tasks.model import versions

CLIP_DROPS_WIDE_BOUNDS = versions.clip_drops_wide_bounds()
CLIP_NEEDS_NO_BOUND = versions.clip_needs_no_bound()
CLIP_TAKES_MIN_AND_MAX = versions.clip_takes_min_and_max()
ROUND_COPIES_INTEGERS = versions.round_copies_integers()


@implements(*method("clip"))
def clip_method(a: Any, min: Any = None, max: Any = None, out: Any = None) -> Any:
    a = strong(a)
    if min is None and max is None and not CLIP_NEEDS_NO_BOUND:
        raise ValueError("One of max or min must be given")
    if CLIP_DROPS_WIDE_BOUNDS and a.dtype.kind in "iu":  # A Python int beyond the type's range is no bound at all.
        limits = np.iinfo(a.dtype)
        if type(min) is int:
            min = limits.min if min < limits.min else min
        if type(max) is int and a.itemsize < 8:
            max = limits.max if max > limits.max else max
    if max is None:
        return np.positive(a, out=out) if min is None else np.maximum(a, min, out=out)
    if min is None:
        return np.minimum(a, max, out=out)
    common = np.result_type(a, _bound(min), _bound(max))  # Of all three at once: pair by pair it may be wider.
    return np.minimum(np.maximum(min, a, dtype=common), max, out=out, dtype=common)


def _bound(x: Any) -> Any:
    return x if isinstance(x, (int, float, complex)) else strong(x)


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    if not CLIP_TAKES_MIN_AND_MAX and (min is not None or max is not None):
        raise TypeError("clip() missing 2 required positional arguments: 'a_min' and 'a_max'")
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        unsupported("with both spellings of its bounds")
    return clip_method(a, min if a_min is None else a_min, max if a_max is None else a_max, out)


def _power_of_ten(n: int) -> float:
    power = 1.0
    for _ in range(min(n, 309)):
        power *= 10.0
    return power


@implements_by_dtype(np.round, np.around, *method("round"))
def round_(a: Any, decimals: int = 0, out: Any = None) -> Any:
    a = strong(a)
    if out is not None and a.dtype.kind != "b":
        require_cast(a.dtype, out.dtype, "same_kind")
    if a.dtype.kind == "c":
        parts = np.empty(a.shape, a.dtype)
        parts.real, parts.imag = round_(a.real, decimals), round_(a.imag, decimals)
        return write_out(parts[()], out)
    if a.dtype.kind in "iu" and decimals >= 0:
        return write_out(np.positive(a) if ROUND_COPIES_INTEGERS or a.ndim == 0 else a, out)
    if a.dtype.kind not in "iu" and decimals == 0:
        return write_out(np.rint(a), out)
    if out is not None or a.dtype.kind == "b":
        require_cast(np.float64, a.dtype if out is None else out.dtype, "same_kind")
    unit = _power_of_ten(abs(decimals))
    rounded = np.rint(a * unit) / unit if decimals > 0 else np.rint(a / unit) * unit
    return rounded.astype(a.dtype) if out is None else write_out(rounded, out)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    if isinstance(b, np.ndarray) and b.ndim > 1:  # A product would not have the memory order of a broadcast view.
        b = np.asarray(b, np.result_type(b.dtype, 1.0))
    else:
        b = np.multiply(b, 1.0) if not isinstance(b, (int, float, complex)) else b * 1.0
    close = (np.abs(np.subtract(a, b)) <= atol + rtol * abs(b)) & np.isfinite(b) | np.equal(a, b)
    with_nans = close | (np.isnan(a) & np.isnan(b) & bool(equal_nan))
    return as_ufunc_orders(with_nans, close) if np.ndim(close) > 1 else with_nans


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    if a1 is None or a2 is None:
        return a1 is a2
    a1, a2 = strong(a1), strong(a2)
    return a1.shape == a2.shape and bool(np.all((a1 == a2) | (np.isnan(a1) & np.isnan(a2) & bool(equal_nan))))


@implements(np.nan_to_num)
def nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if not isinstance(x, np.ndarray) and not under_numba() and copy is not None and not copy:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return _replace_by_dtype(strong(x), copy, nan, posinf, neginf)


@primitive
def _replace_by_dtype(*args: Term) -> Term:
    """Compiled for each dtype of a list. `implements_by_dtype` would hide the list from the test of `copy`."""
    return compiled(_replace_non_finite)(*args)


def _replace_non_finite(x: Any, copy: bool, nan: Any, posinf: Any, neginf: Any) -> Any:
    if x.dtype.kind == "c":
        parts = np.empty(x.shape, x.dtype)
        parts.real, parts.imag = (
            _replace_non_finite(x.real, True, nan, posinf, neginf),
            _replace_non_finite(x.imag, True, nan, posinf, neginf),
        )
        cleaned = parts
    elif x.dtype.kind == "f":
        kind, limits = x.dtype.type, np.finfo(x.dtype)
        high, low = kind(limits.max if posinf is None else posinf), kind(limits.min if neginf is None else neginf)
        cleaned = np.where(np.isnan(x), kind(nan), np.where(x == np.inf, high, np.where(x == -np.inf, low, x)))
    else:
        cleaned = np.array(x)
    if not isinstance(x, np.ndarray) or copy:
        return cleaned if x.ndim else cleaned[()]
    if x.dtype.kind in "fc":
        np.copyto(x, cleaned, where=~np.isfinite(x))
    return x if x.ndim else x[()]


@implements_by_dtype(np.isposinf)
def isposinf(x: Any, out: Any = None) -> Any:
    return np.logical_and(np.isinf(x), ~np.signbit(x * 1.0), out=out)


@implements_by_dtype(np.isneginf)
def isneginf(x: Any, out: Any = None) -> Any:
    return np.logical_and(np.isinf(x), np.signbit(x * 1.0), out=out)


@implements(np.isreal)
def isreal(x: Any) -> Any:
    return np.imag(x) == 0


@implements(np.iscomplex)
def iscomplex(x: Any) -> Any:
    return np.imag(strong(x)) != 0


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = strong(z)
    radians = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


@implements(np.sinc)
def sinc(x: Any) -> Any:
    scaled = np.pi * strong(x)
    safe = np.where(scaled == 0, np.finfo(scaled.dtype).eps, scaled)
    return np.sin(safe) / safe


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    x = strong(x)
    total = np.zeros(x.shape, np.result_type(x.dtype, np.asarray(p).dtype))[()]
    for coefficient in np.asarray(p):
        total = total * x + coefficient
    if under_numba() or np.ndim(p) != 1 or total.dtype == x.dtype:
        return total
    return usually(len(p) > 0, lambda: total, lambda: np.zeros(x.shape, x.dtype)[()])


@implements((Array, "__contains__"))
def contains(a: Any, wanted: Any) -> bool:
    return bool(np.any(a == wanted))
