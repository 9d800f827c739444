"""The type that two paths agree on where they meet, and how a term becomes that type."""

from __future__ import annotations

from collections.abc import Hashable
from functools import reduce

from kernelyard.tasks.analyze.casting import operand, promote
from kernelyard.tasks.analyze.term_types import (
    CompoundType,
    ConflictType,
    HeapListType,
    MaybeType,
    array_leaves,
    blank_leaves,
    type_of,
)
from kernelyard.tasks.analyze.terms import NOTHING, UNBOUND, Array, Compound, Display, List, Maybe, Scalar, Term
from kernelyard.tasks.ir.core import FALSE, TRUE, Value
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import INT, LIMITS, ArrayType, ScalarType, Type


class Widen(Exception):
    """The lists made at these places must live on the heap and hold this type. Analysis starts again, knowing that."""

    def __init__(self, origins: frozenset[Hashable], element: Type) -> None:
        self.origins, self.element = origins, element


_MISSING = [(missing, type_of(missing)) for missing in (UNBOUND, NOTHING)]


def join(a: Type, b: Type) -> Type:
    if a is b:
        return a
    if isinstance(a, ScalarType) and isinstance(b, ScalarType):
        return promote(a, b)
    for missing, absent in _MISSING:
        if any(side is absent or (isinstance(side, MaybeType) and side.missing is missing) for side in (a, b)):
            sides = [
                s.present if isinstance(s, MaybeType) and s.missing is missing else s for s in (a, b) if s is not absent
            ]
            return MaybeType(reduce(join, sides), missing)
    if isinstance(a, ArrayType) and isinstance(b, ArrayType) and (a.dtype, a.ndim) == (b.dtype, b.ndim):
        shared = a.layout.lower() if a.layout.lower() == b.layout.lower() != "a" else "A"
        return ArrayType(a.dtype, a.ndim, shared)  # type: ignore[arg-type]
    if isinstance(a, CompoundType) and isinstance(b, CompoundType) and _same_structure(a, b):
        tag = a.tag | b.tag if a.kind is Display else a.tag
        return CompoundType(a.kind, tag, tuple(map(join, a.items, b.items)))
    if (first := list_parts(a)) and (second := list_parts(b)):
        origins, element = first[0] | second[0], reduce(join, [*first[1], *second[1]])
        if not isinstance(element, ConflictType):
            if all(isinstance(side, HeapListType) and side.element is element for side in (a, b)):
                return HeapListType(element, origins)
            raise Widen(origins, element)
    return a if isinstance(a, ConflictType) else b if isinstance(b, ConflictType) else ConflictType((a, b))


def _same_structure(a: CompoundType, b: CompoundType) -> bool:
    return a.kind is b.kind and len(a.items) == len(b.items) and (a.kind is Display or a.tag == b.tag)


def list_parts(kind: Type) -> tuple[frozenset[Hashable], tuple[Type, ...]] | None:
    """If it is a list: where it may have been made, and the types of its items."""
    if isinstance(kind, HeapListType):
        return kind.origins, (kind.element,)
    return (kind.tag, kind.items) if isinstance(kind, CompoundType) and kind.kind is Display else None


def leaves(term: Term, kind: Type) -> list[Value]:
    """The IR values that stand for a term, as one of a type that its own has been joined into."""
    if isinstance(kind, ScalarType):
        assert isinstance(term, Scalar)
        number = term.literal if term.type is INT and kind in LIMITS else None
        if number is not None and not LIMITS[kind][0] <= number <= LIMITS[kind][1]:
            raise CompileError(
                f"a variable is {number} on one path and a {kind}, which cannot hold that, on another",
                f"convert the {kind} with `int(...)`",
            )
        return list(operand(term, kind).parts)
    if isinstance(kind, ArrayType):
        assert isinstance(term, Array)
        return array_leaves(term, kind)
    if isinstance(kind, CompoundType):
        assert isinstance(term, Compound)
        return [leaf for item, part in zip(term.items, kind.items, strict=True) for leaf in leaves(item, part)]
    if isinstance(kind, MaybeType):
        if term is kind.missing:
            return [FALSE, *blank_leaves(kind.present)]
        if isinstance(term, Maybe) and term.missing is kind.missing:
            return [term.present, *leaves(term.term, kind.present)]
        return [TRUE, *leaves(term, kind.present)]
    if isinstance(kind, HeapListType):
        assert isinstance(term, List)
        return [term.buffer]
    return []
