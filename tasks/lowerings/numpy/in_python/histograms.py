"""Histograms of several variables."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.primitives import each
from kernelyard.tasks.lowerings.numpy.registry import implements


def _even_edges(values: Any, count: Any, limits: Any) -> Any:
    if count < 1:
        raise ValueError("`bins` must be positive, when an integer")
    if limits is not None:
        return _spanning(limits[0], limits[1], count)
    return _spanning(values.min(), values.max(), count) if len(values) else _spanning(0, 1, count)


def _spanning(first: Any, last: Any, count: Any) -> Any:
    if not (first <= last and np.isfinite(first) and np.isfinite(last)):
        raise ValueError(f"the range [{first}, {last}] is not finite, or runs backwards")
    if not isinstance(count, (int, np.integer)):
        raise TypeError("`bins` must be an integer, when a scalar")
    margin = 0.5 if first == last else 0.0
    return np.linspace(first - margin, last + margin if margin else last * 1.0, index(count) + 1)


def _edges(values: Any, bins: Any, limits: Any) -> Any:
    if np.ndim(bins) == 0:
        return _even_edges(values, bins, limits)
    edges = np.asarray(bins)
    if edges.ndim != 1 or np.any(edges[:-1] > edges[1:]):
        raise ValueError("`bins` must be a vector that increases monotonically, when an array")
    return edges


def _all_edges(columns: Any, bins: Any, limits: Any, k: int) -> Any:
    if k == len(columns):
        return ()
    own = _edges(columns[k], bins[k], None if limits is None else limits[k])
    return (own, *_all_edges(columns, bins, limits, k + 1))


def _cells(columns: Any, edges: Any) -> Any:
    """The flat position of each point's cell, where each axis has a cell at both ends for what lies outside."""
    own = np.searchsorted(edges[-1], columns[-1], "right") - (columns[-1] == edges[-1][-1])
    return own + _cells(columns[:-1], edges[:-1]) * (len(edges[-1]) + 1) if len(edges) > 1 else own


def _padded_length(edges: Any) -> int:
    return len(edges) + 1


def _per_volume(counts: Any, edges: Any) -> Any:
    widths = np.diff(edges[0])[(...,) + (None,) * (len(edges) - 1)]
    return _per_volume(counts / widths, edges[1:]) if len(edges) > 1 else counts / widths


def _histogram(columns: Any, bins: Any, limits: Any, density: Any, weights: Any) -> Any:
    if columns[0].dtype.kind in "bc":
        unsupported("for booleans or complex numbers")
    if len(bins) != len(columns) or (limits is not None and len(limits) != len(columns)):
        raise ValueError("`bins` and `range` must have an entry for each variable")
    edges = _all_edges(columns, bins, limits, 0)
    shape = each(_padded_length, edges)
    totals = np.bincount(_cells(columns, edges), weights, int(np.prod(shape))).astype(np.float64)
    counts = totals.reshape(shape)[(slice(1, -1),) * len(shape)]
    return _per_volume(counts, edges) / counts.sum() if density else counts, edges


@implements(np.histogram2d)
def histogram2d(x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    both = np.stack((np.asarray(x), np.asarray(y)))
    if both.ndim != 2:
        raise ValueError("x and y must be vectors")
    if not isinstance(bins, (list, tuple)) and np.ndim(bins) == 0:
        counts, edges = _histogram((both[0], both[1]), (bins, bins), range, density, weights)
    elif len(bins) == 1 or len(bins) == 2:
        counts, edges = _histogram((both[0], both[1]), bins, range, density, weights)
    else:
        counts, edges = _histogram((both[0], both[1]), (np.asarray(bins),) * 2, range, density, weights)
    return counts, edges[0], edges[1]


def _column(k: int, table: Any) -> Any:
    return table[k]


def _count_up(n: int) -> Any:
    return tuple(range(n))


@implements(np.histogramdd)
def histogramdd(sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    """The number of variables is the result's rank, so some argument must show it at build time."""
    table = sample.T if isinstance(sample, np.ndarray) and sample.ndim == 2 else np.atleast_2d(sample)
    listed = isinstance(bins, (list, tuple)) or np.ndim(bins) > 0
    rank = (
        len(bins) if isinstance(bins, (list, tuple)) else len(range) if isinstance(range, (list, tuple)) else len(table)
    )
    if table.ndim != 2 or len(table) != rank:
        raise ValueError("`bins` and `range` must have an entry for each variable")
    columns = each(_column, _count_up(rank), table)
    counts, edges = _histogram(columns, bins if listed else (bins,) * rank, range, density, weights)
    return counts, [vector for vector in edges]  # noqa: C416


@implements(np.histogram_bin_edges)
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if weights is not None and np.shape(weights) != np.shape(a):
        raise ValueError("weights should have the same shape as a.")
    return np.histogram(a, bins, range)[1]
