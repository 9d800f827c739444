"""The types of a user's operation, which its author spells as the classes of Python's and NumPy's real numbers."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from kernelyard.tasks.model.types import BOOL, DTYPES, FLOAT, INT, LIMITS, ScalarType

CLASSES: dict[ScalarType, type] = {BOOL: bool, INT: int, FLOAT: float}
CLASSES |= {dtype: np.dtype(f"{dtype.kind}{dtype.itemsize}").type for dtype in DTYPES if dtype.kind != "c"}

_TYPES = {cls: kind for kind, cls in CLASSES.items()}
_TYPES |= {np.longlong: _TYPES[np.int64], np.ulonglong: _TYPES[np.uint64]}
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2}


def scalar_type(cls: Any) -> ScalarType:
    if not isinstance(cls, type) or cls not in _TYPES:
        name = cls.__name__ if isinstance(cls, type) else repr(cls)
        raise TypeError(f"{name} is not bool, int, float or the class of one of NumPy's real numbers")
    return _TYPES[cls]


def converts(source: type, target: type) -> bool:
    """As in a ufunc: Python's numbers go within or up the kinds, and NumPy's only where that is safe."""
    given, wanted = scalar_type(source), scalar_type(target)
    return _RANKS[given.kind] <= _RANKS[wanted.kind] if given.weak else np.can_cast(source, target)


def fitted(value: Any, cls: type) -> Any:
    """An evaluator's result as a register would hold it: an integer wraps, and a float is rounded."""
    kind = scalar_type(cls)
    if value is None:
        raise TypeError("the evaluator returned None")
    if kind in LIMITS:
        low, high = LIMITS[kind]
        value = (operator.index(bool(value) if isinstance(value, np.bool) else value) - low) % (high - low + 1) + low
    return cls(value)
