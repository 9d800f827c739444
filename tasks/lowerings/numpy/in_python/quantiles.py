"""Quantiles, by each of NumPy's methods. The names are those of Hyndman and Fan's survey, or NumPy's older ones."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.in_python.arranging import check_take_into
from kernelyard.tasks.lowerings.numpy.in_python.ordering import count_numbers, sort_row
from kernelyard.tasks.lowerings.numpy.in_python.statistics import inexact
from kernelyard.tasks.lowerings.numpy.primitives import (
    require_cast,
    restore_axes,
    routine,
    rows_along,
    strong,
    usually,
    with_leading_axes_as,
    write_out,
)
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.limit_errors import BeyondTypes

QUANTILE_KEEPS_Q = versions.quantile_keeps_q()
NANS_PROMOTE = versions.nanquantile_of_nans_promotes()

#: The methods that pick an item.
PICKING = ("lower", "higher", "nearest", "inverted_cdf")
#: Those that put the kth of n items at the fraction `(k - a) / (n + 1 - a - b)`.
PLOTTING = ("hazen", "weibull", "median_unbiased", "normal_unbiased", "interpolated_inverted_cdf")


def _offset(method: str) -> float:
    if method == "hazen":
        return 0.5
    return 1 / 3 if method == "median_unbiased" else 3 / 8 if method == "normal_unbiased" else 0.0


def _place(n: int, q: Any, method: str) -> Any:
    """Where the quantile lies among sorted items. It may be between two, or beyond the ends."""
    if method in PLOTTING:
        a, b = _offset(method), 1.0 if method == "interpolated_inverted_cdf" else _offset(method)
        return n * q + (a + q * (1 - a - b)) - 1
    if method == "inverted_cdf":
        return np.ceil(n * q - 1)
    if method == "averaged_inverted_cdf":
        return np.floor(n * q - 1) + (0.5 if (n * q - 1) % 1 == 0 else 1.0)
    place = (n - 1) * q
    if method == "midpoint":
        return (np.floor(place) + np.ceil(place)) / 2
    if method == "linear":
        return place
    return np.floor(place) if method == "lower" else np.ceil(place) if method == "higher" else np.rint(place)


def _quantile(row: Any, q: Any, kind: Any, picks: bool, method: str, is_sorted: bool) -> Any:
    if len(row) == 0 or np.isnan(row[-1]):
        return kind(np.nan if np.dtype(kind).kind == "f" else 0)
    place = _place(len(row), q, method)
    below = min(max(int(place), 0), len(row) - 1)
    if not is_sorted:
        routine("select", below, len(row), row)
    if picks:
        return row[below]
    low, high = row[below], row[min(below + int(place >= 0), len(row) - 1)]
    part = kind(place - math.floor(place))
    return kind(low + (high - low) * part) if part < 0.5 else kind(high - (high - low) * (1 - part))


def _prepare(rows: Any, count: int) -> bool:
    """Put each row's NaNs last. Sort it, and say so, if that is quicker than selecting so many quantiles."""
    sorts = count > 6 or rows.shape[-1] <= 64
    for at in np.ndindex(rows.shape[:-1]):
        if sorts:
            sort_row(rows[at], False)
        elif rows.dtype.kind == "f":
            routine("nans_last", rows.shape[-1], rows[at])
    return sorts


def _with_kept_axes(made: Any, a: Any, axis: Any, keepdims: bool, fractions: Any) -> Any:
    if fractions.ndim == 0 or not keepdims:
        return restore_axes(made[()] if made.ndim == 0 else made, a, axis, keepdims)
    if axis is None:
        return made[(...,) + (None,) * a.ndim]
    axes = axis if isinstance(axis, (tuple, list)) else (axis,)
    return np.expand_dims(made, tuple(k % a.ndim + fractions.ndim for k in axes))


def _quantiles(a: Any, q: Any, axis: Any, out: Any, method: str, keepdims: bool, skip_nan: bool) -> Any:
    whole = strong(q).dtype.kind in "biu"
    known = method in PICKING or method in PLOTTING or method in ("linear", "midpoint", "averaged_inverted_cdf")
    if not known or a.dtype.kind in "bc" or (whole and method != "linear" and method not in PICKING):
        unsupported("with this `method` or dtype")
    picks = whole or method in PICKING
    if picks:
        kind = a.dtype.type
    elif type(q) is float:
        kind = np.dtype(inexact(a)).type
    else:
        kind = np.result_type(a.dtype, strong(q).dtype).type
    fractions = np.asarray(q, np.float64) if whole else np.asarray(q)
    if not np.all((fractions >= 0) & (fractions <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1]")
    if fractions.ndim > 2:
        raise ValueError("`q` has more than two axes")
    if skip_nan and fractions.ndim == 2 and isinstance(axis, (tuple, list)) and 1 < len(axis) < a.ndim:
        unsupported("for a matrix of quantiles over several axes, where NumPy mixes up the result's axes")
    if out is not None and not skip_nan:
        if picks:
            check_take_into(out, a)
        else:
            require_cast(kind, out.dtype, "same_kind")
    rows = rows_along(a, axis)
    outer, is_sorted = rows.shape[:-1], _prepare(rows, fractions.size)
    if not skip_nan:
        if rows.shape[-1] == 0:
            raise IndexError("the quantile of an empty array")
        made = np.empty(fractions.shape + outer, kind)
    else:
        if a.size == 0 and (fractions.ndim or np.dtype(kind) != np.dtype(inexact(a))):
            raise BeyondTypes("the type of the quantiles of an empty array differs from that of any other's")
        made = np.empty(outer + fractions.shape, kind)
        made = np.moveaxis(made, tuple(range(len(outer), made.ndim)), tuple(range(fractions.ndim)))
    for at in np.ndindex(made.shape):
        row = rows[at[fractions.ndim :]]
        row = row[: count_numbers(row)] if skip_nan else row
        made[at] = _quantile(row, fractions[at[: fractions.ndim]], kind, picks, method, is_sorted)
    if fractions.ndim > 1 and not picks and not (skip_nan and outer) and math.prod(outer) == 1:
        made = with_leading_axes_as(made, fractions)
    found = _with_kept_axes(made, a, axis, keepdims, fractions)
    widened = a.dtype.kind == "f" and np.dtype(kind) != a.dtype
    if skip_nan and widened and out is None and not (NANS_PROMOTE and fractions.ndim):
        # The first row gives NumPy's result its dtype, and NaNs alone give the array's own.
        return usually(not np.isnan(rows.flat[0]), lambda: found, lambda: found.astype(a.dtype))
    return write_out(found, out)


def _fraction(a: Any, q: Any) -> Any:
    return a.dtype.type(q) if not QUANTILE_KEEPS_Q and a.dtype.kind == "f" and isinstance(q, (int, float)) else q


def _hundredths(a: Any, q: Any) -> Any:
    hundred = a.dtype.type(100) if not QUANTILE_KEEPS_Q and a.dtype.kind == "f" else 100
    return (q if np.ndim(q) == 0 else np.asarray(q)) / hundred


@implements(np.quantile)
def quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    a = np.asarray(a)
    return _quantiles(a, _fraction(a, q), axis, out, method, keepdims, False)


@implements(np.percentile)
def percentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    a = np.asarray(a)
    return _quantiles(a, _hundredths(a, q), axis, out, method, keepdims, False)


@implements(np.nanquantile)
def nanquantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    a = np.asarray(a)
    return _quantiles(a, _fraction(a, q), axis, out, method, keepdims, True)


@implements(np.nanpercentile)
def nanpercentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    a = np.asarray(a)
    return _quantiles(a, _hundredths(a, q), axis, out, method, keepdims, True)
