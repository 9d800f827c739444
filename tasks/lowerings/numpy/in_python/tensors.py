"""The functions of `np.linalg` that rearrange their arguments for others: tensors, chains and aliases."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from kernelyard.tasks.lowerings.numpy.in_python import variants
from kernelyard.tasks.lowerings.numpy.primitives import restore_axes
from kernelyard.tasks.lowerings.numpy.registry import implements


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    x = np.asarray(x)
    if axis is None:
        return restore_axes(np.linalg.norm(x.reshape(-1), ord, 0), x, None, keepdims)
    if not isinstance(axis, tuple):
        return np.linalg.norm(x, ord, axis, keepdims)
    count = len(axis)
    moved = np.moveaxis(x, axis, tuple(range(count)))
    vectors = moved.reshape((math.prod(moved.shape[:count]), *moved.shape[count:]))
    return restore_axes(np.linalg.norm(vectors, ord, 0), x, axis, keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    x = np.asarray(x)
    if x.ndim < 2:
        raise np.exceptions.AxisError(-2, x.ndim)
    return np.linalg.norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.matmul)
def matmul(x1: Any, x2: Any, /) -> Any:
    return np.matmul(x1, x2)


@implements(np.linalg.tensordot)
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return np.tensordot(x1, x2, axes)


@implements(np.linalg.outer)
def outer(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return np.outer(x1, x2)


@implements(np.linalg.cross)
def cross(x1: Any, x2: Any, /) -> Any:
    a, b = np.asarray(x1), np.asarray(x2)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise ValueError("Both input arrays must be (arrays of) 3-dimensional vectors")
    return np.cross(a.reshape((*a.shape[:-1], 3)), b.reshape((*b.shape[:-1], 3)))


@implements(np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return variants.vecdot(x1, x2, axis=axis)


@implements(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return np.diagonal(x, offset, -2, -1)


@implements(np.linalg.trace)
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return np.trace(x, offset, -2, -1, dtype)


@implements(np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> Any:
    if np.ndim(x) < 2:
        raise ValueError("Input array must be at least 2-dimensional")
    return np.swapaxes(x, -1, -2)


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    shape = a.shape[b.ndim - a.ndim :]
    n = math.prod(shape)
    if a.size != n * n:
        raise LinAlgError("Input arrays must satisfy the requirement prod(a.shape[b.ndim:]) == prod(a.shape[:b.ndim])")
    return np.linalg.solve(a.reshape(n, n), b.reshape(-1)).reshape(shape)


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Any:
    a = np.asarray(a)
    if ind <= 0:
        raise ValueError("Invalid ind argument.")
    first, last = a.shape[:ind], a.shape[ind:]
    return np.linalg.inv(a.reshape(math.prod(last), -1)).reshape(last + first)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    if len(arrays) < 2:
        raise ValueError("Expecting at least two arrays.")
    first, last = np.asarray(arrays[0]), np.asarray(arrays[-1])
    if len(arrays) == 2:
        return np.dot(first, last)
    factors = [_matrix(first[None] if first.ndim == 1 else first)]
    for middle in arrays[1:-1]:
        factors.append(_matrix(np.asarray(middle)))
    factors.append(_matrix(last[:, None] if last.ndim == 1 else last))
    steps = _cheapest_steps(np.array([len(factor) for factor in factors] + [factors[-1].shape[1]], np.float64))
    for start, split, _ in steps[::-1]:
        factors[start] = factors[start] @ factors[split]
    made = factors[0]
    return made[0 if first.ndim == 1 else slice(None), 0 if last.ndim == 1 else slice(None)]


def _matrix(a: Any) -> Any:
    if a.ndim != 2:
        raise LinAlgError(f"{a.ndim}-dimensional array given. Array must be two-dimensional")
    return a


def _cheapest_steps(lengths: Any) -> Any:
    """Each row joins the products of the factors `start:split` and `split:stop`, and precedes the rows for those."""
    count = len(lengths) - 1
    work, splits = np.zeros((count, count + 1)), np.zeros((count, count + 1), np.int64)
    for stop in range(2, count + 1):
        for start in range(stop - 2, -1, -1):
            for split in range(start + 1, stop):
                cost = work[start, split] + work[split, stop] + lengths[start] * lengths[split] * lengths[stop]
                if split == start + 1 or cost < work[start, stop]:
                    work[start, stop], splits[start, stop] = cost, split
    steps, known = np.zeros((count - 1, 3), np.int64), 1
    steps[0, 2] = count
    for step in steps:
        step[1] = splits[step[0], step[2]]
        for side in range(2):
            if step[side + 1] - step[side] > 1:
                steps[known, 0], steps[known, 2] = step[side], step[side + 1]
                known += 1
    return steps
