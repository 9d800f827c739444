"""Objects that are known at compile time, and so have no leaves."""

from __future__ import annotations

import re
import sys
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.dialects.untyped import Unbound
from kernelyard.tasks.ir.core import FALSE, TRUE, Value
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, External, Opaque, UserClass
from kernelyard.tasks.model.object_types import ConstantType, EnumType, ImportedType
from kernelyard.tasks.model.types import NONE, Type
from kernelyard.tasks.resolve.externals import external, is_intrinsic

#: A constant result is stored as text, and Python neither writes nor reads a longer int.
_MAX_DIGITS = sys.int_info.default_max_str_digits


@dataclass(slots=True, eq=False)
class Static(Term):
    """An object known at compile time: None, a string, a dtype, a function, a class, or an int beyond 64 bits."""

    value: Any


NOTHING = Static(None)
UNBOUND = Static(Unbound.UNBOUND)


def static(value: object) -> Static:
    return NOTHING if value is None else UNBOUND if value is Unbound.UNBOUND else Static(value)


#: The user's enums, by the classes that stand for them here.
ENUMS: dict[object, UserClass] = {}


def is_big(term: Term) -> bool:
    return isinstance(term, Static) and type(term.value) is int


@dataclass(frozen=True, eq=False, repr=False)
class StaticType(Type):
    #: Keeps apart objects that compare equal, such as `float` and `np.dtype(float)`.
    cls: type
    value: Any

    def __str__(self) -> str:
        if isinstance(self.value, Callee):
            return "a function"
        if self.cls is int:
            return f"{self.value} (beyond 64 bits)"
        if isinstance(self.value, Opaque):
            return f"something that {self.value.reason}"
        if isinstance(self.value, UserClass | Enum):
            return f"`{self.value}`"
        if hasattr(self.value, "__name__"):
            return f"`{self.value.__name__}`"
        return re.sub(" at 0x[0-9a-f]+", "", repr(self.value))


@dataclass(frozen=True, eq=False, repr=False)
class UnboundType(Type):
    def __str__(self) -> str:
        return "an unbound variable"


UNBOUND_TYPE = UnboundType()


class _Statics(Kind[Static, StaticType], classes=(Static, StaticType)):
    def type_of(self, term: Static, literals: bool) -> Type:
        """`optionals` has the kind of the first two."""
        value = term.value
        return NONE if value is None else UNBOUND_TYPE if value is Unbound.UNBOUND else StaticType(type(value), value)

    def flatten(self, term: Static, kind: StaticType) -> list[Value]:
        return []

    def assemble(self, kind: StaticType, leaves: Iterator[Value]) -> Term:
        return Static(kind.value)

    def family(self, kind: StaticType) -> Hashable:
        return None if kind.cls is int else "static"

    def truth(self, term: Static) -> Value:
        return super().truth(term) if isinstance(term.value, Opaque) else TRUE if term.value else FALSE

    def python_class(self, term: Static) -> type:
        return super().python_class(term) if isinstance(term.value, Opaque) else type(term.value)

    def to_result(self, kind: StaticType) -> Type:
        if kind.cls is int and abs(kind.value) >= 10**_MAX_DIGITS:
            raise CompileError(f"a kernel cannot return an int of more than {_MAX_DIGITS} digits")
        if kind.cls in (str, bytes, int):
            return ConstantType(kind.value)
        if isinstance(kind.value, Enum) and (cls := ENUMS.get(kind.cls)):
            return EnumType(cls, (kind.value.value,))
        if isinstance(kind.value, External):
            return ImportedType(kind.value.module, kind.value.name)
        found = external(kind.value) if callable(kind.value) and not is_intrinsic(kind.value) else None
        return ImportedType(found.module, found.name) if found else super().to_result(kind)
