"""Give a call's records and namedtuples their types back. A `Call` keeps only their bytes and their items."""

from __future__ import annotations

import collections
import functools
import sys
from types import FunctionType
from typing import Any

import numpy as np

from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType, numpy_spelling
from kernelyard.tasks.model.types import NONE, Signature, TupleType, Type
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.coercion import Fitted, fit


def dtype_of(kind: RecordsType) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(numpy_spelling(kind.element))
    return dtype


def typed_values(call: Call, signature: Signature) -> tuple[Any, ...]:
    """A new copy of the arguments, as the signature says that they are."""
    return tuple(map(typed, call.values(), signature))


def typed(value: Any, kind: Type) -> Any:
    if isinstance(kind, RecordsType):
        return (
            np.frombuffer(bytearray(value.tobytes()), dtype_of(kind))[0] if kind.single else value.view(dtype_of(kind))
        )
    if isinstance(kind, NamedTupleType):
        path = kind.cls.name.split(".")
        cls = functools.reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(kind.cls.module))
        make: Any = cls or collections.namedtuple(path[-1], kind.cls.fields)
        return make._make(map(typed, value, kind.items))
    return tuple(map(typed, value, kind.items)) if isinstance(kind, TupleType) else value


def fit_with_records(call: Call, signature: Signature, function: FunctionType) -> Fitted | None:
    """As `fit`, which is shown None in the place of each record argument. Those are taken as they are."""
    places = [place for place, kind in enumerate(signature) if isinstance(kind, RecordsType)]
    values = list(call.values())
    if not places or len(values) < len(signature):
        return fit(call, signature, function)
    if not all(_holds(values[place], signature[place]) for place in places):
        return None
    others = Call.of([None if place in places else value for place, value in enumerate(values)])
    fitted = fit(others, tuple(NONE if place in places else kind for place, kind in enumerate(signature)), function)
    if fitted is None:
        return None
    merged = [values[place] if place in places else value for place, value in enumerate(fitted.call.values())]
    return Fitted(Call.of(merged), fitted.exact)


def _holds(value: Any, kind: Type) -> bool:
    return (
        isinstance(kind, RecordsType)
        and isinstance(value, np.void if kind.single else np.ndarray)
        and value.dtype.kind == "V"
        and (value.ndim, value.dtype.itemsize) == (kind.carrier.ndim, kind.element.itemsize)
    )
