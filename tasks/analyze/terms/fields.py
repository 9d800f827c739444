"""The attributes of an object on the heap, as the type of the one item in a list."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from kernelyard.tasks.analyze.terms.protocol import Kind, Term, join
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.types import OptionalType, Type


@dataclass(frozen=True, eq=False, repr=False)
class FieldsType(Type):
    """Each has a flag that says whether it has been set. The names are sorted, and a join has those of both."""

    names: tuple[str, ...]
    items: tuple[Type, ...]

    def __str__(self) -> str:
        return "attributes"

    @property
    def parts(self) -> tuple[Type, ...]:
        return tuple(map(OptionalType, self.items))

    def locate(self, name: str) -> tuple[int, Type]:
        """The word that is a field's flag, and the type of the value that follows it."""
        position = self.names.index(name)
        return sum(len(part.words) for part in self.parts[:position]), self.items[position]


NO_FIELDS = FieldsType((), ())


class _Fields(Kind[Term, FieldsType], classes=(FieldsType,)):
    """The fields are read and written one at a time, so no term has this type."""

    def type_of(self, term: Term, literals: bool) -> NoReturn:
        raise AssertionError("no term is of this kind")

    def flatten(self, term: Term, kind: Type) -> NoReturn:
        raise AssertionError("no term is of this kind")

    def assemble(self, kind: Type, leaves: Iterator[Value]) -> NoReturn:
        raise AssertionError("no term is of this kind")

    def join(self, a: Type, b: Type) -> Type | None:
        assert isinstance(a, FieldsType) and isinstance(b, FieldsType)
        joined = dict(zip(a.names, a.items, strict=True))
        for name, item in zip(b.names, b.items, strict=True):
            joined[name] = join(joined.get(name, item), item)
        return FieldsType(*zip(*sorted(joined.items()), strict=True))
