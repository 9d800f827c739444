"""Whether a signature takes a parameter's default, which decides whether a stub lets a call leave it out."""

from __future__ import annotations

import ast
import functools
from typing import Any

from kernelyard.tasks.model.functions import External
from kernelyard.tasks.model.object_types import (
    SLICE,
    EnumType,
    HashTableType,
    NamedFunctionType,
    StringType,
)
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType
from kernelyard.tasks.model.types import (
    LIMITS,
    NONE,
    STRONG,
    WEAK_TYPES,
    ArrayType,
    ListType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
)

#: A scalar converts to those of its own rank and of later ones.
_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}


@functools.lru_cache(maxsize=4096)
def default_value(expression: str) -> Any:
    """The value that the built package gives `Parameter.default`, except that a library's function stays a name."""
    try:
        return ast.literal_eval(expression)
    except ValueError:
        from kernelyard.tasks.runtime.shipped.values import VOCABULARY  # It imports NumPy.

        return eval(expression, {**VOCABULARY, "external": External})


def takes(type_: Type, value: Any, converting: bool) -> bool:
    match type_:
        case ScalarType() if type(value) in WEAK_TYPES:
            own = WEAK_TYPES[type(value)]
            low, high = LIMITS.get(STRONG[type_], (None, None))
            reaches = own is type_ or (converting and _RANKS[own.kind] <= _RANKS[type_.kind])
            return reaches and (low is None or low <= value <= high)
        case ScalarType():
            if getattr(value, "ndim", None) != 0 or value.dtype.kind not in _RANKS:
                return False
            return _has_dtype(value, STRONG[type_]) or (converting and _RANKS[value.dtype.kind] <= _RANKS[type_.kind])
        case ArrayType():
            return type(value).__name__ == "ndarray" and value.ndim == type_.ndim and _has_dtype(value, type_.dtype)
        case RecordsType():
            return getattr(value, "ndim", None) == type_.carrier.ndim and value.dtype.kind == "V"
        case TupleType():
            if not isinstance(value, tuple) or len(value) != len(type_.items):
                return False
            named = not isinstance(type_, NamedTupleType) or getattr(value, "_fields", None) == type_.cls.fields
            return named and all(takes(*pair, converting) for pair in zip(type_.items, value, strict=True))
        case OptionalType():
            return value is None or takes(type_.present, value, converting)
        case ListType():
            return type(value) is list and all(takes(type_.element, item, converting) for item in value)
        case HashTableType() if type(value).__name__ == type_.name:
            columns = zip(type_.item_types, (value, value.values()) if type(value) is dict else (value,), strict=True)
            return all(takes(kinds[0], item, converting) for kinds, column in columns for item in column)
        case StringType():
            return type(value) is type_.cls
        case EnumType():
            return (type(value).__module__, type(value).__qualname__) == (type_.cls.module, type_.cls.name)
        case NamedFunctionType():
            return isinstance(value, External) and value == type_.function
    return type(value) is slice if type_ is SLICE else type_ is NONE and value is None


def _has_dtype(value: Any, dtype: ScalarType) -> bool:
    return (value.dtype.kind, value.dtype.itemsize) == (dtype.kind, dtype.itemsize)
