"""The type of a term, and how terms come apart into IR values to cross a join or a call."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernelyard.tasks.analyze.records import Carried, Holding, Records
from kernelyard.tasks.analyze.terms import (
    MACHINE,
    NOTHING,
    UNBOUND,
    Array,
    Compound,
    Conflict,
    Display,
    List,
    Maybe,
    Scalar,
    Static,
    Term,
    Tuple,
    static,
)
from kernelyard.tasks.dialects.arith import EXACT, MUL, within
from kernelyard.tasks.dialects.array import ADVANCE
from kernelyard.tasks.ir.core import ONE, ZERO, Constant, Value, constant
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Opaque
from kernelyard.tasks.model.record_types import NamedTupleClass, NamedTupleType, RecordsType
from kernelyard.tasks.model.types import (
    BOOLEAN,
    BUFFER,
    INT64,
    MAX_EXTENT,
    NONE,
    ArrayType,
    Layout,
    ListType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
)


@dataclass(frozen=True, eq=False, repr=False)
class StaticType(Type):
    #: Keeps apart objects that compare equal, such as `float` and `np.dtype(float)`.
    kind: type
    value: Any

    def __str__(self) -> str:
        if isinstance(self.value, Callee):
            return "a function"
        if isinstance(self.value, Opaque):
            return f"something that {self.value.reason}"
        return (
            f"`{self.value.__name__}`"
            if hasattr(self.value, "__name__")
            else re.sub(" at 0x[0-9a-f]+", "", repr(self.value))
        )


@dataclass(frozen=True, eq=False, repr=False)
class LiteralType(Type):
    """A number whose value a callee is specialised on."""

    scalar: ScalarType
    parts: tuple[Constant, ...]

    def __str__(self) -> str:
        return str(self.scalar)


@dataclass(frozen=True, eq=False, repr=False)
class CompoundType(Type):
    kind: type[Compound]
    tag: Any
    items: tuple[Type, ...]

    def __str__(self) -> str:
        if self.kind is Tuple:
            named = isinstance(self.tag, NamedTupleClass)
            return str(NamedTupleType(self.items, self.tag) if named else TupleType(self.items))
        if issubclass(self.kind, Carried):
            return str(to_result(self))
        if self.kind is Display:
            return f"[{', '.join(map(str, self.items))}]"
        return {"Closure": "a function", "Text": "str", "Raised": "an exception"}.get(
            self.kind.__name__, f"a {self.kind.__name__.lower()}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class HeapListType(Type):
    element: Type
    origins: frozenset[Hashable]

    def __str__(self) -> str:
        return f"list[{self.element}]"


@dataclass(frozen=True, eq=False, repr=False)
class MaybeType(Type):
    present: Type
    missing: Static

    def __str__(self) -> str:
        return f"{self.present} | None" if self.missing is NOTHING else str(self.present)


@dataclass(frozen=True, eq=False, repr=False)
class ConflictType(Type):
    types: tuple[Type, ...]

    def __str__(self) -> str:
        return " or ".join(map(str, self.types))


def type_of(term: Term, *, literals: bool = False) -> Type:
    if isinstance(term, Scalar):
        return LiteralType(term.type, tuple(term.parts)) if literals and term.literal is not None else term.type  # type: ignore[arg-type]
    if isinstance(term, Array):
        return ArrayType(term.dtype, term.ndim, term.layout)
    if isinstance(term, Static):
        return StaticType(type(term.value), term.value)
    if isinstance(term, Compound):
        return CompoundType(type(term), term.tag, tuple(type_of(item, literals=literals) for item in term.items))
    if isinstance(term, Maybe):
        return MaybeType(type_of(term.term), term.missing)
    if isinstance(term, List):
        return HeapListType(term.element, term.origins)
    if isinstance(term, Conflict):
        return ConflictType(term.types)
    raise CompileError(
        "an iterator can only be looped over", "write `zip`, `enumerate` or `reversed` in the `for` itself"
    )


NONE_TYPE, UNBOUND_TYPE = type_of(NOTHING), type_of(UNBOUND)


def parts_of(kind: Type) -> Iterator[Type]:
    """A type and every type inside it."""
    yield kind
    if isinstance(kind, CompoundType):
        for item in kind.items:
            yield from parts_of(item)
    elif isinstance(kind, MaybeType | HeapListType):
        yield from parts_of(kind.present if isinstance(kind, MaybeType) else kind.element)


def free_axes(kind: ArrayType) -> range:
    """The axes whose strides do not follow from the layout."""
    return {"A": range(kind.ndim), "c": range(kind.ndim - 1), "f": range(1, kind.ndim)}.get(kind.layout, range(0))


def leaf_types(kind: Type) -> list[Type]:
    if isinstance(kind, ScalarType):
        return [MACHINE[kind]] * (2 if kind.kind == "c" else 1)
    if isinstance(kind, ArrayType):
        return [BUFFER, *[INT64] * (kind.ndim + len(free_axes(kind)))]
    if isinstance(kind, CompoundType):
        return [leaf for item in kind.items for leaf in leaf_types(item)]
    if isinstance(kind, MaybeType):
        return [BOOLEAN, *leaf_types(kind.present)]
    return [BUFFER] if isinstance(kind, HeapListType) else []


def blank_leaves(kind: Type) -> list[Value]:
    return [constant(leaf, 0) for leaf in leaf_types(kind)]


def array_leaves(array: Array, kind: ArrayType) -> list[Value]:
    start = ADVANCE(array.buffer, array.offset, detail=array.dtype)
    return [start, *array.shape, *(array.strides[axis] for axis in free_axes(kind))]


def packed_strides(shape: Sequence[Value], order: Layout = "C") -> tuple[Value, ...]:
    strides: list[Value] = [ONE]
    for length in shape[:0:-1] if order == "C" else shape[:-1]:
        strides.append(MUL(strides[-1], length, detail=EXACT))
    return tuple(strides[::-1] if order == "C" else strides)[: len(shape)]


def extent(length: Value) -> Value:
    return within(length, 0, MAX_EXTENT)


def assemble(kind: Type, leaves: Iterator[Value]) -> Term:
    if isinstance(kind, ScalarType):
        return Scalar(kind, (next(leaves), next(leaves)) if kind.kind == "c" else (next(leaves),))
    if isinstance(kind, ArrayType):
        buffer, shape = next(leaves), tuple(extent(next(leaves)) for _ in range(kind.ndim))
        if kind.layout in ("C", "F"):
            strides = packed_strides(shape, kind.layout)
        else:
            strides = tuple(next(leaves) if axis in free_axes(kind) else ONE for axis in range(kind.ndim))
        return Array(kind.dtype, buffer, ZERO, shape, strides)
    if isinstance(kind, StaticType):
        return static(kind.value)
    if isinstance(kind, LiteralType):
        return Scalar(kind.scalar, kind.parts)
    if isinstance(kind, CompoundType):
        return kind.kind([assemble(item, leaves) for item in kind.items], kind.tag)
    if isinstance(kind, MaybeType):
        return Maybe(next(leaves), assemble(kind.present, leaves), kind.missing)
    if isinstance(kind, HeapListType):
        return List(next(leaves), kind.element, kind.origins)
    assert isinstance(kind, ConflictType)
    return Conflict(kind.types)


def from_signature(kind: Type) -> Type:
    if isinstance(kind, TupleType):
        tag = kind.cls if isinstance(kind, NamedTupleType) else None
        return CompoundType(Tuple, tag, tuple(map(from_signature, kind.items)))
    if isinstance(kind, RecordsType):
        return CompoundType(Records, Holding(kind.element, kind.single), (kind.carrier,))
    return NONE_TYPE if kind is NONE else kind


def to_result(kind: Type) -> Type:
    """The type by which the runtime knows what a kernel returns."""
    if isinstance(kind, ScalarType | ArrayType):
        return kind
    if kind is NONE_TYPE:
        return NONE
    if isinstance(kind, CompoundType) and kind.kind is Tuple and kind.tag is None:
        return TupleType(tuple(map(to_result, kind.items)))
    if isinstance(kind, CompoundType) and isinstance(kind.tag, NamedTupleClass):
        return NamedTupleType(tuple(map(to_result, kind.items)), kind.tag)
    if isinstance(kind, CompoundType) and issubclass(kind.kind, Carried) and isinstance(kind.items[0], ArrayType):
        return RecordsType(kind.tag.element, kind.items[0], "A", kind.tag.single, "")
    if isinstance(kind, MaybeType):
        return OptionalType(to_result(kind.present))
    if isinstance(kind, HeapListType):
        return ListType(to_result(kind.element))
    if isinstance(kind, ConflictType):
        raise CompileError(f"the result is {kind}, depending on the path taken", "return one kind of value everywhere")
    raise CompileError(f"a kernel cannot return {kind}", "return numbers, arrays, None, or tuples and lists of them")
