"""The kinds of tuples.

One whose length is known only at run time is a list on the heap that nothing else can reach. Where it meets a tuple of
fixed length, that one is copied to the heap.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from kernelyard.tasks.analyze.terms.compounds import Compound, CompoundKind, CompoundType, PlainCompounds, Tuple
from kernelyard.tasks.analyze.terms.lists import (
    GLOBAL_LIST,
    HeapListType,
    Mode,
    Origins,
    copied_to_heap,
    has_conflict,
    heap_lists,
)
from kernelyard.tasks.analyze.terms.protocol import Term, from_signature, join, kind_of, to_result
from kernelyard.tasks.ir.core import FALSE, TRUE, Value
from kernelyard.tasks.model.object_types import CalledType
from kernelyard.tasks.model.record_types import NamedTupleClass, NamedTupleType
from kernelyard.tasks.model.types import TupleType, Type


def _tuple_type(items: tuple[Type, ...], cls: NamedTupleClass | None) -> Type:
    return TupleType(items) if cls is None else NamedTupleType(items, cls)


def _class(kind: Type) -> NamedTupleClass | None:
    return kind.cls if isinstance(kind, NamedTupleType) else None


class _Tuples(CompoundKind[Tuple, TupleType], classes=(Tuple, TupleType, NamedTupleType)):
    def type_of(self, term: Tuple, literals: bool) -> Type:
        return _tuple_type(self.item_types(term, literals), term.cls)

    def assemble(self, kind: TupleType, leaves: Iterator[Value]) -> Term:
        return Tuple(self.items(kind, leaves), _class(kind))

    def join(self, a: Type, b: Type) -> Type | None:
        alike = type(a) is type(b) and len(a.parts) == len(b.parts) and _class(a) == _class(b)
        if alike:
            return _tuple_type(tuple(map(join, a.parts, b.parts)), _class(a))
        lists = heap_lists.get(None)
        if lists is None or not type(a) is type(b) is TupleType:
            return None
        lists.wanted.add(Mode.VARIABLE_TUPLES)
        return _of_any_length(frozenset(), [*a.parts, *b.parts]) if Mode.VARIABLE_TUPLES in lists.modes else None

    def truth(self, term: Tuple) -> Value:
        return TRUE if term.items else FALSE

    def python_class(self, term: Tuple) -> type:
        return tuple

    def from_signature(self, kind: TupleType) -> Type:
        return _tuple_type(tuple(map(from_signature, kind.items)), _class(kind))

    def to_result(self, kind: TupleType) -> Type:
        if (cls := _class(kind)) is not None and not cls.module:
            return super().to_result(kind)
        return _tuple_type(tuple(map(to_result, kind.items)), cls)


@dataclass(slots=True, eq=False)
class VariableTuple(Compound):
    """The list."""

    described = "a tuple whose length is not a constant"


@dataclass(frozen=True, eq=False, repr=False)
class VariableTupleType(CompoundType):
    pass


def is_made_by_copying(kind: Type) -> bool:
    """Whether converting a term to this type may allocate."""
    return isinstance(kind, VariableTupleType) or (isinstance(kind, HeapListType) and kind.origins == GLOBAL_LIST)


def _of_any_length(origins: Origins, items: Sequence[Type]) -> Type | None:
    """Tuples of fixed lengths have no origins, so their items' type stands for one."""
    element = reduce(join, items)
    if has_conflict(element):
        return None
    return VariableTupleType(
        VariableTuple, (), (heap_lists.get().widen(origins or frozenset([(tuple, element)]), items),)
    )


class _VariableTuples(PlainCompounds, classes=(VariableTuple, VariableTupleType)):
    type_class = VariableTupleType

    def join(self, a: Type, b: Type) -> Type | None:
        own, other = (a, b) if isinstance(a, VariableTupleType) else (b, a)
        if type(other) is not TupleType:
            return super().join(a, b)
        (held,) = own.parts
        assert isinstance(held, HeapListType)
        return _of_any_length(held.origins, [held.element, *other.items])

    def flatten(self, term: Compound, kind: CompoundType) -> list[Value]:
        if isinstance(term, Tuple):
            return [copied_to_heap(term.items, kind.items[0])]
        return super().flatten(term, kind)

    def truth(self, term: Compound) -> Value:
        return kind_of(term.items[0]).truth(term.items[0])

    def python_class(self, term: Compound) -> type:
        return tuple

    def to_result(self, kind: CompoundType) -> Type:
        return CalledType("tuple", tuple(map(to_result, kind.items)), "")
