"""Sorting, searching, and the statistics of order. The sorts themselves are NumPy's, so ties fall as they do there."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import trusted, unsupported
from kernelyard.tasks.analyze.terms import Array
from kernelyard.tasks.lowerings.numpy.delegated import unique_by_hashing, unique_hashes
from kernelyard.tasks.lowerings.numpy.in_python.statistics import inexact
from kernelyard.tasks.lowerings.numpy.primitives import (
    count_along,
    restore_axes,
    routine,
    rows_along,
    strong,
    under_numba,
    write_out,
)
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model import versions

UNIQUE_INVERSE_IS_A_VECTOR = versions.unique_inverse_is_a_vector()
UNIQUE_TAKES_SORTED = versions.unique_takes_sorted()
_KEYS_AT_ONCE = 128
#: In rows shorter than this, NumPy's `nanmedian` averages even one middle item with itself, which may overflow.
_SHORT_ROW = 600


def _is_stable(kind: Any, stable: Any) -> bool:
    if kind not in (None, "quicksort", "stable", "mergesort") or (kind is not None and stable is not None):
        unsupported("with this `kind`")
    return kind in ("stable", "mergesort") or bool(stable)


@trusted
def sorted_rows(a: Any, axis: Any, stable: bool = False) -> Any:
    rows = rows_along(a, axis)
    for at in np.ndindex(rows.shape[:-1]):
        sort_row(rows[at], stable)
    return rows


def sort_row(row: Any, stable: bool) -> None:
    """NumPy's stable sort of narrow integers is a radix sort, which is much the quicker for a long row."""
    routine("numpy_sort", stable or (row.itemsize <= 2 and len(row) > 64), len(row), row)


def count_numbers(row: Any) -> int:
    """How many items are not NaN, in a row whose NaNs come last."""
    n = len(row)
    while n > 0 and np.isnan(row[n - 1]):
        n -= 1
    return n


def _restored(rows: Any, axis: Any) -> Any:
    return rows if axis is None else np.ascontiguousarray(np.moveaxis(rows, -1, axis))


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    return _restored(sorted_rows(a, axis, kind != "heapsort" and _is_stable(kind, stable)), axis)


@implements((Array, "sort"))
def sort_in_place(a: Any, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    if axis is None:
        raise TypeError("'NoneType' object cannot be interpreted as an integer")
    a[...] = sort(a, axis, kind, stable=stable)


@implements(np.argsort, (Array, "argsort"))
@trusted
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    rows = rows_along(np.atleast_1d(a), axis)
    order = np.empty(rows.shape, np.intp)
    for at in np.ndindex(rows.shape[:-1]):
        routine("numpy_argsort", _is_stable(kind, stable), rows.shape[-1], rows[at], order[at])
    return _restored(order, axis)


def sorts_before(x: Any, y: Any) -> Any:
    """NaN comes last."""
    if x.dtype.kind == "c":
        x_rank, y_rank = 2 * np.isnan(x.real) + np.isnan(x.imag), 2 * np.isnan(y.real) + np.isnan(y.imag)
        by_parts = sorts_before(x.real, y.real) | (~sorts_before(y.real, x.real) & sorts_before(x.imag, y.imag))
        return (x_rank < y_rank) | ((x_rank == y_rank) & by_parts)
    return (x < y) | ((y != y) & (x == x))


def _is_passed(item: Any, key: Any, side: str) -> Any:
    item = item.astype(key.dtype)
    if side == "right" and key.dtype.kind == "f":  # The same in fewer steps, for which a search waits each time.
        return (item <= key) | (key != key)
    return sorts_before(item, key) if side == "left" else ~sorts_before(key, item)


def _insertion_point(a: Any, key: Any, side: str) -> Any:
    low, width = 0, len(a)
    while width > 0:  # With no branch on the comparison, which cannot be predicted.
        half = width >> 1
        low += (width - half) & -int(_is_passed(a[low + half], key, side))
        width = half
    return np.intp(low)


@trusted
def _bracket(a: Any, keys: Any, side: str) -> tuple[int, int]:
    """The least and the greatest place that the keys can have. Keys often come in order, and then those are near."""
    low, high = 0, len(a)
    if keys.dtype.kind != "c" and len(keys) >= 16 and np.sum(keys[:-1] <= keys[1:]) == len(keys) - 1:
        for end in range(2):  # One loop holds the code of both searches.
            low, high = high, int(_insertion_point(a, keys[end * (len(keys) - 1)], side))
    return low, high


@trusted
def insertion_points(a: Any, v: Any, side: str) -> Any:
    if v.ndim == 0:
        return _insertion_point(a, strong(v[()] if isinstance(v, np.ndarray) else v), side)
    keys, made = v.ravel(), np.empty(v.size, np.intp)
    # Each step of a search waits for the one before, so a block of keys take each step together.
    for first in range(0, len(keys), _KEYS_AT_ONCE):
        block, places = keys[first : first + _KEYS_AT_ONCE], made[first : first + _KEYS_AT_ONCE]
        low, high = _bracket(a, block, side)
        places[:], width = low, high - low
        while width > 0:
            half = width >> 1
            for k in range(len(block)):
                places[k] += (width - half) * np.intp(_is_passed(a[places[k] + half], block[k], side))
            width = half
    return made.reshape(v.shape)


@implements(np.searchsorted, (Array, "searchsorted"))
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    a, v = np.asarray(a), strong(v)
    if a.ndim != 1 or side not in ("left", "right"):
        raise ValueError("searchsorted needs a vector, and side 'left' or 'right'")
    if sorter is not None:
        if strong(sorter).dtype.kind == "b":
            raise TypeError("sorter must only contain integers")
        if len(sorter) != len(a) or np.any(np.less(sorter, 0)) or np.any(np.greater_equal(sorter, len(a))):
            raise ValueError("the sorter does not fit the array")
        a = a[sorter]
    return insertion_points(a, v.astype(np.result_type(a, v), copy=False), side)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = np.asarray(bins)
    if np.iscomplexobj(strong(x)) or np.iscomplexobj(bins):
        raise TypeError("x may not be complex")
    k = 1
    while k < len(bins) and bins[k] == bins[0]:
        k += 1
    rising = k >= len(bins) or bool(bins[0] < bins[k])
    if np.any(bins[1:] < bins[:-1]) if rising else np.any(bins[1:] > bins[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    ordered = bins if rising else bins[::-1]
    found = searchsorted(ordered, x, "left") if right else searchsorted(ordered, x, "right")
    return found if rising else len(bins) - found


@implements(np.isin)
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Any:
    if kind not in (None, "sort"):
        unsupported("with this `kind`")
    element, known = np.asarray(element), sort(test_elements, None)
    if len(known) == 0:
        return np.full(element.shape, bool(invert))
    if element.dtype.kind in "iu" and known.dtype.kind in "iu" and np.result_type(element, known).kind == "f":
        return np.asarray(_is_among_other_sign(element, known, kind) ^ bool(invert))
    if np.result_type(element, known).kind in "iu" and known.dtype.kind != "b":
        span = _span(known)
        if _is_dense(element, known):
            table = np.full(int(span) + 2, bool(invert))
            table[known.astype(np.uint64) - np.uint64(known[0])] = not invert
            return np.asarray(table[np.minimum(element.astype(np.uint64) - np.uint64(known[0]), span + 1)])
    return np.asarray(_is_among(element, known) ^ bool(invert))


def _span(known: Any) -> Any:
    return np.uint64(known[-1]) - np.uint64(known[0])


def _is_dense(element: Any, known: Any) -> Any:
    """NumPy's test of whether a table of the known items costs no more than the operands do."""
    return _span(known) <= 6 * (element.size + len(known))


def _is_among(element: Any, known: Any) -> Any:
    return known[np.minimum(searchsorted(known, element), len(known) - 1)] == element


def _is_among_other_sign(element: Any, known: Any, kind: Any) -> Any:
    """For `uint64` beside a signed type. NumPy is exact with few or dense items, and otherwise sorts them as floats."""
    are_few = len(known) < 10 * element.size**0.145  # NumPy's threshold.
    if not under_numba() and (are_few or (kind is None and _is_dense(element, known))):
        return isin(element.astype(np.uint64), known[known >= 0].astype(np.uint64)) & (element >= 0)
    return _is_among(element.astype(np.float64), known.astype(np.float64))


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
    sorted: Any = None,
) -> Any:
    if sorted is not None and not UNIQUE_TAKES_SORTED:
        raise TypeError("unique() got an unexpected keyword argument 'sorted'")
    ar = np.asarray(ar)
    items = ar.reshape(-1) if axis is None else np.moveaxis(ar, axis, 0)
    plain = items.ndim == 1 and not (return_index or return_inverse or return_counts)
    if sorted is not None and plain and not under_numba() and unique_hashes(items) and not sorted:
        return unique_by_hashing(items, None if axis is None else 0, bool(equal_nan))
    if items.ndim > 1:
        table = items.reshape(len(items), math.prod(items.shape[1:]))
        order = np.arange(len(items))
        for column in table.T[::-1]:
            order = order[argsort(column[order], stable=True)]
        ordered, table = items[order], table[order]
        differs = np.any(table[1:] != table[:-1], 1)
    else:
        if return_index or return_inverse:
            order = argsort(items, stable=bool(return_index))  # As NumPy's, which decides between equal items.
            ordered = items[order]
        else:
            ordered = sort(items)
        differs = (ordered[1:] != ordered[:-1]) & ~(np.isnan(ordered[:-1]) & bool(equal_nan))
    starts = np.ones(len(items), np.bool_)
    starts[1:] = differs

    values = ordered[starts] if axis is None else np.moveaxis(ordered[starts], 0, axis)
    extras: Any = (order[starts],) if return_index else ()
    if return_inverse:
        inverse = np.empty(len(items), np.intp)
        inverse[order] = np.cumsum(starts) - 1
        if axis is None:
            extras += (inverse.reshape(ar.shape),)
        elif UNIQUE_INVERSE_IS_A_VECTOR:
            extras += (inverse,)
        else:
            extras += (np.moveaxis(inverse.reshape((len(items),) + (1,) * (ar.ndim - 1)), 0, axis),)
    if return_counts:
        extras += (np.diff(np.flatnonzero(starts), append=len(items)),)
    return (values, *extras) if extras else values


@trusted
def _middle(row: Any, skip_nan: bool) -> Any:
    """The median of a row, whose items it moves."""
    kind = np.dtype(inexact(row)).type
    if row.dtype.kind == "c":
        sort_row(row, False)
    elif row.dtype.kind == "f":
        routine("nans_last", len(row), row)
    n = count_numbers(row) if skip_nan else len(row)
    if n == 0:
        return kind(np.nan)
    if np.isnan(row[n - 1]):
        return kind(row[n - 1])
    if row.dtype.kind != "c":
        routine("select", (n - 1) // 2, n, row)
    return kind(row[n // 2]) if n % 2 else (kind(row[n // 2 - 1]) + kind(row[n // 2])) / 2


@trusted
def _medians(a: Any, axis: Any, keepdims: bool, skip_nan: bool) -> Any:
    a = np.asarray(a)
    rows = rows_along(a, axis)
    made = np.empty(rows.shape[:-1], inexact(a))
    for at in np.ndindex(made.shape):
        made[at] = _middle(rows[at], skip_nan)
    if skip_nan and made.ndim and a.dtype.kind == "f" and rows.shape[-1] < _SHORT_ROW:
        made[...] = (made + made) / 2
    return restore_axes(made[()], a, axis, keepdims)


@implements(np.median)
def median(a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False) -> Any:
    found = _medians(a, axis, keepdims, False)
    if out is not None and out.dtype.kind in "iu":  # NumPy adds the middle two in `out`, where the sum may wrap.
        if np.any(np.isnan(a)):
            raise TypeError("cannot store a NaN in an `out` of integers")
        middle = 2 - count_along(np.asarray(a), axis) % 2
        return write_out((found * middle).astype(out.dtype) / middle, out)
    return write_out(found, out)


@implements(np.nanmedian)
def nanmedian(a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False) -> Any:
    return write_out(_medians(a, axis, keepdims, True), out)
