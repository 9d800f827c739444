"""Which of a ufunc's loops a kernel's call of it runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.model.types import STRONG, ArrayType, ScalarType, Signature, Type, spell
from kernelyard.tasks.model.ufuncs import Layout
from kernelyard.tasks.resolve.signatures import expand
from kernelyard.tasks.resolve.ufunc_signatures import declared_results

_CATEGORIES = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 2}


class Chosen(NamedTuple):
    #: That of the core function.
    signature: Signature
    #: That of an elementwise one, if it is declared.
    result: ScalarType | None


def items_of(kind: Type) -> ScalarType:
    assert isinstance(kind, ArrayType | ScalarType)
    return kind.dtype if isinstance(kind, ArrayType) else kind


def follows_numba() -> bool:
    return NUMBA in analysis().group.dialects


@cache
def _loops(declared: tuple[str, ...]) -> list[Chosen]:
    results = declared_results(declared, {})
    return [Chosen(each, items_of(results[each]) if each in results else None) for each in expand(declared, {})]


def choose(
    declared: tuple[str, ...], layout: Layout, inputs: Sequence[ScalarType], outputs: Sequence[ScalarType | None]
) -> Chosen:
    """`outputs` has the dtype of each that the call passes, if the core function fills them, and is otherwise empty."""
    if not declared:
        return _for_these(layout, inputs, outputs)
    loops = _loops(declared)
    if not follows_numba():  # NumPy looks for an exact match first.
        exact = [STRONG[kind] for kind in inputs]
        loops = sorted(loops, key=lambda loop: [*map(items_of, loop.signature[: len(inputs)])] != exact)
    for loop in loops:
        dtypes = [*map(items_of, loop.signature)]
        filled = zip(dtypes[len(inputs) :], outputs, strict=False)
        if all(_can_cast(kind, dtype, inputs) for kind, dtype in zip(inputs, dtypes, strict=False)) and all(
            given is None or np.can_cast(to_dtype(dtype), to_dtype(given), "same_kind") for dtype, given in filled
        ):
            return loop
    given = spell((*inputs, *filter(None, outputs)))
    raise CompileError(f"none of the signatures of this ufunc takes {given}", "add one that does to its decorator")


def _can_cast(kind: ScalarType, dtype: ScalarType, inputs: Sequence[ScalarType]) -> bool:
    if follows_numba():
        if kind.kind in "iu" and dtype.kind in "fc" and any(other.kind in "fc" for other in inputs):
            return True
    elif kind.weak:  # A Python number adapts, unless it is of a higher kind than all of NumPy's.
        highest = max((_CATEGORIES[other.kind] for other in inputs if not other.weak), default=-1)
        if all(_CATEGORIES[other.kind] <= highest for other in inputs):
            return "biufc".index(kind.kind) <= "biufc".index(dtype.kind)
    return np.can_cast(to_dtype(STRONG[kind]), to_dtype(dtype))


def _for_these(layout: Layout, inputs: Sequence[ScalarType], outputs: Sequence[ScalarType | None]) -> Chosen:
    """Without declared signatures, it is compiled for the operands' own dtypes."""
    if None in outputs:
        raise CompileError("a gufunc with no declared signatures must be given its outputs")
    ranks = [*map(len, layout.inputs), *(len(core) or 1 for core in layout.outputs)]
    pairs = zip((*inputs, *filter(None, outputs)), ranks, strict=False)
    return Chosen(tuple(ArrayType(kind, rank, "A") if rank else STRONG[kind] for kind, rank in pairs), None)
