"""New arrays with the elements of others: joined, repeated, rolled, padded or picked."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.analyze.terms import Array
from kernelyard.tasks.lowerings.numpy.primitives import (
    as_indices,
    at_axis,
    count_along,
    each,
    empty_for,
    in_one_dtype,
    interleaved,
    require_cast,
    resized,
    strong,
    write_out,
)
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.lowerings.python.in_python import reserve
from kernelyard.tasks.model import versions

JOINING_CHECKS_PYTHON_INTS = versions.joining_checks_python_ints()
TAKE_WRITES_ANY_OUT = versions.take_writes_any_out()

#: The modes in which `np.pad` reduces each axis.
STATISTICS = ("maximum", "minimum", "mean", "median")


@implements(np.atleast_1d)
def atleast_1d(a: Any, /, *more: Any) -> Any:
    if more:
        return each(atleast_1d, (a, *more))
    return np.array(a, copy=None, ndmin=1)


@implements(np.atleast_2d)
def atleast_2d(a: Any, /, *more: Any) -> Any:
    if more:
        return each(atleast_2d, (a, *more))
    return np.array(a, copy=None, ndmin=2)


@implements(np.atleast_3d)
def atleast_3d(a: Any, /, *more: Any) -> Any:
    if more:
        return each(atleast_3d, (a, *more))
    a = atleast_2d(a)
    return a[:, :, None] if a.ndim == 2 else a


@implements(np.flipud)
def flipud(m: Any) -> Any:
    return np.flip(m, 0)


@implements(np.fliplr)
def fliplr(m: Any) -> Any:
    return np.flip(m, 1)


# Joining


@implements(np.concatenate, np.concat)
def concatenate(
    arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    if axis is None:
        flat = each(_flattened, arrays)
        if dtype is None and out is None and isinstance(flat, tuple) and any(each(_is_weak, arrays)):
            flat = each(_flattened, each(promoted, arrays, np.result_type(*each(weak_or_array, arrays))))
        return concatenate(flat, 0, out, dtype=dtype, casting=casting)
    parts, dtype = each(np.asarray, arrays), dtype if out is None else out.dtype
    if dtype is not None:
        each(_require_castable, parts, dtype, casting)
    return in_one_dtype(_joined, parts, dtype, axis, out)


def _is_weak(x: Any) -> bool:
    return isinstance(x, (int, float, complex))


def weak_or_array(x: Any) -> Any:
    """A Python number stays one, so that it is weak in a promotion."""
    return x if _is_weak(x) else np.asarray(x)


def promoted(x: Any, dtype: Any) -> Any:
    return np.asarray(x, dtype) if JOINING_CHECKS_PYTHON_INTS else np.asarray(x).astype(dtype, copy=False)


def filler(x: Any, dtype: Any) -> Any:
    """As NumPy stores it, by way of an array: a Python int may wrap, and for a float dtype it may have any size."""
    return dtype.type(x) if type(x) is int and dtype.kind in "fc" else strong(x)


def _joined(parts: Any, dtype: Any, axis: Any, out: Any) -> Any:
    first = parts[0]
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    common = np.result_type(*parts) if isinstance(parts, tuple) else first.dtype
    shape = resized(first, axis, _length_of_all(parts, first, axis))
    # As in NumPy, a part that overlaps `out` is read after the earlier parts were stored.
    made = empty_for(parts, shape, common if dtype is None else dtype) if out is None else out
    if out is not None and (out.ndim != first.ndim or out.shape != shape):
        raise ValueError(f"a result of shape {shape} does not match `out`, of shape {made.shape}")
    _lay_out(parts, np.swapaxes(made, axis, 0), axis)
    return made


def _require_castable(part: Any, dtype: Any, casting: Any) -> bool:
    if not np.can_cast(part.dtype, dtype, casting):
        raise TypeError(f"Cannot cast array data according to the rule '{casting}'")
    return True


def _flattened(a: Any) -> Any:
    return np.reshape(a, -1)


def _length_of_all(parts: Any, first: Any, axis: int) -> Any:
    if isinstance(parts, tuple):
        return _length_of(parts[0], first, axis) + _length_of_all(parts[1:], first, axis) if parts else 0
    return sum(_length_of(part, first, axis) for part in parts)


def _length_of(part: Any, first: Any, axis: int) -> int:
    if part.ndim != first.ndim or resized(part, axis, 0) != resized(first, axis, 0):
        raise ValueError(f"arrays of shapes {first.shape} and {part.shape} cannot be joined along axis {axis}")
    return int(count_along(part, axis))


def _lay_out(parts: Any, rest: Any, axis: int) -> None:
    """`rest` has the joined axis first."""
    if not isinstance(parts, tuple):
        for part in parts:
            rest = _lay(part, rest, axis)
    elif parts:
        _lay_out(parts[1:], _lay(parts[0], rest, axis), axis)


def _lay(part: Any, rest: Any, axis: int) -> Any:
    length = count_along(part, axis)
    np.swapaxes(rest[:length], axis, 0)[...] = part
    return rest[length:]


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    parts = each(np.asarray, arrays)
    for part in parts:
        if part.shape != parts[0].shape:
            raise ValueError("all input arrays must have the same shape")
    return concatenate(each(np.expand_dims, parts, axis), axis, out, dtype=dtype, casting=casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    return concatenate(each(atleast_2d, tup), 0, dtype=dtype, casting=casting)


@implements(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: str = "same_kind") -> Any:
    parts = each(atleast_1d, tup)
    if len(parts) == 0:
        raise ValueError("need at least one array to concatenate")
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Any) -> Any:
    return concatenate(each(atleast_3d, tup), 2)


def _as_column(a: Any) -> Any:
    return atleast_2d(a).T if np.ndim(a) < 2 else a


@implements(np.column_stack)
def column_stack(tup: Any) -> Any:
    return concatenate(each(_as_column, tup), 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((np.asarray(arr), np.asarray(values)), axis)


# Repeating


@implements(np.repeat, (Array, "repeat"))
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = _flattened(a) if axis is None else atleast_1d(a)
    axis = 0 if axis is None else axis
    source = np.moveaxis(a, axis, 0)
    if np.ndim(repeats) == 0:
        each = index(repeats) if len(source) else 0
        made = np.empty(resized(a, axis, len(source) * each), a.dtype)
        np.moveaxis(made, axis, 0).reshape((len(source), each, *source.shape[1:]))[...] = source[:, None]
        return made
    counts = np.broadcast_to(as_indices(repeats), len(source))
    bits = np.bitwise_or.reduce(counts)
    if bits < 0:
        raise ValueError("repeats may not contain negative values.")
    if bits >= 2**31 and counts.sum(dtype=np.float64) >= 2.0**63:
        raise ValueError("array is too big")
    made = np.empty(resized(a, axis, index(counts.sum())), a.dtype)
    target, end = np.moveaxis(made, axis, 0), 0
    for item, count in zip(source, counts):  # noqa: B905
        if a.ndim == 1 and count <= 4 and end + 4 <= len(target):
            # Later items overwrite what is too much, and there is no loop whose end could not be predicted.
            target[end] = target[end + 1] = target[end + 2] = target[end + 3] = item
        else:
            target[end : end + int(count)] = item
        end += int(count)
    return made


def _woven(xs: Any, ys: Any) -> Any:
    return (xs[0], ys[0], *_woven(xs[1:], ys[1:])) if xs else ()


def _products(xs: Any, ys: Any) -> Any:
    return (xs[0] * ys[0], *_products(xs[1:], ys[1:])) if xs else ()


@implements(np.tile)
def tile(A: Any, reps: Any) -> Any:
    counts = (reps,) if np.ndim(reps) == 0 else tuple(reps)
    a = np.array(A, copy=None, ndmin=len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    made = np.empty(_woven(counts, a.shape), a.dtype)
    made[...] = a[_woven((None,) * a.ndim, (slice(None),) * a.ndim) + (...,)]  # noqa: RUF005
    return made.reshape(_products(counts, a.shape))


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    ndim = max(np.ndim(a), np.ndim(b))
    a, b = np.array(a, copy=None, ndmin=ndim), np.array(b, copy=None, ndmin=ndim)
    whole, new = (slice(None),) * ndim, (None,) * ndim
    products = a[_woven(whole, new)] * b[_woven(new, whole)]
    return products.reshape(_products(a.shape, b.shape)) if ndim else products


# Moving


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    if axis is None:
        return roll(_flattened(a), sum(shift) if np.ndim(shift) else shift, 0).reshape(a.shape)
    if np.ndim(shift) or np.ndim(axis):
        shifts, axes = tuple(shift) if np.ndim(shift) else (shift,), tuple(axis) if np.ndim(axis) else (axis,)
        if len(shifts) != len(axes) and len(shifts) != 1 and len(axes) != 1:
            raise ValueError("'shift' and 'axis' cannot be broadcast together")
        rolled = roll(a, shifts[0], axes[0])
        done = len(shifts) == 1 and len(axes) == 1
        return rolled if done else roll(rolled, shifts[1:] or shifts, axes[1:] or axes)
    made = np.empty_like(a)
    length = int(count_along(a, axis))
    by = index(shift) % max(length, 1)
    _part(made, axis, slice(by, None))[...] = _part(a, axis, slice(None, length - by))
    _part(made, axis, slice(None, by))[...] = _part(a, axis, slice(length - by, None))
    return made


def _part(a: Any, axis: int, which: slice) -> Any:
    return np.swapaxes(np.swapaxes(a, axis, 0)[which], axis, 0)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    if mode not in ("constant", "empty", "edge", "wrap", "reflect", "symmetric", *STATISTICS):
        unsupported("in this mode")
    if mode != "constant" and np.any(constant_values):
        raise ValueError("`constant_values` is only for the mode 'constant'")
    array = np.asarray(array)
    widths = np.broadcast_to(pad_width, (array.ndim, 2))
    if np.any(widths < 0):
        raise ValueError("index can't contain negative values")
    shape, inside = _padded(array.shape, widths)
    made = np.empty(shape, array.dtype)
    if mode == "constant" and np.ndim(constant_values) == 0:
        made[...] = filler(constant_values, made.dtype)
    made[inside] = array
    if mode == "constant" and np.ndim(constant_values):
        _fill_margins(made, inside, 0, mode, np.broadcast_to(constant_values, (array.ndim, 2)))
    elif mode in STATISTICS:
        _fill_margins(made, inside, 0, mode, None)
    elif mode not in ("constant", "empty"):
        _extend(made, inside, 0, mode)
    return made


def _fill_margins(made: Any, inside: Any, axis: int, mode: str, constants: Any) -> None:
    """An axis at a time, so that the corners come from the last."""
    if axis == made.ndim:
        return
    along = np.moveaxis(made[(slice(None),) * (axis + 1) + inside[axis + 1 :]], axis, 0)
    first, end = inside[axis].start, inside[axis].stop
    if constants is not None:
        along[:first], along[end:] = constants[axis, 0], constants[axis, 1]
    elif first < end:
        along[:first] = along[end:] = _statistic(along[first:end], mode)
    elif len(along):
        raise ValueError(f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'")
    _fill_margins(made, inside, axis + 1, mode, constants)


def _statistic(a: Any, mode: str) -> Any:
    if mode in ("maximum", "minimum"):
        return np.max(a, 0) if mode == "maximum" else np.min(a, 0)
    found = np.mean(a, 0) if mode == "mean" else np.median(a, 0)
    return np.rint(found) if a.dtype.kind in "iu" else found


def _padded(shape: Any, widths: Any) -> Any:
    if not shape:
        return (), ()
    lengths, inside = _padded(shape[1:], widths[1:])
    before, after = index(widths[0, 0]), index(widths[0, 1])
    return (before + shape[0] + after, *lengths), (slice(before, before + shape[0]), *inside)


def _extend(made: Any, inside: Any, axis: int, mode: str) -> None:
    if axis == made.ndim:
        return
    along, first = np.moveaxis(made, axis, 0), inside[axis].start
    n = inside[axis].stop - first
    if n == 0 and len(along):
        raise ValueError(f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'")
    for outer in range(len(along) - n):
        k = outer - first if outer < first else outer - first + n
        if mode == "edge" or mode == "wrap":
            source = min(max(k, 0), n - 1) if mode == "edge" else k % n
        else:
            period = 2 * n if mode == "symmetric" else max(2 * n - 2, 1)
            source = k % period if k % period < n else period - k % period - (mode == "symmetric")
        along[first + k] = along[first + source]
    _extend(made, inside, axis + 1, mode)


# Picking


def by_mode(indices: Any, length: Any, mode: str) -> Any:
    """Indices brought into range, unless the mode is to raise."""
    if mode not in ("raise", "wrap", "clip"):
        unsupported("with this `mode`")
    if mode == "raise":
        return indices
    return indices % max(length, 1) if mode == "wrap" else np.maximum(np.minimum(indices, length - 1), 0)


@implements(np.take, (Array, "take"))
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    a, indices = np.asarray(a), np.asarray(as_indices(indices)).astype(np.intp, casting="same_kind", copy=False)
    if out is not None:
        check_take_into(out, a)
    if mode != "raise":
        indices = by_mode(indices, count_along(a, axis), mode)
    if axis is None:
        return write_out(_flattened(a)[indices], out)
    return write_out(at_axis(_take_along, a, axis, indices), out)


def check_take_into(out: Any, a: Any) -> None:
    if not TAKE_WRITES_ANY_OUT:
        require_cast(out.dtype, a.dtype, "safe")


def _take_along(a: Any, axis: int, indices: Any) -> Any:
    return a[(slice(None),) * axis + (indices,)]


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return np.nonzero(_flattened(a))[0]


@implements(np.argwhere)
def argwhere(a: Any) -> Any:
    return stack(np.nonzero(a), 1) if np.ndim(a) else np.empty((int(bool(a)), 0), np.intp)


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> Any:
    if order not in ("C", "F"):
        unsupported("with this `order`")
    flat = strong(as_indices(indices)).astype(np.intp, casting="same_kind", copy=False)
    if np.any(flat < 0) or np.any(flat >= np.prod(shape)):
        raise ValueError("an index is out of bounds for an array of that shape")
    lengths = (shape,) if np.ndim(shape) == 0 else tuple(shape)
    digits = _digits(flat, lengths) if order == "C" else _digits(flat, lengths[::-1])[::-1]
    return interleaved(digits) if np.ndim(flat) else digits


def _digits(flat: Any, shape: Any) -> Any:
    return (*_digits(flat // index(shape[-1]), shape[:-1]), flat % index(shape[-1])) if shape else ()


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    if axis is None:
        return take_along_axis(_flattened(arr), indices, 0)
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if arr.ndim != indices.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    return at_axis(_take_each_along, arr, axis, indices)


def along_axis(a: Any, axis: int, indices: Any) -> Any:
    """The subscript that takes these indices along one axis, and keeps its place along the others."""
    grid = np.ix_(*each(np.arange, a.shape))
    return (*grid[:axis], indices, *grid[axis + 1 :])


def _take_each_along(a: Any, axis: int, indices: Any) -> Any:
    return a[along_axis(a, axis, indices)]


@implements(np.ix_)
def open_mesh(*vectors: Any) -> Any:
    return _along_own_axes(each(_as_positions, vectors), len(vectors))


def _as_positions(vector: Any) -> Any:
    vector = np.asarray(as_indices(vector))
    if vector.ndim != 1:
        raise ValueError("Cross index must be 1 dimensional")
    return np.nonzero(vector)[0] if vector.dtype.kind == "b" else vector


def _along_own_axes(vectors: Any, ndim: int) -> Any:
    if not vectors:
        return ()
    first = vectors[0][(None,) * (ndim - len(vectors)) + (slice(None),) + (None,) * (len(vectors) - 1)]
    return (first, *_along_own_axes(vectors[1:], ndim))


@implements((Array, "tolist"))
def to_list(a: Any) -> Any:
    if a.ndim == 0:
        return a.item()
    made: list[Any] = []
    reserve(made, a)
    for item in a:
        made.append(to_list(item))
    return made
