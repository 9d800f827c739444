"""New arrays that have more items than another, or fewer."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.primitives import as_indices, at_axis, resized
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.limit_errors import IndexNotCompiled, NotCompiled

INSERT_TAKES_MASKS = versions.insert_takes_masks()
TRIM_ZEROS_TAKES_ANY_RANK = versions.trim_zeros_takes_any_rank()


def _on(axis: int, which: Any) -> Any:
    """A subscript of one axis."""
    return (slice(None),) * axis + (which,)


def _with_length(a: Any, axis: int, length: Any) -> Any:
    return np.empty_like(a, order="A", shape=resized(a, axis, length))


def _as_positions(obj: Any) -> Any:
    return np.zeros(0, np.intp) if isinstance(obj, tuple) and len(obj) == 0 else np.asarray(as_indices(obj))


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    return _delete(np.reshape(arr, -1), 0, obj) if axis is None else at_axis(_delete, np.asarray(arr), axis, obj)


def _delete(a: Any, axis: int, obj: Any) -> Any:
    n = a.shape[axis]
    if isinstance(obj, slice):
        kept = a[_on(axis, _all_but(n, obj))]
        if a.ndim == 1:
            return kept
        made = _with_length(a, axis, kept.shape[axis])
        made[...] = kept
        return made
    if isinstance(obj, (int, np.integer)) and not isinstance(obj, bool):
        return _delete_one(a, axis, index(obj))
    positions = _as_positions(obj)
    if positions.dtype.kind == "b":
        if positions.shape != (n,):
            raise ValueError(f"a mask must be a vector as long as the axis, {n}")
        return a[_on(axis, ~positions)]
    if positions.dtype.kind not in "iu":
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    if a.ndim > 1 and positions.size == 1:  # The result is the same, but for its memory order.
        return _delete_one(a, axis, positions.item())
    return a[_on(axis, _all_but(n, positions))]


def _all_but(n: int, which: Any) -> Any:
    mask = np.ones(n, np.bool_)
    mask[which] = False
    return mask


def _delete_one(a: Any, axis: int, position: int) -> Any:
    n = a.shape[axis]
    if not -n <= position < n:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {n}")
    made, cut = _with_length(a, axis, n - 1), position % n
    made[_on(axis, slice(cut))] = a[_on(axis, slice(cut))]
    made[_on(axis, slice(cut, None))] = a[_on(axis, slice(cut + 1, None))]
    return made


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    if axis is None:
        return _insert(np.reshape(arr, -1), 0, obj, values)
    return at_axis(_insert, np.asarray(arr), axis, obj, values)


def _insert(a: Any, axis: int, obj: Any, values: Any) -> Any:
    positions = np.arange(a.shape[axis])[obj] if isinstance(obj, slice) else _as_positions(obj)
    if positions.dtype.kind == "b":
        if not INSERT_TAKES_MASKS or not isinstance(obj, np.ndarray):
            unsupported("with these booleans for `obj`")
        if positions.ndim != 1:
            raise ValueError("a mask must be a vector")
        positions = np.flatnonzero(positions)
    if positions.dtype.kind not in "iu":
        unsupported("at positions that are not integers")
    if positions.ndim > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    if positions.ndim == 0:  # The first axis of the values then counts the new items.
        return _insert_run(a, axis, positions.item(), np.moveaxis(_as_block(values, a), 0, axis))
    if len(positions) == 1:
        return _insert_run(a, axis, positions.item(), _as_block(values, a))
    if positions.dtype.kind == "u" or a.shape[axis] + len(positions) > np.iinfo(positions.dtype).max:
        raise NotCompiled("several positions must be of a signed dtype that can count the items of the result")
    return _insert_each(a, axis, positions.astype(np.intp), values)


def _as_block(values: Any, a: Any) -> Any:
    return np.array(values, a.dtype, copy=None, ndmin=a.ndim)


def _insert_run(a: Any, axis: int, position: int, block: Any) -> Any:
    n, count = a.shape[axis], block.shape[axis]
    if not -n <= position <= n:
        raise IndexError(f"index {position} is out of bounds for axis {axis} with size {n}")
    made, cut = _with_length(a, axis, n + count), position + n if position < 0 else position
    made[_on(axis, slice(cut))] = a[_on(axis, slice(cut))]
    made[_on(axis, slice(cut, cut + count))] = block
    made[_on(axis, slice(cut + count, None))] = a[_on(axis, slice(cut, None))]
    return made


def _insert_each(a: Any, axis: int, positions: Any, values: Any) -> Any:
    n = a.shape[axis]
    if np.any(positions > n):
        raise IndexError(f"an index is out of bounds for axis {axis} with size {n}")
    if np.any(positions < -n):  # NumPy may wrap it into range.
        raise IndexNotCompiled(f"an index is out of bounds for axis {axis} with size {n}")
    places = np.where(positions < 0, positions + n, positions)
    for earlier, k in enumerate(np.argsort(places, stable=True)):
        places[k] += earlier
    made = _with_length(a, axis, n + len(places))
    made[_on(axis, places)] = values
    made[_on(axis, _all_but(n + len(places), places))] = a
    return made


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    items = np.reshape(a, -1)
    made = np.zeros(new_shape, items.dtype)
    flat = made.reshape(-1)
    if len(items):
        for start in range(0, len(flat), len(items)):
            flat[start : start + len(items)] = items[: len(flat) - start]
    return made


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    front, back = trim in ("f", "F"), trim in ("b", "B")
    if trim in ("fb", "bf", "FB", "BF", "Fb", "fB", "Bf", "bF"):
        front = back = True
    a = np.asarray(filt)
    if not (front or back) or a.ndim == 0 or not (TRIM_ZEROS_TAKES_ANY_RANK or (a.ndim == 1 and axis is None)):
        unsupported("with this `trim`, or for this number of axes")
    if axis is not None and not -a.ndim <= axis < a.ndim:
        raise np.exceptions.AxisError(axis, a.ndim)
    if a.ndim == 1:
        return filt[_nonzero_span(a, front, back)]
    return filt[_nonzero_box(a != 0, 0, front, back, axis)]


def _nonzero_span(items: Any, front: bool, back: bool) -> Any:
    first, end = 0, len(items)
    while front and first < end and items[first] == 0:
        first += 1
    while back and first < end and items[end - 1] == 0:
        end -= 1
    return slice(first, end)


def _nonzero_box(mask: Any, k: int, front: bool, back: bool, axis: Any) -> Any:
    if k == mask.ndim:
        return ()
    trimmed = axis is None or axis % mask.ndim == k
    used = np.any(np.moveaxis(mask, k, 0), tuple(range(1, mask.ndim)))
    return (_nonzero_span(used, front and trimmed, back and trimmed), *_nonzero_box(mask, k + 1, front, back, axis))


@implements(np.diagflat)
def diagflat(v: Any, k: int = 0) -> Any:
    return np.diag(np.reshape(v, -1), k)
