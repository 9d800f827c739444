"""Arrays as sets."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms import Static, Term, Tuple
from kernelyard.tasks.lowerings.numpy.registry import if_present, implements, primitive
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.record_types import NamedTupleClass

UNIQUE_TAKES_SORTED = versions.unique_takes_sorted()


def _members(a: Any, assume_unique: bool) -> Any:
    return np.reshape(a, -1) if assume_unique else np.unique(a)


@implements(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return np.unique(np.concatenate((ar1, ar2), None))


@implements(np.intersect1d)
def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False) -> Any:
    """An item of both is next to itself once the two are sorted together."""
    if not return_indices:
        merged = np.sort(np.append(_members(ar1, assume_unique), _members(ar2, assume_unique)))
        return merged[np.flatnonzero(merged[:-1] == merged[1:])]
    (left, from_left), (right, from_right) = _with_places(ar1, assume_unique), _with_places(ar2, assume_unique)
    both = np.append(left, right)
    order = np.argsort(both, stable=True)
    pairs = np.flatnonzero(both[order[:-1]] == both[order[1:]])
    first, second = order[pairs], order[pairs + 1] - len(left)
    if assume_unique:
        return both[first], first, second
    return both[first], from_left[first], from_right[second]


def _with_places(a: Any, assume_unique: bool) -> Any:
    return (np.reshape(a, -1), np.zeros(0, np.intp)) if assume_unique else np.unique(a, return_index=True)


@implements(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    merged = np.sort(np.concatenate((ar1, ar2) if assume_unique else (np.unique(ar1), np.unique(ar2)), None))
    alone = np.ones(len(merged), np.bool_)
    alone[1:] = merged[1:] != merged[:-1]
    alone[:-1] &= merged[1:] != merged[:-1]
    return merged[alone]


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    items = _members(ar1, assume_unique)
    return items[np.isin(items, ar2, invert=True)]


@implements(*if_present(np, "in1d"))
def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    return np.isin(np.reshape(ar1, -1), ar2, assume_unique, invert)


@primitive
def as_result_of(function: Static, items: Tuple) -> Term:
    """A tuple as the namedtuple that one of these functions gives."""
    cls = type(function.value(np.zeros(0)))
    return Tuple(items.items, NamedTupleClass(cls.__module__, cls.__qualname__, cls._fields))


@implements(np.unique_values)
def unique_values(x: Any) -> Any:
    return np.unique(x, equal_nan=False, sorted=False) if UNIQUE_TAKES_SORTED else np.unique(x, equal_nan=False)


@implements(np.unique_counts)
def unique_counts(x: Any) -> Any:
    return as_result_of(np.unique_counts, np.unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Any) -> Any:
    return as_result_of(np.unique_inverse, np.unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_all)
def unique_all(x: Any) -> Any:
    return as_result_of(np.unique_all, np.unique(x, True, True, True, equal_nan=False))
