"""Objects that are a fixed number of terms: tuples, and the ones that differ from those only by constant fields."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from kernelyard.tasks.analyze.terms.protocol import (
    Kind,
    Term,
    assemble,
    flatten,
    join,
    to_result,
    type_of,
)
from kernelyard.tasks.dialects.flow import ExceptionClass
from kernelyard.tasks.ir.core import TRUE, Procedure, Value
from kernelyard.tasks.model.object_types import CalledType
from kernelyard.tasks.model.record_types import NamedTupleClass
from kernelyard.tasks.model.types import Type


@dataclass(slots=True, eq=False)
class Compound(Term):
    #: How a message names one.
    described: ClassVar[str]
    items: Sequence[Term]


C = TypeVar("C", bound=Compound)
K = TypeVar("K", bound=Type)


class CompoundKind(Kind[C, K]):
    """A kind that is flattened item by item. Its type's `parts` are the items' types."""

    def item_types(self, term: C, literals: bool) -> tuple[Type, ...]:
        return tuple(type_of(item, literals=literals) for item in term.items)

    def items(self, kind: K, leaves: Iterator[Value]) -> list[Term]:
        return [assemble(part, leaves) for part in kind.parts]

    def flatten(self, term: C, kind: K) -> list[Value]:
        return [leaf for item, part in zip(term.items, kind.parts, strict=True) for leaf in flatten(item, part)]

    def parts(self, term: C) -> Sequence[Term]:
        return term.items


@dataclass(slots=True, eq=False)
class Tuple(Compound):
    #: For a namedtuple.
    cls: NamedTupleClass | None = None


@dataclass(slots=True, eq=False)
class Slice(Compound):
    """Start, stop and step, each an int or None."""

    described = "a slice"


@dataclass(slots=True, eq=False)
class Range(Compound):
    """Start, stop and step."""

    described = "a range"
    #: Whether it is a `prange`.
    parallel: bool = False


@dataclass(slots=True, eq=False)
class Closure(Compound):
    """Captured variables, then defaults."""

    described = "a function"
    procedure: Procedure
    #: Whether the captured variables may yet be assigned to.
    changing: bool


@dataclass(slots=True, eq=False)
class Method(Compound):
    """A lowering with its first arguments, such as the receiver."""

    described = "a method"
    lowering: Callable[..., Term]


@dataclass(slots=True, eq=False)
class ExceptionObject(Compound):
    """An exception's arguments."""

    described = "an exception"
    cls: ExceptionClass


@dataclass(slots=True, eq=False)
class Flags(Compound):
    """The array's memory, and whether it is in C's order, in Fortran's, and writeable."""

    described = "an array's flags"


@dataclass(frozen=True, eq=False, repr=False)
class CompoundType(Type):
    cls: type[Compound]
    #: The values of the term's fields, other than `items`.
    fields: tuple[Hashable, ...]
    items: tuple[Type, ...]

    def __str__(self) -> str:
        return self.cls.described

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.items


class PlainCompounds(
    CompoundKind[Compound, CompoundType],
    classes=(Slice, Range, Closure, Method, ExceptionObject, Flags, CompoundType),
):
    """A subclass gives this kind to another compound."""

    type_class = CompoundType

    def type_of(self, term: Compound, literals: bool) -> Type:
        names: Any = type(term).__match_args__[1:]
        return self.type_class(
            type(term), tuple(getattr(term, name) for name in names), self.item_types(term, literals)
        )

    def assemble(self, kind: CompoundType, leaves: Iterator[Value]) -> Term:
        return kind.cls(self.items(kind, leaves), *kind.fields)

    def join(self, a: Type, b: Type) -> Type | None:
        if not (isinstance(a, CompoundType) and isinstance(b, CompoundType)):
            return None
        alike = (a.cls, a.fields, len(a.items)) == (b.cls, b.fields, len(b.items))
        return type(a)(a.cls, a.fields, tuple(map(join, a.items, b.items))) if alike else None

    def family(self, kind: CompoundType) -> Hashable:
        return "static" if kind.cls is Closure else None

    def truth(self, term: Compound) -> Value:
        return TRUE if isinstance(term, Slice | Closure | Method | ExceptionObject) else super().truth(term)

    def python_class(self, term: Compound) -> type:
        return {Range: range, Slice: slice}.get(type(term)) or super().python_class(term)

    def to_result(self, kind: CompoundType) -> Type:
        if kind.cls not in (Range, Slice):
            return super().to_result(kind)
        return CalledType(kind.cls.__name__.lower(), tuple(map(to_result, kind.items)), "")


class _Called(PlainCompounds, classes=(CalledType,)):
    def from_signature(self, kind: Any) -> Type:
        return CompoundType(Slice, (), kind.items)
