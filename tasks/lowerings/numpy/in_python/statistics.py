"""Means, spreads and the reductions that skip NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.primitives import (
    as_mask,
    count_along,
    count_true,
    implements_by_dtype,
    is_everywhere,
    require_cast,
    strong,
    under_numba,
    usually,
    write_out,
)
from kernelyard.tasks.lowerings.numpy.registry import implements, method
from kernelyard.tasks.model import versions

COUNT_NONZERO_GIVES_INTP = versions.count_nonzero_gives_intp()
COV_TRANSPOSES_ONE_ROW = versions.cov_transposes_one_row()


def inexact(a: Any, dtype: Any = None) -> Any:
    """The dtype that a mean is taken in."""
    return dtype if dtype is not None else np.float64 if a.dtype.kind in "biu" else a.dtype


def squared_size(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def _count(a: Any, axis: Any, keepdims: bool, where: Any) -> Any:
    if is_everywhere(where):
        return count_along(a, axis)
    where = strong(where)
    return np.sum(
        where if np.ndim(where) == a.ndim and np.shape(where) == a.shape else np.broadcast_to(where, a.shape),
        axis,
        np.intp,
        None,
        keepdims,
    )


def _sum_dtype(a: Any, dtype: Any) -> Any:
    """The dtype to sum in. For floats it stays None, so that `out` can widen it."""
    return dtype if a.dtype.kind in "fc" else inexact(a, dtype)


def _root(variance: Any, out: Any) -> Any:
    if isinstance(variance, np.ndarray):  # NumPy takes an array's root in place.
        require_cast(np.float64, variance.dtype, "same_kind")
    return write_out(np.sqrt(variance).astype(variance.dtype), out)


@implements(np.mean, *method("mean"))
def mean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    a = strong(a)
    # As in NumPy, the total passes through `out`, where it may wrap.
    total = np.sum(a, axis, _sum_dtype(a, dtype), out, keepdims, where=where)
    return write_out((total / _count(a, axis, keepdims, where)).astype(total.dtype), out)


@implements(np.var, *method("var"))
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    a = strong(a)
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    if mean is None:
        total = np.sum(a, axis, inexact(a, dtype), keepdims=axis is not None, where=where)
        mean = (total / _count(a, axis, axis is not None, where)).astype(total.dtype)
    deviations = a - mean
    squares = deviations * deviations if a.dtype.kind in "iuf" else squared_size(deviations)
    total = np.sum(squares, axis, _sum_dtype(a, dtype), out, keepdims, where=where)
    freedom = np.maximum(_count(a, axis, keepdims, where) - (ddof if correction is None else correction), 0)
    return write_out((total / freedom).astype(total.dtype), out)


@implements(np.std, *method("std"))
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    return _root(var(a, axis, dtype, out, ddof, keepdims, where=where, mean=mean, correction=correction), out)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    if isinstance(a, np.ndarray) and a.dtype.kind == "b" and axis is None and not keepdims:
        count = count_true(a)
    else:
        count = np.sum(strong(a).astype(np.bool_), axis, np.intp, None, keepdims)
    return count if COUNT_NONZERO_GIVES_INTP or axis is not None or keepdims else int(count)


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    return np.subtract(np.max(a, axis, None, keepdims), np.min(a, axis, None, keepdims), out=out)


@implements(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False) -> Any:
    a = np.asarray(a)
    if weights is None:
        plain = mean(a, axis, keepdims=keepdims)
        return (plain, np.full(plain.shape, a.size / plain.size, plain.dtype)[()]) if returned else plain
    weights = np.asarray(weights)
    if weights.ndim == a.ndim:
        if weights.shape != a.shape and axis is None:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        if isinstance(axis, (tuple, list)) and len(axis) == a.ndim and weights.shape != a.shape:
            weights = np.moveaxis(weights, tuple(range(a.ndim)), axis)
        if weights.shape != a.shape:
            raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
    elif weights.ndim == 1 and isinstance(axis, (int, np.integer)):
        if len(weights) != count_along(a, axis):
            raise ValueError("Shape of weights must be consistent with shape of a along specified axis.")
        weights = np.swapaxes(weights.reshape((1,) * (a.ndim - 1) + (-1,)), -1, axis)
    else:
        unsupported("with weights of this shape")
    dtype = np.result_type(inexact(a), weights.dtype)
    scale = np.sum(weights, axis, dtype, None, keepdims)
    if np.any(scale == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    weighted = np.sum(np.multiply(a, weights, dtype=dtype), axis, None, None, keepdims) / scale
    if not returned:
        return weighted
    return weighted, scale if scale.shape == weighted.shape else np.broadcast_to(scale, weighted.shape).copy()


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    if ddof is not None and ddof != int(ddof):
        raise ValueError("ddof must be integer")
    rows = _variables(m, rowvar, COV_TRANSPOSES_ONE_ROW)
    return _if_any(rows, lambda: _squeezed(_covariances(rows, y, rowvar, bias, ddof, fweights, aweights, dtype), m, y))


def _squeezed(covariances: Any, m: Any, y: Any) -> Any:
    """One vector is sure to give one number, even where the lengths are not known at build time."""
    return covariances.reshape(()) if y is None and np.ndim(m) < 2 else covariances.squeeze()


def _if_any(variables: Any, compute: Any) -> Any:
    """For no variables NumPy gives an empty matrix of `float64`, whatever the other arguments are."""
    return usually(under_numba() or len(variables) > 0, compute, lambda: np.zeros((0, 0)))


def _covariances(
    rows: Any, y: Any, rowvar: bool, bias: bool, ddof: Any, fweights: Any, aweights: Any, dtype: Any
) -> Any:
    if y is not None:
        rows = np.concatenate((rows, _variables(y, rowvar, False)))
    rows = np.asarray(rows, np.result_type(rows.dtype, np.float64) if dtype is None else dtype)
    require_cast(np.float64, rows.dtype, "same_kind")
    ddof = int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        centred = rows - mean(rows, 1, keepdims=True)
        weighted, freedom = centred, float(rows.shape[1] - ddof)
    else:
        often, trusted = _weights(fweights, rows.shape[1]), _weights(aweights, rows.shape[1])
        if np.any(often != np.rint(often)):
            raise TypeError("fweights must be integer")
        weights = often * trusted
        centred = (rows - average(rows, 1, weights, keepdims=True)).astype(rows.dtype)
        weighted, freedom = centred * weights, weights.sum() - ddof * (weights * trusted).sum() / weights.sum()
    products = centred @ weighted.T.conj()
    products *= np.true_divide(1, max(freedom, 0.0))
    return products


def _variables(m: Any, rowvar: bool, transpose_one_row: bool) -> Any:
    m = np.asarray(m)
    if m.ndim > 2:
        raise ValueError("m has more than 2 dimensions")
    return np.atleast_2d(m) if rowvar or m.ndim < 2 or (not transpose_one_row and len(m) == 1) else m.T


def _weights(given: Any, count: int) -> Any:
    if given is None:
        return np.ones(count)
    weights = np.asarray(given, np.float64)
    if weights.ndim != 1 or len(weights) != count:
        raise RuntimeError("incompatible numbers of samples and weights")
    if np.any(weights < 0):
        raise ValueError("weights cannot be negative")
    return weights


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    rows = _variables(x, rowvar, COV_TRANSPOSES_ONE_ROW)
    return _if_any(
        rows, lambda: _correlations(_squeezed(_covariances(rows, y, rowvar, False, None, None, None, dtype), x, y))
    )


def _correlations(c: Any) -> Any:
    if c.ndim == 0:
        return c / c
    if c.dtype.kind == "c":
        unsupported("for complex numbers")
    spread = np.sqrt(np.diagonal(c))
    return np.clip(c / spread[:, None] / spread[None, :], -1, 1)


# Skipping NaN


def _without_nan(a: Any, stand_in: Any) -> Any:
    a = strong(a)
    return np.where(np.isnan(a), stand_in, a) if a.dtype.kind in "fc" else a


@implements(np.nansum)
def nansum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return np.sum(_without_nan(a, 0), axis, dtype, out, keepdims, initial, where)


@implements(np.nanprod)
def nanprod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return np.prod(_without_nan(a, 1), axis, dtype, out, keepdims, initial, where)


@implements(np.nancumsum)
def nancumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return np.cumsum(_without_nan(a, 0), axis, dtype, out)


@implements(np.nancumprod)
def nancumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return np.cumprod(_without_nan(a, 1), axis, dtype, out)


def _extreme(propagating: Any, skipping: Any, worst: float, a: Any, *options: Any) -> Any:
    """The ufunc that propagates NaN vectorises, so the other is only for when every item may have been NaN."""
    axis, keepdims, initial, where = options
    if strong(a).dtype.kind == "f" and initial is None:
        found = propagating.reduce(skipping(a, worst), axis, keepdims=keepdims, where=where)
        if not np.any(found == worst):
            return found
    return skipping.reduce(a, axis, keepdims=keepdims, initial=initial, where=where)


@implements_by_dtype(np.nanmax)
def nanmax(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Any:
    return write_out(_extreme(np.maximum, np.fmax, -np.inf, a, axis, keepdims, initial, where), out)


@implements_by_dtype(np.nanmin)
def nanmin(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
) -> Any:
    return write_out(_extreme(np.minimum, np.fmin, np.inf, a, axis, keepdims, initial, where), out)


def _require_a_number(a: Any, axis: Any) -> None:
    if strong(a).dtype.kind in "fc" and np.size(a) and np.any(np.all(np.isnan(a), axis)):
        raise ValueError("All-NaN slice encountered")


@implements(np.nanargmax)
def nanargmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    _require_a_number(a, axis)
    return np.argmax(_without_nan(a, -np.inf), axis, out, keepdims=keepdims)


@implements(np.nanargmin)
def nanargmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    _require_a_number(a, axis)
    return np.argmin(_without_nan(a, np.inf), axis, out, keepdims=keepdims)


def _numbers(a: Any, dtype: Any, out: Any, where: Any) -> Any:
    """Which items count."""
    if a.dtype.kind not in "fc":
        return where
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise TypeError("If a is inexact, then dtype must be inexact")
    if out is not None and out.dtype.kind not in "fc":
        raise TypeError("If a is inexact, then out must be inexact")
    return np.asarray(~np.isnan(a) if is_everywhere(where) else ~np.isnan(a) & as_mask(where, a))


@implements_by_dtype(np.nanmean)
def nanmean(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return mean(a, axis, dtype, out, keepdims, where=_numbers(strong(a), dtype, out, where))


@implements_by_dtype(np.nanvar)
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    a = strong(a)
    if a.dtype.kind not in "fc":
        return var(a, axis, dtype, out, ddof, keepdims, where=where, mean=mean, correction=correction)
    numbers = _numbers(a, dtype, out, where)
    if mean is not None:  # Unlike `var`, this keeps the deviations in the array's dtype.
        deviations = (a - mean).astype(a.dtype)
        if deviations.shape != a.shape:
            raise ValueError("`mean` does not broadcast to the array's shape")
        a, mean = deviations, 0
    variance = var(a, axis, dtype, out, ddof, keepdims, where=numbers, mean=mean, correction=correction)
    # Too few items give NaN here, and infinity in `var`.
    enough = _count(a, axis, keepdims, numbers) > (ddof if correction is None else correction)
    return write_out(np.where(enough, variance, np.nan)[()], out)


@implements_by_dtype(np.nanstd)
def nanstd(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    return _root(nanvar(a, axis, dtype, out, ddof, keepdims, where=where, mean=mean, correction=correction), out)
