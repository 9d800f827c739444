"""Storing and picking items by flat positions, by masks and by choices."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import trusted, unsupported
from kernelyard.tasks.analyze.terms import Array
from kernelyard.tasks.lowerings.numpy.in_python.arranging import along_axis, by_mode, filler, promoted, weak_or_array
from kernelyard.tasks.lowerings.numpy.primitives import (
    as_indices,
    at_axis,
    detached,
    each,
    require_writable,
    strong,
    write_out,
)
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model.limit_errors import BeyondTypes


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    put_method(a, ind, v, mode)


@implements((Array, "put"))
def put_method(a: Any, indices: Any, values: Any, mode: str = "raise") -> None:
    require_writable(a)
    given = np.asarray(indices).astype(np.intp, casting="safe") if isinstance(indices, np.ndarray) else indices
    places, n = np.array(given, np.intp).reshape(-1), a.size
    if len(places) and n == 0:
        raise IndexError("cannot replace elements of an empty array")
    items = detached(np.asarray(values, a.dtype).reshape(-1), a)
    if mode != "raise":
        places = by_mode(places, n, mode)
    # NumPy works on a copy of an array that is not contiguous, and so stores nothing if it fails.
    elif len(items) and np.any((places < -n) | (places >= n)) and not a.flags.c_contiguous:
        raise IndexError(f"an index is out of bounds for axis 0 with size {n}")
    _put(a, places, items)


@trusted
def _put(a: Any, places: Any, items: Any) -> None:
    n = a.size
    for k in range(len(places) if len(items) else 0):
        if not -n <= places[k] < n:
            raise IndexError(f"index {places[k]} is out of bounds for axis 0 with size {n}")
        a.flat[places[k]] = items[k if k < len(items) else k % len(items)]


def flat_positions(a: Any, index: Any) -> Any:
    """What an array chooses, as a subscript of `a.flat`."""
    chosen = np.asarray(as_indices(index))
    if chosen.dtype.kind not in "biu" or (chosen.dtype.kind == "b" and not isinstance(index, np.ndarray)):
        unsupported("with this subscript")
    if chosen.dtype.kind != "b":
        return chosen.astype(np.intp)
    if chosen.shape != (a.size,):
        raise IndexError("a mask must be a vector with an item for each of the array's")
    return np.flatnonzero(chosen)


def store_flat(a: Any, positions: Any, values: Any) -> None:
    """`a.flat[positions] = values`, which repeats the values and does not broadcast them."""
    require_writable(a)
    items = np.asarray(values, a.dtype)
    for k, position in enumerate(positions.reshape(-1)[: positions.size if items.size else 0]):
        a.flat[position] = items.flat[k % items.size]


def _flat_mask(a: Any, mask: Any) -> Any:
    require_writable(a)
    flat = np.ravel(np.asarray(mask, np.bool_))
    if len(flat) != a.size:
        raise ValueError(f"mask and data must be the same size: {len(flat)} and {a.size}")
    return flat


def _flat_values(a: Any, values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return np.ravel(values.astype(a.dtype, casting="safe", copy=False))
    return np.array(values, a.dtype).reshape(-1)


@implements(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    _put_where(a, detached(_flat_mask(a, mask), a), detached(_flat_values(a, values), a))


@trusted
def _put_where(a: Any, chosen: Any, items: Any) -> None:
    turn = 0
    for k in range(len(chosen) if len(items) else 0):
        if chosen[k]:
            a.flat[k] = items[turn]
        turn = turn + 1 if turn + 1 < len(items) else 0


@implements(np.place)
def place(arr: Any, mask: Any, vals: Any) -> None:
    _place(arr, _flat_mask(arr, mask), _flat_values(arr, vals))


@trusted
def _place(arr: Any, chosen: Any, items: Any) -> None:
    if len(items) == 0 and np.any(chosen):
        raise ValueError("Cannot insert from an empty array!")
    target, turn = np.ravel(arr), 0  # If that is a view, NumPy too may read a value that it has just stored.
    for k in range(len(chosen)):
        if chosen[k]:
            target[k] = items[turn]
            turn = turn + 1 if turn + 1 < len(items) else 0
    if not arr.flags.c_contiguous:
        arr[...] = target.reshape(arr.shape)


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    if axis is not None:
        at_axis(_put_along, arr, axis, indices, values)
    elif arr.flags.c_contiguous:
        _put_along(arr.reshape(-1), 0, indices, values)
    else:
        raise BeyondTypes("with axis=None, the array must be contiguous")


def _put_along(a: Any, axis: int, indices: Any, values: Any) -> None:
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if a.ndim != indices.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    a[along_axis(a, axis, indices)] = values


@implements(np.compress)
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    return np.take(a, np.flatnonzero(condition), axis, out)


@implements((Array, "compress"))
def compress_method(a: Any, condition: Any, axis: Any = None, out: Any = None) -> Any:
    return compress(condition, a, axis, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> Any:
    return np.take(arr, np.flatnonzero(condition))


@implements(np.choose, (Array, "choose"))
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    if len(choices) == 0:
        raise ValueError("0-length sequence.")
    given = np.asarray(a).astype(np.intp, casting="safe")
    options = choices if isinstance(choices, np.ndarray) else each(weak_or_array, choices)
    if isinstance(options, tuple):
        made = np.empty(np.broadcast_shapes(given.shape, *each(np.shape, options)), np.result_type(*options))
        picks = _picks(given, made.shape, len(options), mode)
        for k, option in enumerate(options):
            made[...] = np.where(picks == k, promoted(option, made.dtype), made)
    else:
        table = np.asarray(options)
        made = np.empty(np.broadcast_shapes(given.shape, table.shape[1:]), table.dtype)
        picks = _picks(given, made.shape, len(table), mode)
        rows = np.broadcast_to(np.moveaxis(table, 0, -1), (*made.shape, len(table)))
        for at in np.ndindex(made.shape):
            made[at] = rows[at][picks[at]]
    if out is None:
        return made[()] if made.ndim == 0 else made
    if out.shape != made.shape:
        raise TypeError("choose: invalid shape for output array.")
    return write_out(made, out)


def _picks(given: Any, shape: Any, count: int, mode: str) -> Any:
    picks = np.broadcast_to(by_mode(given, count, mode), shape)
    if mode == "raise" and np.any((picks < 0) | (picks >= count)):
        raise ValueError("invalid entry in choice array")
    return picks


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    lengths = np.broadcast_shapes(dims)
    if order not in ("C", "F"):
        unsupported("with this `order`")
    if len(multi_index) != len(lengths) or (not isinstance(mode, str) and len(mode) != len(lengths)):
        raise ValueError(f"the indices and the modes must be sequences of length {len(lengths)}")
    flat, valid = _raveled(multi_index, lengths, mode, tuple(range(len(lengths)))[:: 1 if order == "F" else -1], 1)
    if flat.size and not valid:
        raise ValueError("invalid entry in coordinates array")
    return flat


def _raveled(coordinates: Any, lengths: Any, mode: Any, axes: Any, step: int) -> Any:
    """The flat positions, and whether all the coordinates are in range. `axes` starts with the fastest."""
    k = axes[0]
    own, n = mode if isinstance(mode, str) else mode[k], lengths[k]
    given = strong(as_indices(coordinates[k])).astype(np.intp, casting="same_kind")
    valid = n > 0 and not (own == "raise" and np.any((given < 0) | (given >= n)))
    if n > (2**63 - 1) // max(step, 1):
        raise ValueError("invalid dims: array size defined by dims is larger than the maximum possible size.")
    offsets = by_mode(given, n, own) * step
    if len(axes) == 1:
        return offsets, valid
    slower, slower_valid = _raveled(coordinates, lengths, mode, axes[1:], step * n)
    return offsets + slower, valid and slower_valid


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("list of cases must be same length as list of conditions, and not empty")
    choices = each(weak_or_array, tuple(choicelist))
    dtype = np.result_type(*choices, weak_or_array(default))
    return _first_chosen(tuple(condlist), choices, filler(default, dtype).astype(dtype, copy=False))


def _first_chosen(conditions: Any, choices: Any, default: Any) -> Any:
    if not conditions:
        return default
    if strong(conditions[0]).dtype.kind != "b":
        raise TypeError("invalid entry in condlist: should be boolean ndarray")
    # NumPy has made a Python int an int64 by now, so that raises TypeError beside an unsigned choice.
    choice = strong(choices[0]).astype(default.dtype, casting="same_kind", copy=False)
    return np.where(conditions[0], choice, _first_chosen(conditions[1:], choices[1:], default))
