"""What refused code gives, so that analysis can go on to a kernel's other errors without making up new ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.types import Type


class Poison(Term):
    """Whatever is computed from it, or joined with it, is poison too."""


@dataclass(frozen=True, eq=False, repr=False)
class PoisonType(Type):
    def __str__(self) -> str:
        return "the result of refused code"


POISON = Poison()


class _Poisons(Kind[Poison, PoisonType], classes=(Poison, PoisonType)):
    def type_of(self, term: Poison, literals: bool) -> Type:
        return PoisonType()

    def flatten(self, term: Term, kind: PoisonType) -> list[Value]:
        return []

    def assemble(self, kind: PoisonType, leaves: Iterator[Value]) -> Term:
        return POISON

    def join(self, a: Type, b: Type) -> Type | None:
        return PoisonType()
