"""New arrays. Numbers are cast as C does, and ranges are in double precision whatever their ends are."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Array, List, ListLiteral, Scalar, Static, Term, Tuple, scalar
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.lowerings.numba.numbers import are_numbers, unify
from kernelyard.tasks.lowerings.numba.registry import rule
from kernelyard.tasks.lowerings.numba.stores import as_stored
from kernelyard.tasks.model.types import FLOAT64, INT64

_ZERO, _ONE, _FIFTY = (scalar(INT64, value) for value in (0, 1, 50))


@rule(np.full)
def _full(shape: Term, fill_value: Term, dtype: Term) -> Term | None:
    if type(fill_value) is not Scalar or dtype is NOTHING:
        return None
    return apply(np.full, shape, as_stored(fill_value, arguments.dtype(dtype)), dtype)


@rule(np.full_like)
def _full_like(a: Term, fill_value: Term, dtype: Term = NOTHING) -> Term | None:
    if type(a) is not Array or type(fill_value) is not Scalar:
        return None
    kind = a.dtype if dtype is NOTHING else arguments.dtype(dtype)
    return apply(np.full_like, a, as_stored(fill_value, kind), dtype)


def _with_items_cast(source: Term, dtype: Term) -> Term:
    """A tuple's items are cast one by one, so a large integer beside a float keeps its digits."""
    if isinstance(source, Tuple):
        return Tuple([_with_items_cast(item, dtype) for item in source.items])
    return as_stored(source, arguments.dtype(dtype)) if type(source) is Scalar else source


def _define_conversion(function: Any) -> None:
    @rule(function)
    def convert(source: Term, /, dtype: Term) -> Term | None:
        if dtype is NOTHING or not isinstance(source, Scalar | Tuple | List | ListLiteral):
            return None
        return apply(np.astype, apply(np.array, _with_items_cast(source, dtype)), dtype)


_define_conversion(np.array)
_define_conversion(np.asarray)


def _steps(start: Any, stop: Any, step: Any, dtype: Any) -> Any:
    if step == 0:
        raise ValueError("Maximum allowed size exceeded")
    count = max(int(np.ceil(np.float64(stop - start) / np.float64(step))), 0)
    return (start + np.arange(count).astype(step.dtype) * step).astype(dtype)


@rule(np.arange)
def _arange(start: Term, /, stop: Term = NOTHING, step: Term = NOTHING, dtype: Term = NOTHING) -> Term | None:
    given: Any = [_ZERO, start] if stop is NOTHING else [start, stop]
    given.append(_ONE if step is NOTHING else step)
    if not are_numbers(*given) or any(x.type.kind == "c" for x in given):
        return None
    kind = FLOAT64 if any(x.type.kind == "f" for x in given) else INT64
    result = Static(to_dtype(kind)) if dtype is NOTHING else dtype
    if kind is INT64 and dtype is NOTHING and step is NOTHING:
        return apply(np.arange, *(astype(x, INT64) for x in given[:2]))
    return compiled(_steps)(*(astype(x, kind) for x in given), result)


def _define_spacing(function: Any) -> None:
    @rule(function)
    def spaced(start: Any, stop: Any, num: Term = _FIFTY) -> Term | None:
        if not are_numbers(start, stop):
            return None
        kind = unify((start.type, stop.type, FLOAT64))
        return apply(function, astype(start, kind), astype(stop, kind), num)


for _function in np.linspace, np.logspace, np.geomspace:
    _define_spacing(_function)
