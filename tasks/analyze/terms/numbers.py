"""Numbers as a kind of value."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from kernelyard.tasks.analyze.terms import casting
from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.analyze.terms.scalars import Scalar
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.types import PYTHON_CLASSES, ScalarType, Type


@dataclass(frozen=True, eq=False, repr=False)
class LiteralType(Type):
    """A number whose value a callee is specialised on."""

    scalar: ScalarType
    constants: tuple[Value, ...]

    def __str__(self) -> str:
        return str(self.scalar)


class _Numbers(Kind[Scalar, ScalarType | LiteralType], classes=(Scalar, ScalarType, LiteralType)):
    def type_of(self, term: Scalar, literals: bool) -> Type:
        return LiteralType(term.type, tuple(term.parts)) if literals and term.literal is not None else term.type

    def flatten(self, term: Scalar, kind: ScalarType | LiteralType) -> list[Value]:
        if isinstance(kind, LiteralType):
            return []
        return list(term.parts if term.type is kind else casting.astype(term, kind).parts)

    def assemble(self, kind: ScalarType | LiteralType, leaves: Iterator[Value]) -> Term:
        if isinstance(kind, LiteralType):
            return Scalar(kind.scalar, kind.constants)
        return Scalar(kind, (next(leaves), next(leaves)) if kind.kind == "c" else (next(leaves),))

    def family(self, kind: ScalarType | LiteralType) -> Hashable:
        return "number"

    def truth(self, term: Scalar) -> Value:
        return casting.truth(term)

    def python_class(self, term: Scalar) -> type:
        return PYTHON_CLASSES.get(term.type) or to_dtype(term.type).type

    def to_result(self, kind: ScalarType | LiteralType) -> Type:
        return kind
