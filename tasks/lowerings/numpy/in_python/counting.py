"""Counting into bins."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import trusted, unsupported
from kernelyard.tasks.lowerings.numpy.primitives import as_indices, under_numba, usually
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model import versions

BINCOUNT_TAKES_UINT64 = versions.bincount_takes_uint64()

#: How many items NumPy's `histogram` takes at a time.
_HISTOGRAM_BLOCK = 65536


@implements(np.bincount)
@trusted
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    x = np.asarray(as_indices(x))
    if x.dtype.kind not in "biu" or (x.dtype == np.uint64 and not BINCOUNT_TAKES_UINT64):
        raise TypeError("Cannot cast array data to int64 according to the rule 'safe'")
    if x.ndim != 1:
        raise ValueError("bincount needs a vector")
    greatest = x.astype(np.uint64).max(initial=0).astype(np.intp)  # This is negative if any item is.
    if minlength < 0 or greatest < 0:
        raise ValueError("'list' and 'minlength' must not be negative")
    size = max(min(int(greatest), 2**62) + 1 if len(x) else 0, index(minlength))
    if weights is None:
        counts = np.zeros(size, np.intp)
        for item in x:
            counts[np.intp(item)] += 1
        return counts
    # With nothing to count, NumPy does not look at the weights.
    weighs = under_numba() or len(x) > 0
    return usually(weighs, lambda: _weighted_counts(x, weights, size), lambda: np.zeros(size, np.intp))


@trusted
def _weighted_counts(x: Any, weights: Any, size: int) -> Any:
    """Every item of `x` must be in `range(size)`."""
    weights = np.asarray(weights).astype(np.float64, casting="safe", copy=False)
    if weights.shape != x.shape:
        raise ValueError(f"The weights and list don't have the same length: {weights.shape} and {x.shape}")
    totals = np.zeros(size)
    for k, item in enumerate(x):
        totals[np.intp(item)] += weights[k]
    return totals


def _even_edges(a: Any, count: int, limits: Any) -> Any:
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if limits is not None:
        first, last = limits
    else:
        first, last = (a.min(), a.max()) if a.size else (0, 1)
    if first > last:
        raise ValueError("max must be larger than min in range parameter.")
    if not (np.isfinite(first) and np.isfinite(last)):
        raise ValueError(f"the range [{first}, {last}] is not finite")
    margin = 0.5 if first == last else 0.0
    dtype = np.result_type(np.result_type(first, last, a), 1.0)
    edges = np.linspace(first - margin, last + margin if margin else last * 1.0, count + 1, dtype=dtype)
    if np.any(edges[:-1] >= edges[1:]):
        raise ValueError(f"Too many bins for data range. Cannot create {count} finite-sized bins.")
    return edges


def _total_dtype(weights: Any) -> Any:
    if weights is None:
        return np.intp
    if weights.dtype.kind in "fc":
        return np.result_type(weights.dtype, np.float64)
    return np.uint64 if weights.dtype.kind == "u" else np.int64


@trusted
def _tally(values: Any, weights: Any, edges: Any, even: bool) -> Any:
    count = len(edges) - 1
    totals = np.zeros(count, _total_dtype(weights))
    first, last = edges[0], edges[count]
    scale = count / (np.float64(last) - np.float64(first))
    for k, value in enumerate(values):
        if count > 0 and first <= value <= last:
            # A guess, which rounding may put one out.
            place: Any = max(min(np.intp((np.float64(value) - first) * scale), count - 1), 0) if even else 0
            if not (even and edges[place] <= value < edges[place + 1]):
                place = min(np.searchsorted(edges, value, "right"), count) - 1
            totals[place] += 1 if weights is None else weights[k]
    if not even and weights is not None and weights.dtype.kind in "fc" and not np.all(np.isfinite(weights)):
        # NumPy subtracts running totals, so such a weight spoils every bin after its own.
        below = np.sum(np.where(values < first, weights, 0))
        totals[:] = np.diff(np.cumsum(np.append(below, totals)))
    return totals if weights is None else totals.astype(weights.dtype)


def _tally_in_blocks(values: Any, weights: Any, edges: Any) -> Any:
    """For even bins, NumPy sums each block as floats and adds the blocks as integers. That shows in 64-bit weights."""
    totals = np.zeros(len(edges) - 1, weights.dtype)
    for first in range(0, len(values), _HISTOGRAM_BLOCK):
        block = slice(first, first + _HISTOGRAM_BLOCK)
        totals += _tally(values[block], weights[block].astype(np.float64), edges, True).astype(weights.dtype)
    return totals


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    a = np.asarray(a)
    if isinstance(bins, str) or a.dtype.kind == "c":
        unsupported("for complex numbers, or with a named rule for the bins")
    a = a.astype(np.uint8) if a.dtype.kind == "b" else a
    if weights is not None:
        if np.shape(weights) != a.shape:
            raise ValueError(f"weights should have the same shape as a: {np.shape(weights)} and {a.shape}")
        weights = np.reshape(weights, -1)
    if np.ndim(bins) == 0:
        edges = _even_edges(a, index(bins), range)
    else:
        edges = np.asarray(bins)
        if edges.ndim != 1 or len(edges) == 0 or np.any(edges[:-1] > edges[1:]):
            raise ValueError("`bins` must be a vector that increases monotonically, when an array")
        if np.any(np.isnan(edges)):
            raise ValueError("`bins` must not hold a NaN")
        if weights is not None and weights.dtype.kind == "b":
            raise TypeError("boolean weights cannot be summed into bins that are given by their edges")
        if a.dtype.kind in "iu" and edges.dtype.kind in "iu" and np.result_type(a, edges).kind == "f":
            a = a.astype(np.float64)  # NumPy compares `uint64` with a signed type as floats here.
    if np.ndim(bins) == 0 and weights is not None and weights.dtype.kind in "iu" and weights.itemsize == 8:
        totals = _tally_in_blocks(a.reshape(-1), weights, edges)
    else:
        totals = _tally(a.reshape(-1), weights, edges, np.ndim(bins) == 0)
    return (totals / np.diff(edges).astype(np.float64) / totals.sum() if density else totals), edges
