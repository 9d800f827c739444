"""Turn a workload's call into arguments of exactly one signature.

A workload seldom calls every signature. So that a float32 or Fortran-order job has real data too, numbers are cast
within their kind or up, and arrays are laid out anew.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from kernelyard.tasks.model.types import LIMITS, NONE, ArrayType, ScalarType, Signature, TupleType, Type
from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.objects import parts_by_type

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}


@dataclass(frozen=True)
class Fitted:
    call: Call
    #: Whether these are the workload's own values, with nothing cast or copied.
    exact: bool


class _Incompatible(Exception):
    pass


def fit(call: Call, signature: Signature, function: FunctionType) -> Fitted | None:
    """None if a rank or a kind differs, an integer is out of range, or a default that the signature fixes is not."""
    values = call.values()
    left_out = zip(values[len(signature) :], parameters(function)[len(signature) :], strict=False)
    if len(values) < len(signature) or not all(_is_default(value, p.default) for value, p in left_out):
        return None
    values = values[: len(signature)]
    try:
        fitted = _convert(values, TupleType(signature), {})
    except (_Incompatible, OverflowError):
        return None
    return Fitted(Call.of(fitted), fitted is values)


def bind(function: FunctionType, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The positional and the keyword arguments that pass these values to the leading parameters."""
    pairs = list(zip(parameters(function), values, strict=False))
    keywords = {p.name: value for p, value in pairs if p.kind is p.KEYWORD_ONLY}
    return tuple(values[: len(pairs) - len(keywords)]), keywords


def _is_default(value: Any, default: Any) -> bool:
    if type(value) is not type(default):
        return False
    if isinstance(value, tuple):
        return len(value) == len(default) and all(map(_is_default, value, default))
    return value is None or np.array_equal(value, default, equal_nan=np.asarray(value).dtype.kind in "fc")


def _convert(value: Any, kind: Type, done: dict[tuple[int, Type], Any]) -> Any:
    """The value itself, if it already has the type. `done` keeps an array that is passed twice one array."""
    if isinstance(kind, TupleType) and isinstance(value, tuple) and len(value) == len(kind.items):
        items = tuple(_convert(item, item_kind, done) for item, item_kind in zip(value, kind.items, strict=True))
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if isinstance(kind, ArrayType) and isinstance(value, np.ndarray) and value.ndim == kind.ndim:
        if (id(value), kind) not in done:
            order = kind.layout if kind.layout in ("C", "F") else "K"
            done[id(value), kind] = _cast(value, kind.dtype, order)
        return done[id(value), kind]
    if isinstance(kind, ScalarType) and isinstance(value, int | float | complex | np.generic):
        number = _cast(np.asarray(value), kind, "K")[()]
        number = PYTHON_TYPES[kind.kind](number) if kind.weak else number
        return value if type(number) is type(value) else number
    if kind is NONE and value is None:
        return None
    parts = parts_by_type(value, kind)
    if parts is None or any(_convert(part, wanted, done) is not part for part, wanted in parts):
        raise _Incompatible
    return value


def _cast(array: np.ndarray[Any, Any], kind: ScalarType, order: Any) -> np.ndarray[Any, Any]:
    if _RANKS.get(array.dtype.kind, len(_RANKS)) > _RANKS[kind.kind]:
        raise _Incompatible
    if kind in LIMITS and array.size and not LIMITS[kind][0] <= int(array.min()) <= int(array.max()) <= LIMITS[kind][1]:
        raise _Incompatible
    with np.errstate(over="ignore"):
        return array.astype(f"{kind.kind}{kind.itemsize}", order, copy=False)
