"""Numbers as a kind of value. Where paths meet they promote, as NumPy's operands do."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelyard.tasks.analyze.terms import casting
from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.analyze.terms.scalars import Scalar
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import INT, LIMITS, PYTHON_CLASSES, ScalarType, Type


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
        number = term.literal if term.type is INT and kind in LIMITS else None
        if number is not None and not LIMITS[kind][0] <= number <= LIMITS[kind][1]:
            raise CompileError(
                f"a variable is {number} on one path and a {kind}, which cannot hold that, on another",
                f"convert the {kind} with `int(...)`",
            )
        return list(casting.operand(term, kind).parts)

    def assemble(self, kind: ScalarType | LiteralType, leaves: Iterator[Value]) -> Term:
        if isinstance(kind, LiteralType):
            return Scalar(kind.scalar, kind.constants)
        return Scalar(kind, (next(leaves), next(leaves)) if kind.kind == "c" else (next(leaves),))

    def join(self, a: Type, b: Type) -> Type | None:
        return casting.promote(a, b) if isinstance(a, ScalarType) and isinstance(b, ScalarType) else None

    def truth(self, term: Scalar) -> Value:
        return casting.truth(term)

    def python_class(self, term: Scalar) -> type:
        return PYTHON_CLASSES.get(term.type) or to_dtype(term.type).type

    def to_result(self, kind: ScalarType | LiteralType) -> Type:
        return kind
