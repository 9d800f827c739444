"""Packing booleans into bytes, and bytes into bits."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import trusted, unsupported
from kernelyard.tasks.lowerings.numpy.primitives import resized
from kernelyard.tasks.lowerings.numpy.registry import implements


def _shift(k: int, bitorder: str) -> int:
    if bitorder not in ("big", "little"):
        unsupported("with this `bitorder`")
    return 7 - (k & 7) if bitorder == "big" else k & 7


def _rows(a: Any, axis: Any) -> Any:
    return np.moveaxis(np.atleast_1d(a), axis, -1) if axis is not None else a.reshape(-1)


def _zeros(a: Any, axis: Any, length: int) -> Any:
    if axis is None or a.ndim < 2:
        return np.zeros(length, np.uint8)
    return np.zeros_like(a, np.uint8, "A", shape=resized(a, axis, length))


@implements(np.packbits)
@trusted
def packbits(a: Any, /, axis: Any = None, bitorder: str = "big") -> Any:
    a = np.asarray(a)
    if a.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    rows = _rows(a, axis)
    made = _zeros(a, axis, (rows.shape[-1] + 7) >> 3)
    packed = _rows(made, axis)
    for at in np.ndindex(rows.shape[:-1]):
        for k, item in enumerate(rows[at]):
            packed[at][k >> 3] |= np.uint8(int(item != 0) << _shift(k, bitorder))
    return made


@implements(np.unpackbits)
@trusted
def unpackbits(a: Any, /, axis: Any = None, count: Any = None, bitorder: str = "big") -> Any:
    a = np.asarray(a)
    if a.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    rows = _rows(a, axis)
    present = 8 * rows.shape[-1]
    length = present if count is None else index(count) + (present if count < 0 else 0)
    if length < 0:
        raise ValueError("-count larger than number of elements")
    made = _zeros(a, axis, length)
    bits = _rows(made, axis)
    for at in np.ndindex(rows.shape[:-1]):
        for k in range(min(length, present)):
            bits[at][k] = rows[at][k >> 3] >> _shift(k, bitorder) & 1
    return made
