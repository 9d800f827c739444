"""Products and linear algebra. Factorisations are NumPy's own loops."""

from __future__ import annotations

import math
from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms import Array
from kernelyard.tasks.lowerings.numpy.in_python.decompositions import is_single, rounded, square_matrices
from kernelyard.tasks.lowerings.numpy.in_python.statistics import inexact, squared_size
from kernelyard.tasks.lowerings.numpy.inner_loops import lapack
from kernelyard.tasks.lowerings.numpy.primitives import (
    has_very_dtype,
    rarely_other_rank,
    restore_axes,
    strong,
    under_numba,
    usually,
    with_leading_axes_as,
    write_out,
)
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model import versions

CROSS_REFUSES_2_VECTORS = versions.cross_refuses_2_vectors()
NORM_OF_NOTHING_IS_ZERO = versions.norm_of_nothing_is_zero()
with np.errstate(invalid="ignore"):
    #: Whether NumPy's BLAS leaves out a product by a scalar zero, and so any NaN that it would give.
    BLAS_SKIPS_ZERO = not np.dot(np.full(2, np.nan), 0.0).any()


def _contract(a: Any, b: Any, count: int) -> Any:
    """Sum the products over the last axes of `a` and the first of `b`."""
    kept, summed, rest = a.shape[: a.ndim - count], a.shape[a.ndim - count :], b.shape[count:]
    if summed != b.shape[:count]:
        raise ValueError(f"shapes {a.shape} and {b.shape} are not aligned")
    rows, inner, columns = math.prod(kept), math.prod(summed), math.prod(rest)
    return (a.reshape(rows, inner) @ b.reshape(inner, columns)).reshape(kept + rest)


def _is_one_zero(x: Any) -> bool:
    return bool(x.size == 1 and (x[(0,) * x.ndim] if x.ndim else x) == 0)


def _as_blas_gives(product: Any, a: Any, b: Any) -> Any:
    """For an operand of one item, NumPy has BLAS add a multiple of the other to zeros, which are in C's order."""
    skipped = BLAS_SKIPS_ZERO and product.size > 1 and (_is_one_zero(a) or _is_one_zero(b))
    if a.ndim == 0 or b.ndim == 0:
        return with_leading_axes_as(np.where(skipped, 0, product))
    if skipped:
        product[...] = 0
    return product


@implements(np.dot, (Array, "dot"))
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = strong(a), strong(b)
    if a.ndim == 0 or b.ndim == 0:
        result = a * b
    elif b.ndim <= 2:
        result = a @ b
    else:
        result = _contract(a, np.moveaxis(b, -2, 0), 1)
    if result.ndim and max(a.ndim, b.ndim) <= 2 and result.dtype.kind in "fc" and not under_numba():
        result = _as_blas_gives(result, a, b)
    if out is not None and not (has_very_dtype(out, result.dtype) and out.flags.c_contiguous):
        raise ValueError("output array is not acceptable (must have the right datatype and be a C-Array)")
    return write_out(result, out)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    b = strong(b)
    return dot(a, np.swapaxes(b, -1, -2) if b.ndim > 1 and np.ndim(a) else b)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return np.reshape(a, -1).conj() @ np.reshape(b, -1)


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(np.reshape(a, -1)[:, None], np.reshape(b, -1)[None, :], out=out)


@implements(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if isinstance(axes, int):
        return _contract(a, b, axes)
    ours, theirs = axes
    count = 1 if isinstance(ours, int) else len(ours)
    return _contract(np.moveaxis(a, ours, tuple(range(-count, 0))), np.moveaxis(b, theirs, tuple(range(count))), count)


@implements(np.cross)
def cross(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim == 0 or b.ndim == 0:
        raise ValueError("At least one array has zero dimension")
    m, n, least = a.shape[-1], b.shape[-1], 3 if CROSS_REFUSES_2_VECTORS else 2
    if not (least <= m <= 3 and least <= n <= 3):
        raise ValueError(f"incompatible dimensions for cross product: {a.shape} and {b.shape}")
    flat = not CROSS_REFUSES_2_VECTORS and m + n == 4
    return rarely_other_rank(flat, _cross_in_plane, _cross_in_space, a, b)


def _cross_in_plane(a: Any, b: Any) -> Any:
    return np.asarray(_third_component(a, b))


def _third_component(a: Any, b: Any) -> Any:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _cross_in_space(a: Any, b: Any) -> Any:
    m, n, z = a.shape[-1], b.shape[-1], _third_component(a, b)
    made = np.empty((*z.shape, 3), z.dtype)
    made[..., 2] = z
    if m == 2:
        made[..., 0], made[..., 1] = a[..., 1] * b[..., 2], -(a[..., 0] * b[..., 2])
    elif n == 2:
        made[..., 0], made[..., 1] = -(a[..., 2] * b[..., 1]), a[..., 2] * b[..., 0]
    else:
        made[..., 0] = a[..., 1] * b[..., 2] - a[..., 2] * b[..., 1]
        made[..., 1] = a[..., 2] * b[..., 0] - a[..., 0] * b[..., 2]
    return made


# Factorisations


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = square_matrices(a), np.asarray(b)
    if b.ndim == 0 or b.shape[-min(b.ndim, 2)] != a.shape[-1]:
        raise ValueError(f"a system of shape {a.shape} cannot be solved for a right-hand side of shape {b.shape}")
    return rounded(lapack("solve_vector" if b.ndim == 1 else "solve", "same", a, b), is_single(a) and is_single(b))


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    a = square_matrices(a)
    return rounded(lapack("inv", "same", a), is_single(a))


@implements(np.linalg.det)
def det(a: Any) -> Any:
    a = square_matrices(a)
    return rounded(lapack("det", "same", a), is_single(a))


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    a = square_matrices(a)
    return rounded(lapack("cholesky_up", "same", a) if upper else lapack("cholesky_lo", "same", a), is_single(a))


@implements(np.linalg.svdvals)
def singular_values(x: Any, /) -> Any:
    return np.linalg.svd(x, compute_uv=False)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = np.asarray(x)
    x = x.astype(inexact(x), copy=False)
    count = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if ord is None and (axis is None or count <= 2):
        return np.sqrt(np.sum(squared_size(x), axis, None, None, keepdims))
    if count == 1:
        return _vector_norm(x, ord, axis, keepdims)
    if count != 2:
        raise ValueError("Improper number of dimensions to norm.")
    return restore_axes(_matrix_norm(x if axis is None else np.moveaxis(x, axis, (-2, -1)), ord), x, axis, keepdims)


def _vector_norm(x: Any, ord: Any, axis: Any, keepdims: bool) -> Any:
    if isinstance(ord, str):
        raise ValueError("Invalid norm order for vectors")
    if ord == np.inf:
        return np.abs(x).max(axis, None, keepdims, 0 if NORM_OF_NOTHING_IS_ZERO else None)
    if ord == -np.inf:
        return np.min(np.abs(x), axis, None, keepdims)
    if ord == 0:
        return np.sum((x != 0).astype(x.real.dtype), axis, None, None, keepdims)
    if ord == 1:
        return np.sum(np.abs(x), axis, None, None, keepdims)
    if ord == 2:
        return np.sqrt(np.sum(squared_size(x), axis, None, None, keepdims))
    power = x.real.dtype.type(ord)
    return np.sum(np.abs(x) ** power, axis, None, None, keepdims) ** (1 / power)


def _matrix_norm(x: Any, ord: Any) -> Any:
    if ord in ("fro", "f"):
        return np.sqrt(np.sum(squared_size(x), (-2, -1)))
    if ord == "nuc":
        return singular_values(x).sum(-1)
    if isinstance(ord, str) or abs(ord) not in (1, 2, np.inf):
        raise ValueError("Invalid norm order for matrices.")
    sizes = singular_values(x) if abs(ord) == 2 else np.abs(x).sum(-2) if abs(ord) == 1 else np.abs(x).sum(-1)
    return sizes.max(-1, initial=0 if NORM_OF_NOTHING_IS_ZERO else None) if ord > 0 else sizes.min(-1)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a = square_matrices(a)
    n = index(n)
    if n == 0:
        identity = np.empty_like(a)
        identity[...] = np.eye(a.shape[-1], dtype=a.dtype)
        return identity
    if a.dtype.kind in "fc":
        return _positive_power(inv(a) if n < 0 else a, abs(n))
    return usually(n > 0, lambda: _positive_power(a, n), lambda: _positive_power(inv(a), -n))


def _positive_power(a: Any, n: int) -> Any:
    square, rest = a, n
    while rest & 1 == 0:
        square, rest = square @ square, rest >> 1
    made = square  # For the first power, that is `a` itself.
    while rest > 1:
        square, rest = square @ square, rest >> 1
        made = made @ square if rest & 1 else made
    return made
