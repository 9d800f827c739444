"""The types in a GPU kernel's signatures: what fits each, and its words in a launch.

The rules for numbers are those of `python/scalars.c`, which a package for GPUs alone does not have.
"""

from __future__ import annotations

import ctypes
import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import values
from .cuda_arrays import DeviceArray
from .values import CONVERTED, EXACT, UNFIT

#: As `KY_LOOSE`: a contiguous array for a parameter that takes any strides.
LOOSE = 1
_MAX_EXTENT = 2**48
#: A number converts within its kind and to later ones.
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_PYTHON_TYPES = bool, int, float, complex

Parameter: TypeAlias = "Nothing | Number | Array | Items"


def is_boxed(value: object) -> bool:
    """An array without axes passes for a scalar."""
    return (type(value) is np.ndarray or type(value) is DeviceArray) and not value.ndim


def _rank(value: Any) -> int:
    if isinstance(value, np.generic) or is_boxed(value):
        return _RANKS.get(value.dtype.kind, len(_RANKS))
    return next((rank for rank, cls in enumerate(_PYTHON_TYPES) if isinstance(value, cls)), len(_RANKS))


class Nothing:
    def fit(self, value: object) -> int:
        return EXACT if value is None else UNFIT

    def pack(self, value: object) -> Sequence[int]:
        return ()


class Number(NamedTuple):
    dtype: np.dtype[Any]
    #: Whether it is one of Python's.
    weak: bool

    def fit(self, value: object) -> int:
        rank = _RANKS[self.dtype.kind]
        if (
            type(value) is _PYTHON_TYPES[rank]
            if self.weak
            else isinstance(value, np.generic) and value.dtype == self[0]
        ):
            return EXACT
        return CONVERTED if _rank(value) <= rank else UNFIT

    def pack(self, value: Any) -> Sequence[int]:
        """An integer as it is, and the bits of each real number."""
        value, kind, bits = (
            value[()] if isinstance(value, np.ndarray) else value,
            self.dtype.kind,
            8 * self.dtype.itemsize,
        )
        if kind in "biu":
            integer, least = int(value), -(1 << (bits - 1)) if kind == "i" else 0
            if not least <= integer < least + (1 << bits):
                room = "a kernel's int, which has 64 bits" if self.weak else self.dtype.name
                shown = f" {integer}" if integer.bit_length() < 2000 else ""  # Python spells no huge one.
                raise OverflowError(f"integer{shown} out of bounds for {room}")
            return (integer,)
        real = ctypes.c_float if bits == (64 if kind == "c" else 32) else ctypes.c_double
        if isinstance(value, np.integer):  # NumPy rounds its own to float32 in one step, and Python's in two.
            value = value.astype(real)
        number = complex(value)
        parts = (number.real, number.imag) if kind == "c" else (number.real,)
        return [int.from_bytes(real(part), "little") for part in parts]


class Array(NamedTuple):
    dtype: np.dtype[Any]
    ndim: int
    layout: str
    #: The bytes that a stride counts, and those to which the address must be aligned.
    unit: int
    alignment: int
    #: The axes whose strides a launch passes.
    free_axes: tuple[int, ...]

    def fit(self, value: object) -> int:
        if not isinstance(value, DeviceArray) or value.ndim != self.ndim or value.dtype != self.dtype:
            return UNFIT
        if self.is_misaligned(value):
            return UNFIT
        if self.layout != "A":
            return EXACT if value.is_contiguous(self.layout) else UNFIT
        return LOOSE if value.ndim and any(map(value.is_contiguous, "CF")) else EXACT

    def is_misaligned(self, array: DeviceArray) -> bool:
        axes = zip(array.shape, array.strides, strict=True)
        uneven = any(length > 1 and stride % self.unit for length, stride in axes)
        return bool(array.size and (uneven or array.address % self.alignment))

    def pack(self, value: DeviceArray) -> Sequence[int]:
        if value.ndim and (longest := max(value.shape)) > _MAX_EXTENT:
            raise ValueError(f"a kernel takes no axis longer than 2**48, and this one has length {longest}")
        return value.address, *value.shape, *[value.strides[axis] // self.unit for axis in self.free_axes]


class Items(NamedTuple):
    items: tuple[Parameter, ...]
    cls: values.NamedTuples | None = None

    def fit(self, value: object) -> int:
        if not isinstance(value, tuple) or len(value) != len(self.items) or (self.cls and not self.cls.accepts(value)):
            return UNFIT
        return functools.reduce(operator.or_, (item.fit(v) for item, v in zip(self.items, value, strict=True)), EXACT)

    def pack(self, value: Sequence[Any]) -> Sequence[int]:
        """The arguments beyond a signature are constants, and have no words."""
        return [word for item, each in zip(self.items, value, strict=False) for word in item.pack(each)]


def leaves(parameter: Parameter, value: Any) -> Iterator[tuple[Parameter, Any]]:
    """Each number and array of an argument with its type, as far as the tuples of the two agree."""
    if not isinstance(parameter, Items):
        yield parameter, value
    elif isinstance(value, tuple):
        for item, each in zip(parameter.items, value, strict=False):
            yield from leaves(item, each)
