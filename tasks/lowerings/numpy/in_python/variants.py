"""Functions that are a line or two of others: NumPy's checks, older names, and the array API's spellings."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.primitives import as_ufunc_orders, interleaved, outer_axes, resized
from kernelyard.tasks.lowerings.numpy.registry import if_present, implements


@implements(*if_present(np, "fix"))
def fix(x: Any, out: Any = None) -> Any:
    return np.trunc(x, out=out)


@implements(*if_present(np, "row_stack"))
def row_stack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return np.vstack(tup, dtype=dtype, casting=casting)


@implements(*if_present(np, "trapz"))
def trapz(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    return np.trapezoid(y, x, dx, axis)


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    a = np.asarray(a, dtype, order)
    if not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


@implements(np.real_if_close)
def real_if_close(a: Any, tol: Any = 100) -> Any:
    a = np.asarray(a)
    if a.dtype.kind != "c":
        return a
    return a.real if np.all(np.abs(a.imag) < (np.finfo(a.dtype).eps * tol if tol > 1 else tol)) else a


@implements(np.iterable)
def iterable(y: Any) -> bool:
    if not isinstance(y, (np.ndarray, np.generic, int, float, complex, tuple, list, range)) and y is not None:
        unsupported("for this kind of value")
    return y.ndim > 0 if isinstance(y, np.ndarray) else isinstance(y, (tuple, list, range))


@implements(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> bool:
    x, y = np.asarray(a1), np.asarray(a2)
    fits = all(m == n or m == 1 or n == 1 for m, n in zip(x.shape[::-1], y.shape[::-1]))  # noqa: B905
    return fits and bool(np.all(x == y))


@implements(np.geomspace)
def geomspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0) -> Any:
    first, last = np.asarray(start), np.asarray(stop)
    if np.any(first == 0) or np.any(last == 0):
        raise ValueError("Geometric sequence cannot include zero")
    working = np.result_type(first, last, np.dtype(dtype), 1.0)
    sign = np.sign(first.astype(working))
    first, last = first.astype(working) / sign, last.astype(working) / sign
    made = np.logspace(np.log10(first), np.log10(last), num, endpoint, dtype=working)
    made[:1] = first  # The ends are exact, which their logarithms would not leave them.
    if endpoint and num > 1:
        made[-1] = last
    made *= sign
    return np.moveaxis(made, 0, axis).astype(working if dtype is None else dtype, copy=False)


def _cumulative(ufunc: Any, identity: int, x: Any, axis: Any, dtype: Any, out: Any, include_initial: bool) -> Any:
    x = np.atleast_1d(x)
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")
    axis = 0 if axis is None else axis
    if not include_initial:
        return ufunc.accumulate(x, axis, dtype, out)
    if out is not None:
        unsupported("with both `out` and `include_initial`")
    totals = ufunc.accumulate(x, axis, dtype)
    return np.concatenate((np.full_like(totals, identity, shape=resized(x, axis, 1)), totals), axis)


@implements(*if_present(np, "cumulative_sum"))
def cumulative_sum(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Any:
    return _cumulative(np.add, 0, x, axis, dtype, out, include_initial)


@implements(*if_present(np, "cumulative_prod"))
def cumulative_prod(
    x: Any, /, *, axis: Any = None, dtype: Any = None, out: Any = None, include_initial: bool = False
) -> Any:
    return _cumulative(np.multiply, 1, x, axis, dtype, out, include_initial)


@implements(np.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    if np.ndim(x1) == 0 or np.ndim(x2) == 0:
        raise ValueError("vecdot: an operand does not have enough dimensions")
    x, y = np.moveaxis(x1, axis, -1), np.moveaxis(x2, axis, -1)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"vecdot: the vectors have lengths {x.shape[-1]} and {y.shape[-1]}")
    made = np.sum(x.conj() * y, -1, np.result_type(x, y))
    return made if made.ndim < 2 else as_ufunc_orders(made, outer_axes(x), outer_axes(y))


@implements(*if_present(np, "matvec"))
def matvec(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) < 2 or np.ndim(x2) < 1:
        raise ValueError("matvec: an operand does not have enough dimensions")
    return np.matmul(x1, np.asarray(x2)[..., None])[..., 0]


@implements(*if_present(np, "vecmat"))
def vecmat(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) < 1 or np.ndim(x2) < 2:
        raise ValueError("vecmat: an operand does not have enough dimensions")
    return np.matmul(np.asarray(x1).conj()[..., None, :], x2)[..., 0, :]


def _matrix_shape(arr: Any) -> Any:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return arr.shape


@implements(np.triu_indices_from)
def triu_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = _matrix_shape(arr)
    return np.triu_indices(rows, k, columns)


@implements(np.tril_indices_from)
def tril_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = _matrix_shape(arr)
    return np.tril_indices(rows, k, columns)


@implements(np.diag_indices_from)
def diag_indices_from(arr: Any) -> Any:
    if arr.ndim < 2 or min(arr.shape) != max(arr.shape):
        raise ValueError("the array must have two or more axes, all of one length")
    return np.diag_indices(len(arr), arr.ndim)


@implements(np.mask_indices)
def mask_indices(n: int, mask_func: Any, k: int = 0) -> Any:
    return interleaved(np.nonzero(mask_func(np.ones((n, n), np.int64), k)))
