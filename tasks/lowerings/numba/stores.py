"""Storing a number in an array, which casts it as C does where NumPy would check that it fits."""

from __future__ import annotations

import operator

from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.terms import Array, Scalar, Static, Term, Tuple
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.lowerings.numba.registry import rule
from kernelyard.tasks.model.types import DTYPES, ScalarType


def _cast(value: Term, dtype: ScalarType) -> Term:
    if isinstance(value, Tuple):
        return Tuple([_cast(item, dtype) for item in value.items])
    return (
        astype(value, dtype) if isinstance(value, Scalar) and (value.type.kind != "c" or dtype.kind == "c") else value
    )


@rule(operator.setitem)
def _setitem(target: Term, index: Term, value: Term, /) -> Term | None:
    return apply(operator.setitem, target, index, _cast(value, target.dtype)) if isinstance(target, Array) else None


@rule((Array, "fill"))
def _fill(target: Array, value: Term, /) -> Term:
    return apply(operator.setitem, target, Static(...), _cast(value, target.dtype))


def _constructor(dtype: ScalarType) -> None:
    @rule(to_dtype(dtype).type)
    def construct(x: Term, /) -> Term | None:
        return _cast(x, dtype) if isinstance(x, Scalar) else None


for _dtype in DTYPES:
    _constructor(_dtype)
