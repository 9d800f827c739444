"""Views of an array's parts, and of the whole with its axes turned."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.registry import if_present, implements


def _between(a: Any, axis: int, start: Any, stop: Any) -> Any:
    return np.swapaxes(np.swapaxes(a, axis, 0)[start:stop], axis, 0)


def _share(a: Any, axis: int, count: int, k: int) -> Any:
    """The first few parts take one more item each, which uses up the remainder."""
    least, extra = divmod(a.shape[axis], count)
    start = k * least + min(k, extra)
    return _between(a, axis, start, start + least + (k < extra))


def _cut(a: Any, axis: int, cuts: Any, k: int) -> Any:
    start = index(cuts[k - 1]) if k > 0 else 0
    return _between(a, axis, start, index(cuts[k]) if k < len(cuts) else a.shape[axis])


def _is_count(x: Any) -> bool:
    return not isinstance(x, (list, tuple, range)) and np.ndim(x) == 0


@implements(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    a = np.asarray(ary)
    if not -a.ndim <= axis < a.ndim:
        raise IndexError("tuple index out of range")
    if not _is_count(indices_or_sections):
        return [_cut(a, axis, indices_or_sections, k) for k in range(len(indices_or_sections) + 1)]
    count = int(indices_or_sections)
    if count <= 0:
        raise ValueError("number sections must be larger than 0.")
    return [_share(a, axis, count, k) for k in range(count)]


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    if _is_count(indices_or_sections):
        if not -ary.ndim <= axis < ary.ndim:
            raise IndexError("tuple index out of range")
        if ary.shape[axis] % indices_or_sections:
            raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


def _split_along(ary: Any, indices_or_sections: Any, axis: int, least: int) -> Any:
    if np.ndim(ary) < least:
        raise ValueError(f"this split only works on arrays of {least} or more dimensions")
    return split(ary, indices_or_sections, axis)


@implements(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_along(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0, 1)


@implements(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_along(ary, indices_or_sections, 0, 2)


@implements(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_along(ary, indices_or_sections, 2, 3)


@implements(*if_present(np, "unstack"))
def unstack(x: Any, /, *, axis: int = 0) -> Any:
    if x.ndim == 0:
        raise ValueError("Input array must be at least 1-d.")
    return tuple(np.moveaxis(x, axis, 0))


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    m = np.asarray(m)
    if not isinstance(k, (int, np.integer)):
        unsupported("by a number of turns that is not an integer")
    if len(axes) != 2:
        raise ValueError("len(axes) must be 2.")
    down, across = axes
    if not (-m.ndim <= down < m.ndim and -m.ndim <= across < m.ndim) or (down - across) % m.ndim == 0:
        raise ValueError(f"the axes must be two different ones of the array's {m.ndim}")
    turns = int(k) % 4
    if turns % 2 == 0:
        return np.flip(m, (down, across)) if turns else m[...]
    return np.swapaxes(np.flip(m, across) if turns == 1 else np.flip(m, down), down, across)


@implements(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    if not -a.ndim <= axis < a.ndim:
        raise np.exceptions.AxisError(axis, a.ndim)
    if not -a.ndim <= start <= a.ndim:
        raise np.exceptions.AxisError(start, a.ndim + 1)
    before = start + a.ndim if start < 0 else start
    return np.moveaxis(a, axis, before - int(axis % a.ndim < before))
