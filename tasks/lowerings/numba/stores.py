"""Storing a number in an array, which casts it as C does where NumPy would check that it fits."""

from __future__ import annotations

import operator
from typing import Any

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Array, Packed, Records, Scalar, Static, Term, Tuple
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.lowerings.numba.registry import lowers, rule
from kernelyard.tasks.lowerings.numpy import dialect as numpy
from kernelyard.tasks.lowerings.numpy.grids import Flat
from kernelyard.tasks.model.types import DTYPES, ScalarType


def as_stored(value: Term, dtype: ScalarType) -> Term:
    if isinstance(value, Tuple):
        return Tuple([as_stored(item, dtype) for item in value.items])
    return (
        astype(value, dtype) if isinstance(value, Scalar) and (value.type.kind != "c" or dtype.kind == "c") else value
    )


@rule(operator.setitem)
def _setitem(target: Term, index: Term, value: Term, /) -> Term | None:
    dtype = _dtype_at(target, index)
    if isinstance(target, Array) and isinstance(value, Array):
        # NumPy lets a vector overwrite itself if their strides differ. Library code reads it first, as Numba does.
        return compiled(_store_array)(target, index, value)
    return apply(operator.setitem, target, index, as_stored(value, dtype)) if dtype else None


def _store_array(target: Any, index: Any, value: Any) -> None:
    target[index] = value


def _dtype_at(target: Term, index: Term) -> ScalarType | None:
    if isinstance(target, Records) and isinstance(index, Static) and isinstance(index.value, str):
        field = apply(operator.getitem, target, index)
        return field.type if isinstance(field, Scalar) else _dtype_at(field, NOTHING)
    if isinstance(target, Flat):
        return _dtype_at(target.items[0], NOTHING)
    return target.element if isinstance(target, Packed) else target.dtype if isinstance(target, Array) else None


@lowers((Records, "__setattr__"))
def _set_attribute(owner: Records, name: Term, value: Term, /) -> Term:
    known = analysis().in_authors_code and isinstance(name, Static) and name.value in owner.element.by_name
    dtype = _dtype_at(owner, name) if known else None
    result: Term = numpy.lowerings[Records, "__setattr__"](owner, name, as_stored(value, dtype) if dtype else value)
    return result


@rule((Array, "fill"))
def _fill(target: Array, value: Term, /) -> Term:
    return apply(operator.setitem, target, Static(...), as_stored(value, target.dtype))


def _constructor(dtype: ScalarType) -> None:
    @rule(to_dtype(dtype).type)
    def construct(x: Term, /) -> Term | None:
        return as_stored(x, dtype) if isinstance(x, Scalar) else None


for _dtype in DTYPES:
    _constructor(_dtype)
