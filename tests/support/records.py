"""Structured dtypes and namedtuples, and how to compare a kernel that uses them with CPython."""

import collections
import copy
from typing import NamedTuple

import numpy as np

from kernelyard.tasks.resolve.declared import types_of
from kernelyard.tasks.resolve.signatures import parse_signature
from support import compare

_FIELDS = [
    ("id", "i4"),
    ("mass", "f8"),
    ("position", "f8", (3,)),
    ("alive", "?"),
    ("spin", "c16"),
    ("cell", [("row", "i2"), ("weight", "f4")]),
    ("trail", [("at", "u1"), ("value", "f4", (2, 2))], (2,)),
    ("label", "S3"),
]
Aligned, Packed = np.dtype(_FIELDS, align=True), np.dtype(_FIELDS)
Pair = np.dtype([("x", "f8"), ("y", "f8")])

Point = collections.namedtuple("Point", "x y")


class Options(NamedTuple):
    origin: "Point(float, float)"
    weights: "float64[:]"  # noqa: F821
    steps: int = 2


TYPES = types_of(globals())


def signature(text):
    return parse_signature(text, TYPES)


def sample(dtype, *shape):
    """Each number is different, and the padding is not zero."""
    array = np.full((*shape, dtype.itemsize), 0xA5, np.uint8).view(dtype).reshape(shape)

    def fill(view, start):
        for number, name in enumerate(view.dtype.names or ()):
            fill(view[name], 3 * start + number)
        if not view.dtype.names:
            counted = (start + np.arange(view.size).reshape(view.shape)) % 50
            view[...] = counted % 2 if view.dtype.kind == "b" else counted * (1 + 1j if view.dtype.kind == "c" else 1)

    fill(array, 1)
    return array


def opened(value):
    """The same data with records taken apart, so that `compare.assert_same` can judge it."""
    if isinstance(value, np.ndarray | np.void) and value.dtype.names:
        parts = [opened(np.asarray(value)[name]) for name in value.dtype.names]
        return [isinstance(value, np.void), value.itemsize, *parts]
    if isinstance(value, np.ndarray) and value.dtype.kind == "S":
        return list(value.tobytes())
    if isinstance(value, tuple | list):
        return getattr(type(value), "_make", type(value))(map(opened, value))
    return value


def agree(kernel, function, *calls):
    """The result, the exception's type, and the arguments afterwards."""
    for call in calls:
        theirs, ours = (call() if callable(call) else copy.deepcopy(call) for _ in range(2))
        (expected, expected_error), (got, error) = compare.outcome(function, theirs), compare.outcome(kernel, ours)
        assert error is expected_error
        compare.assert_same(opened(got), opened(expected), rtol=1e-12)
        compare.assert_same(opened(ours), opened(theirs), rtol=1e-12)


def same(function, text, *calls, group="numpy"):
    kernel = compare.compiled(function, signature(text), group)
    agree(kernel, function, *calls)
    return kernel
