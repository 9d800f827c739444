"""Joining arrays as they are laid out in the source: `np.block`, `np.r_` and `np.c_`."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.in_python.arranging import weak_or_array
from kernelyard.tasks.lowerings.numpy.primitives import each
from kernelyard.tasks.lowerings.numpy.registry import implements


def _depth(x: Any) -> int:
    if isinstance(x, tuple):
        raise TypeError("only lists can be used to arrange blocks")
    if not isinstance(x, list):
        return 0
    if len(x) == 0:
        raise ValueError("a list of blocks cannot be empty")
    depths = each(_depth, tuple(x))
    if min(depths) != max(depths):
        raise ValueError("List depths are mismatched.")
    return int(depths[0]) + 1


def _rank(x: Any) -> int:
    return int(max(each(_rank, tuple(x))) if isinstance(x, list) else np.ndim(x))


def _assembled(x: Any, depth: int, rank: int) -> Any:
    if depth == 0:
        return np.array(x, copy=None, ndmin=rank)
    return np.concatenate(each(_assembled, tuple(x), depth - 1, rank), -depth)


@implements(np.block)
def block(arrays: Any) -> Any:
    depth = _depth(arrays)
    return _assembled(arrays, depth, max(depth, _rank(arrays))) if depth else np.array(arrays, order="C")


def _piece(item: Any) -> Any:
    if isinstance(item, str):
        unsupported("with a string of options")
    if not isinstance(item, slice):
        return weak_or_array(item)
    start = 0 if item.start is None else item.start
    if np.iscomplexobj(item.step):
        return np.linspace(start, item.stop, int(abs(item.step)))
    return np.arange(start, item.stop, item.step)


def _converted(piece: Any, dtype: Any) -> Any:
    return np.asarray(piece, dtype)


def _pieces(key: Any) -> Any:
    pieces = each(_piece, key if isinstance(key, tuple) else (key,))
    return each(_converted, pieces, np.result_type(*pieces))


def by_rows(key: Any) -> Any:
    return np.concatenate(each(np.atleast_1d, _pieces(key)))


def _as_column(a: Any) -> Any:
    return np.atleast_2d(a).T if a.ndim < 2 else a


def by_columns(key: Any) -> Any:
    return np.concatenate(each(_as_column, _pieces(key)), -1)
