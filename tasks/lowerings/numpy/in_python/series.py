"""Evenly spaced numbers, triangles and diagonals, and functions of a sampled series."""

from __future__ import annotations

import math
from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import trusted, unsupported
from kernelyard.tasks.analyze.terms import Array
from kernelyard.tasks.lowerings.numpy.in_python.ordering import insertion_points
from kernelyard.tasks.lowerings.numpy.primitives import at_axis, count_along, index_along, resized, strong, usually
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model import versions

INTERP_OF_NOTHING_NEEDS_NO_SAMPLES = versions.interp_of_nothing_needs_no_samples()
TRIU_WRAPS_UNSIGNED_ZERO = versions.triu_wraps_unsigned_zero()


def _require_fit(x: Any, other: Any) -> None:
    """`arange` reports the OverflowError of a Python int that meets a narrower type in its own way."""
    if type(x) is int and isinstance(other, np.integer):
        limits = np.iinfo(other.dtype)
        if x < limits.min or (other.itemsize < 8 and x > limits.max):
            raise ValueError("Maximum allowed size exceeded")


def _count_steps(span: Any, step: Any, whole: bool) -> int:
    # NumPy divides in floats. Below 2**53 that gives what `range` does, and `range` folds better.
    if whole and (step == 1 or (step != 0 and -(2**53) < span < 2**53)):
        return len(range(0, span, step))
    steps = float(span / step)
    if not abs(steps) < 2.0**63:
        raise ValueError("arange: cannot compute length")
    if steps == 0 and span != 0:  # The step is infinite, or as good as.
        return int(math.copysign(1.0, steps) > 0)
    return max(math.ceil(steps), 0)


def _as_item(x: Any, kind: Any) -> Any:
    """NumPy's scalars must fit an integer dtype here, as Python's always must."""
    narrows = np.dtype(kind).kind in "iu" and np.dtype(kind).itemsize < 8
    return kind(int(x)) if narrows and isinstance(x, np.generic) else kind(x)


@implements(np.arange)
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    """The length and the second item are computed in the arguments' own types, so they may wrap."""
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    common = np.result_type(np.intp, strong(start), strong(stop), strong(step))
    kind = np.dtype(common if dtype is None else dtype).type
    if common.kind == "c" or np.dtype(kind).kind == "b":
        unsupported("for complex numbers or booleans")
    _require_fit(start, stop)
    _require_fit(stop, start)
    count = _count_steps(stop - start, step, common.kind == "i")
    if count:
        _require_fit(start, step)
        _require_fit(step, start)
    first = _as_item(start, kind) if count else kind(0)
    second = _as_item(start + step, kind) if count > 1 else kind(0)
    positions = index_along(count, 0)
    if np.dtype(kind).kind == "f":
        later = first + positions.astype(kind) * (second - first)
        return np.where(positions == 0, first, np.where(positions == 1, second, later))
    wide = np.result_type(start, step) == np.int64
    stride = np.int64(step) if wide else second.astype(np.int64) - first.astype(np.int64)
    return (first.astype(np.int64) + positions * stride).astype(kind)


@implements(np.linspace)
def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None, axis: int = 0
) -> Any:
    num = index(num)
    if num < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    gaps = num - 1 if endpoint else num
    span = np.subtract(stop, start, dtype=np.multiply(np.add(start, stop), 1.0).dtype)
    step = span / gaps if gaps > 0 else span * np.nan
    positions = index_along((num, *span.shape), 0)
    counts = positions.astype(span.dtype)
    if gaps > 0 and np.any(step == 0):  # The step has underflowed.
        values = counts / gaps * span + start
    else:
        values = index_along((num, *span.shape), 0).astype(span.dtype) * (step if gaps > 0 else span) + start
    if endpoint and num > 1:
        values[-1] = stop
    values = np.moveaxis(values, 0, axis)
    if dtype is not None:
        values = (np.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype, copy=False)
    return (values, usually(gaps > 0, lambda: step, lambda: math.nan)) if retstep else values


def grid_range(start: Any, stop: Any, step: Any) -> Any:
    """`np.mgrid` of a single slice with a real step."""
    return np.arange(0 if start is None else start, stop, step)


def grid_line(start: Any, stop: Any, step: Any, dtype: Any) -> Any:
    """One axis of `np.mgrid`, where a complex step is a number of points."""
    start, step = 0 if start is None else start, 1 if step is None else step
    if np.iscomplexobj(step):
        count = int(abs(step))
        step = (stop - start) / float(count - 1) if count != 1 else 1.0
    else:
        count = math.ceil((stop - start) / (step * 1.0))
    return (index_along(count, 0).astype(dtype) * step + start).astype(dtype)


# Triangles and diagonals


def _above(shape: Any) -> Any:
    """How far each element is above the diagonal."""
    return index_along(shape, -1) - index_along(shape, -2)


def _clamped(rows: int, columns: Any) -> Any:
    return max(index(rows), 0), max(index(rows if columns is None else columns), 0)


@implements(np.eye)
def eye(N: int, M: Any = None, k: int = 0, dtype: Any = float, order: Any = "C") -> Any:
    made, k = np.zeros((N, N if M is None else M), dtype, order), index(k)
    for i in range(max(-k, 0), min(made.shape[0], made.shape[1] - k)):
        made[i, i + k] = 1
    return made


@implements(np.identity)
def identity(n: int, dtype: Any = None) -> Any:
    return eye(n, None, 0, float if dtype is None else dtype)


@implements(np.tri)
def tri(N: int, M: Any = None, k: int = 0, dtype: Any = float) -> Any:
    return (_above(_clamped(N, M)) <= k).astype(dtype)


def _triangle(m: Any, sign: int, k: int) -> Any:
    m = np.asarray(m)
    if m.ndim == 0:
        raise TypeError("a triangle needs an array with at least one axis")
    return np.where(_above(m.shape if m.ndim > 1 else m.shape * 2) * sign >= k * sign, m, m.dtype.type(0))


@implements(np.triu)
def triu(m: Any, k: int = 0) -> Any:
    if TRIU_WRAPS_UNSIGNED_ZERO and isinstance(k, np.unsignedinteger):
        return _triangle(m, 1, float(k - 1) + 1)  # The subtraction wraps in the dtype of `k`.
    return _triangle(m, 1, k)


@implements(np.tril)
def tril(m: Any, k: int = 0) -> Any:
    return _triangle(m, -1, int(k) if isinstance(k, np.unsignedinteger) else k)


@implements(np.triu_indices)
def triu_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return np.nonzero(_above(_clamped(n, m)) >= k)


@implements(np.tril_indices)
def tril_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return np.nonzero(_above(_clamped(n, m)) <= k)


@implements(np.diag_indices)
def diag_indices(n: int, ndim: int = 2) -> Any:
    return (np.arange(n),) * ndim


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    v, k = np.asarray(v), index(k)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    made = np.zeros((len(v) + abs(k),) * 2, v.dtype)
    for i, item in enumerate(v):
        made[i + max(-k, 0), i + max(k, 0)] = item
    return made


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    if a.ndim < 2 or (a.ndim > 2 and min(a.shape) != max(a.shape)):
        raise ValueError("the array must be a matrix, or have more axes that are all of one length")
    if wrap and a.ndim == 2:
        a.flat[:: a.shape[1] + 1] = val
        return
    values = val if np.ndim(val) == 0 else np.asarray(val)  # Not a copy: NumPy reads each after the store before.
    for i in range(min(a.shape) if np.size(values) else 0):
        a[(i,) * a.ndim] = values if np.ndim(values) == 0 else values.flat[i % values.size]


@implements(np.trace, (Array, "trace"))
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype, out)


# Sampled series


def _difference(a: Any, axis: int) -> Any:
    along = np.swapaxes(a, axis, -1)
    later, earlier = np.swapaxes(along[..., 1:], axis, -1), np.swapaxes(along[..., :-1], axis, -1)
    return later != earlier if a.dtype.kind == "b" else later - earlier


def _edge(a: Any, axis: int, given: Any) -> Any:
    given = np.asarray(given)
    return given if given.ndim else np.broadcast_to(given, resized(a, axis, 1))


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = np.asarray(a)
    if n == 0:
        return a
    if n < 0:
        raise ValueError(f"order must be non-negative but got {n}")
    if a.ndim == 0:
        raise ValueError("diff requires input that is at least one dimensional")
    if prepend is not None:
        a = np.concatenate((_edge(a, axis, prepend), a), axis)
    if append is not None:
        a = np.concatenate((a, _edge(a, axis, append)), axis)
    a = _difference(a, axis)
    if n > 1:
        for _ in range(n - 1):
            a = _difference(a, axis)
    return a


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    return at_axis(_trapezoids, np.asarray(y), axis, x, dx, axis)


def _trapezoids(y: Any, axis: int, x: Any, dx: Any, axis_of_x: int) -> Any:
    before, after = (slice(None),) * axis, (None,) * (y.ndim - 1 - axis)
    widths = dx if x is None else diff(x)[(..., *after)] if np.ndim(x) == 1 else diff(x, 1, axis_of_x)
    return np.sum(widths * (y[(*before, slice(1, None))] + y[(*before, slice(-1))]) / 2.0, axis)


@implements(np.interp)
@trusted
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    kind = np.complex128 if np.iscomplexobj(np.asarray(fp)) else np.float64
    if period is None and (np.iscomplexobj(strong(x)) or np.iscomplexobj(np.asarray(xp))):
        raise TypeError("Cannot cast array data from complex to float64 according to the rule 'safe'")
    xp, fp = np.asarray(xp, np.float64), np.asarray(fp, kind)
    if xp.ndim != 1 or fp.ndim != 1:
        raise ValueError("Data points must be 1-D sequences")
    if len(xp) != len(fp):
        raise ValueError(f"fp and xp are not of the same length: {len(fp)} and {len(xp)}")
    x = strong(x).astype(np.float64, copy=False)
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        x, order = x % abs(period), np.argsort(xp % abs(period))
        xp, fp = xp[order] % abs(period), fp[order]
        xp, fp = (
            np.concatenate((xp[-1:] - abs(period), xp, xp[:1] + abs(period))),
            np.concatenate((fp[-1:], fp, fp[:1])),
        )
    if len(xp) == 0:
        if INTERP_OF_NOTHING_NEEDS_NO_SAMPLES and x.ndim and x.size == 0:
            return np.empty(x.shape, kind)
        raise ValueError("array of sample points is empty")
    low, high = fp[0] if left is None else kind(left), fp[-1] if right is None else kind(right)
    if x.ndim == 0:
        return _interpolated(x[()], xp, fp, low, high, 0, False)[0]
    points, made, segment = x.ravel(), np.empty(x.size, kind), 0
    rising = len(xp) <= 16 * len(points) and bool(np.all(xp[:-1] <= xp[1:]))  # If that is worth finding out.
    places = insertion_points(xp, points[: len(points) if rising else 0], "right")
    for k in range(len(points)):
        segment = int(places[k]) - 1 if rising else segment
        made[k], segment = _interpolated(points[k], xp, fp, low, high, segment, rising)
    return made.reshape(x.shape)


def _segment(x: Any, xp: Any, guess: int) -> int:
    """The last sample that is not beyond `x`, where the first is not. If the first is NaN, this may be -1.

    If `xp` is out of order, which one is found depends on which are looked at. So these are the ones that NumPy tries:
    a few near the guess, since points often come in order, and then the middles of what is left.
    """
    low, high = 0, len(xp)
    if high <= 4:
        while low + 1 < high and xp[low + 1] <= x:
            low += 1
        return low
    near = max(min(guess, high - 3), 1)
    if not x < xp[near]:
        if x < xp[near + 1] or x < xp[near + 2]:
            return near + int(not x < xp[near + 1])
        low, high = near + 2, near + 8 if near + 9 < high and x < xp[near + 8] else high
    elif x < xp[near - 1]:
        low, high = near - 8 if near > 8 and xp[near - 8] <= x else 0, near - 1
    else:
        return near - 1
    width = high - low
    while width > 0:  # With no branch on the comparison, which cannot be predicted.
        passed = int(xp[low + (width >> 1)] <= x)
        low, width = low + passed * ((width >> 1) + 1), (width - passed) >> 1
    return low - 1


@trusted
def _interpolated(x: Any, xp: Any, fp: Any, low: Any, high: Any, j: int, is_found: bool) -> Any:
    """The value at one point, and its segment. Unless that `is_found` already, `j` is the one of the point before."""
    last = len(xp) - 1
    if x != x and last > 0:
        return fp.dtype.type(x), j
    if fp.dtype.kind == "c":  # Each part alone, so that an infinite one does not spoil the other.
        real, j = _interpolated(x, xp, fp.real, low.real, high.real, j, is_found)
        return np.complex128(complex(real, _interpolated(x, xp, fp.imag, low.imag, high.imag, j, True)[0])), j
    if x > xp[last] or x < xp[0]:
        return (high, last) if x > xp[last] else (low, 0)
    j = j if is_found else _segment(x, xp, j)
    if j < 0 or j == last:
        return low if j < 0 else fp[last], j
    slope = (fp[j + 1] - fp[j]) / (xp[j + 1] - xp[j])
    value = fp[j] if x == xp[j] else slope * (x - xp[j]) + fp[j]
    if value != value and x != xp[j]:  # An infinite end may be avoided from the other side.
        value = slope * (x - xp[j + 1]) + fp[j + 1]
        value = fp[j] if value != value and fp[j] == fp[j + 1] else value
    return value, j


@trusted
def _slide(a: Any, v: Any, mode: str) -> Any:
    """The products of `v` with `a` at each shift, where `a` is at least as long."""
    if len(a) == 0 or len(v) == 0:
        raise ValueError("the inputs cannot be empty")
    if mode not in ("full", "same", "valid"):
        raise ValueError("mode must be one of 'valid', 'same', or 'full'")
    n, m = len(a), len(v)
    before, count = (m - 1, n + m - 1) if mode == "full" else (m // 2, n) if mode == "same" else (0, n - m + 1)
    made = np.zeros(count, np.result_type(a, v))
    for block in range(0, count, 2048):  # A block stays in cache while every tap is added to it.
        for k in range(m):
            first, end = max(block, before - k), min(block + 2048, count, n + before - k)
            if first < end:
                made[first:end] += a[first + k - before : end + k - before] * v[k]
    return made


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    dtype = np.result_type(np.asarray(a), np.asarray(v))
    a, v = np.ascontiguousarray(a, dtype), np.ascontiguousarray(v, dtype)
    longer, shorter = (v, a) if len(v) > len(a) else (a, v)
    return _slide(longer, shorter[::-1], mode)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    dtype = np.result_type(np.asarray(a), np.asarray(v))
    a, v = np.ascontiguousarray(a, dtype), np.ascontiguousarray(np.asarray(v).conj(), dtype)
    swapped = len(v) > len(a)
    made = _slide(v if swapped else a, a if swapped else v, mode)
    return made[::-1].copy() if swapped else made


def _even_slope(f: Any, out: Any, step: Any, edge_order: int) -> None:
    out[1:-1] = (f[2:] - f[:-2]) / (2.0 * step)
    if edge_order == 1:
        out[0], out[-1] = (f[1] - f[0]) / step, (f[-1] - f[-2]) / step
    else:
        out[0] = -1.5 / step * f[0] + 2.0 / step * f[1] - 0.5 / step * f[2]
        out[-1] = 0.5 / step * f[-3] - 2.0 / step * f[-2] + 1.5 / step * f[-1]


def _end_slope(end: Any, near: Any, far: Any, h: Any, k: Any) -> Any:
    """That of the parabola through three points, at the first. They are `h` and then `k` apart."""
    return (h + k) / (h * k) * near - (2.0 * h + k) / (h * (h + k)) * end - h / (k * (h + k)) * far


def _uneven_slope(f: Any, out: Any, steps: Any, edge_order: int) -> None:
    h, k = steps[(slice(-1),) + (None,) * (f.ndim - 1)], steps[(slice(1, None),) + (None,) * (f.ndim - 1)]
    out[1:-1] = (k - h) / (h * k) * f[1:-1] - k / (h * (h + k)) * f[:-2] + h / (k * (h + k)) * f[2:]
    if edge_order == 1:
        out[0], out[-1] = (f[1] - f[0]) / steps[0], (f[-1] - f[-2]) / steps[-1]
    else:
        out[0] = _end_slope(f[0], f[1], f[2], steps[0], steps[1])
        out[-1] = _end_slope(f[-1], f[-2], f[-3], -steps[-1], -steps[-2])


def _slope(f: Any, spacing: Any, axis: int, edge_order: int) -> Any:
    made = np.empty(f.shape, f.dtype if f.dtype.kind in "fc" else np.float64)
    along, out = np.swapaxes(f.astype(made.dtype, copy=False), axis, 0), np.swapaxes(made, axis, 0)
    if np.ndim(spacing):
        if f.dtype.kind == "b":
            unsupported("for booleans at coordinates")
        points = np.asarray(spacing)
        if points.ndim != 1 or len(points) != len(along):
            raise ValueError("distances must be scalars, or vectors as long as their axes")
        if len(points) < 2:
            raise IndexError("index 0 is out of bounds for axis 0 with size 0")
    if not 1 <= edge_order <= 2 or len(along) <= edge_order:
        raise ValueError("`edge_order` must be 1 or 2, and each axis must be longer than that")
    if f.dtype.kind == "b":
        raise TypeError("numpy boolean subtract, the `-` operator, is not supported")
    if np.ndim(spacing) == 0:
        _even_slope(along, out, spacing, edge_order)
    elif np.all((steps := np.diff(points.astype(np.float64) if points.dtype.kind in "iu" else points)) == steps[0]):
        _even_slope(along, out, steps[0], edge_order)
    else:
        _uneven_slope(along, out, steps, edge_order)
    return made


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = np.asarray(f)
    axes = tuple(range(f.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    count_along(f, axis)  # It raises for a repeated axis.
    spacings = (varargs or (1.0,)) * (1 if len(varargs) > 1 or (varargs and np.ndim(varargs[0])) else len(axes))
    if len(spacings) != len(axes):
        raise TypeError("invalid number of arguments")
    slopes = tuple(_slope(f, spacing, k, edge_order) for spacing, k in zip(spacings, axes))  # noqa: B905
    return slopes if len(slopes) > 1 else slopes[0]


@implements(np.logspace)
def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0, dtype: Any = None) -> Any:
    if np.ndim(base):
        unsupported("with more than one base")
    powers = np.power(base, np.linspace(start, stop, num, endpoint))
    return powers if dtype is None else powers.astype(dtype)
