"""Partial sorts, and sorts by several keys. The partitions are NumPy's, so each side is in the same order."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.in_python import trusted, unsupported
from kernelyard.tasks.analyze.terms import NOTHING, Array, Term
from kernelyard.tasks.dialects.array import ADVANCE
from kernelyard.tasks.dialects.partition import ARGPARTITION, PARTITION
from kernelyard.tasks.lowerings.numpy.primitives import as_copy_orders, each, require_writable, rows_along
from kernelyard.tasks.lowerings.numpy.registry import implements, primitive


@primitive
def partition_rows(count: Term, kth: Array, rows: Array, *out: Array) -> Term:
    """Partition so many contiguous rows or, with `out`, write there the indices that would."""
    buffers = [ADVANCE(x.buffer, x.offset, detail=x.dtype) for x in (kth, rows, *out)]
    op = ARGPARTITION if out else PARTITION
    op(arguments.index(count), rows.shape[-1], kth.shape[0], *buffers, detail=rows.dtype)
    return NOTHING


def _positions(kth: Any, rows: Any, kind: str) -> Any:
    kth = np.asarray(kth)
    if kind != "introselect" or kth.dtype.kind == "b":
        unsupported("with this `kind`, or with booleans for `kth`")
    if kth.ndim > 1:
        raise ValueError("kth array must have dimension <= 1")
    if kth.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    positions, n = kth.reshape(-1).astype(np.intp), rows.shape[-1]
    if rows.size and np.any((positions < -n) | (positions >= n)):
        raise ValueError(f"kth is out of bounds ({n})")
    return positions


def _partitioned(a: Any, kth: Any, axis: Any, kind: str) -> Any:
    rows = rows_along(a, axis)
    partition_rows(math.prod(rows.shape[:-1]), _positions(kth, rows, kind), rows)
    return rows if axis is None else np.moveaxis(rows, -1, axis)


@implements(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: str = "introselect") -> Any:
    a = np.asarray(a)
    made = _partitioned(a, kth, axis, kind)
    return made if made.ndim < 2 else as_copy_orders(made, a)


@implements((Array, "partition"))
def partition_in_place(a: Any, kth: Any, axis: int = -1, kind: str = "introselect") -> None:
    if axis is None:
        raise TypeError("'NoneType' object cannot be interpreted as an integer")
    require_writable(a)
    a[...] = _partitioned(a, kth, axis, kind)


@implements(np.argpartition, (Array, "argpartition"))
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: str = "introselect") -> Any:
    rows = rows_along(np.atleast_1d(a), axis)
    order = np.empty(rows.shape, np.intp)
    partition_rows(math.prod(rows.shape[:-1]), _positions(kth, rows, kind), rows, order)
    return order if order.ndim < 2 else np.moveaxis(order, -1, axis).copy()


@trusted
def _refine(key: Any, order: Any, axis: int) -> bool:
    """Sort the rows of `order` by one more key. The sort is stable, so the earlier keys break its ties."""
    along = np.moveaxis(key, axis, -1)
    if along.shape != order.shape:
        raise ValueError("all keys need to be the same shape")
    for at in np.ndindex(order.shape[:-1]):
        order[at][:] = order[at][np.argsort(along[at][order[at]], stable=True)]
    return True


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Any:
    if len(keys) == 0:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    first = np.asarray(keys[0])
    if first.ndim == 0:
        unsupported("for keys that are single numbers")
    order: Any = np.empty(np.moveaxis(first, axis, -1).shape, np.intp)
    order[...] = np.arange(order.shape[-1])
    each(_refine, keys, order, axis)
    return order if order.ndim < 2 else np.moveaxis(order, -1, axis).copy()


@implements(np.sort_complex)
def sort_complex(a: Any) -> Any:
    ordered = np.sort(a)
    if ordered.dtype.kind == "c":
        return ordered
    return ordered.astype(np.complex64 if ordered.dtype.kind in "iu" and ordered.itemsize <= 2 else np.complex128)
