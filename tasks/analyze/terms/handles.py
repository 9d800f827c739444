"""Heap objects that a kernel holds and cannot look into: a library's Python objects, and caught exceptions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.ir.core import TRUE, Value
from kernelyard.tasks.model.object_types import PYTHON_OBJECT, CaughtType, ForeignType, PythonObjectType
from kernelyard.tasks.model.types import Type
from kernelyard.tasks.runtime.shipped.values import look_up


@dataclass(slots=True, eq=False)
class Handle(Term):
    type: ForeignType | CaughtType
    buffer: Value


class _Handles(Kind[Handle, ForeignType | CaughtType], classes=(Handle, ForeignType, CaughtType)):
    def type_of(self, term: Handle, literals: bool) -> Type:
        return term.type

    def flatten(self, term: Handle, kind: Type) -> list[Value]:
        return [term.buffer]

    def assemble(self, kind: ForeignType | CaughtType, leaves: Iterator[Value]) -> Term:
        return Handle(kind, next(leaves))

    def truth(self, term: Handle) -> Value:
        return TRUE

    def python_class(self, term: Handle) -> type:
        kind = term.type
        found: type = look_up(kind.module, kind.name) if isinstance(kind, ForeignType) else super().python_class(term)
        return found

    def to_result(self, kind: Type) -> Type:
        return kind


@dataclass(slots=True, eq=False)
class PythonObject(Term):
    """An object of any class, such as an exception's `args`. Python's own code does all that is done with it."""

    buffer: Value


class _PythonObjects(Kind[PythonObject, PythonObjectType], classes=(PythonObject, PythonObjectType)):
    def type_of(self, term: PythonObject, literals: bool) -> Type:
        return PYTHON_OBJECT

    def flatten(self, term: PythonObject, kind: Type) -> list[Value]:
        return [term.buffer]

    def assemble(self, kind: Type, leaves: Iterator[Value]) -> Term:
        return PythonObject(next(leaves))

    def to_result(self, kind: Type) -> Type:
        return kind
