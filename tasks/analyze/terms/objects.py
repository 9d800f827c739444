"""Instances of the user's classes, members of enums, and generators.

An instance is a list of one item, whose type has every attribute that is ever set. So it is typed, joined, owned and
interpreted as a list is, and one that could hold itself is refused. The cells of variables are instances with no class.
"""

from __future__ import annotations

import enum
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from types import GeneratorType
from typing import Any

from kernelyard.tasks.analyze.terms.compounds import Compound, CompoundType, PlainCompounds
from kernelyard.tasks.analyze.terms.fields import FieldsType
from kernelyard.tasks.analyze.terms.lists import HeapListType, heap_lists
from kernelyard.tasks.analyze.terms.protocol import Term, from_signature, to_result
from kernelyard.tasks.analyze.terms.statics import ENUMS, Static
from kernelyard.tasks.ir.core import TRUE, Value
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import UserClass
from kernelyard.tasks.model.object_types import InstanceType
from kernelyard.tasks.model.types import Type
from kernelyard.tasks.runtime.shipped.objects import enum_like


@dataclass(slots=True, eq=False)
class Instance(Compound):
    """The list."""

    described = "an object"
    cls: UserClass | None


@dataclass(slots=True, eq=False)
class ConstantObject(Compound):
    """The attributes of a global."""

    described = "a global object"
    cls: UserClass
    names: tuple[str, ...]


@dataclass(slots=True, eq=False)
class Generator(Compound):
    """The cells that hold its state, and the closure that gives its next item."""

    described = "a generator"
    #: What it stands for, such as `itertools.chain`.
    cls: type = GeneratorType


@dataclass(frozen=True, eq=False, repr=False)
class ObjectInsideType(CompoundType):
    def __str__(self) -> str:
        return f"an instance of `{self.fields[0]}`" if self.fields[0] else "a variable"


def class_of(term: Term) -> UserClass | None:
    """For an instance or an enum's member."""
    if isinstance(term, Instance | ConstantObject):
        return term.cls
    return described_by(type(term.value)) if isinstance(term, Static) else None


def described_by(cls: object) -> UserClass | None:
    """For what a `Static` holds of a class."""
    return cls if isinstance(cls, UserClass) else ENUMS.get(cls) if isinstance(cls, enum.EnumType) else None


@cache
def stand_in(cls: UserClass) -> Any:
    """What a `Static` holds for a class. An enum's is a real enum, whose members compare and print as the user's."""
    if not cls.enum_bases:
        return cls
    made = enum_like.__wrapped__(cls.module, cls.name, cls.enum_bases, cls.enum_values)
    ENUMS[made] = cls
    return made


class _Objects(PlainCompounds, classes=(Instance, ConstantObject, ObjectInsideType, InstanceType)):
    type_class = ObjectInsideType

    def family(self, kind: CompoundType) -> Hashable:
        return "objects"

    def truth(self, term: Compound) -> Value:
        return TRUE

    def python_class(self, term: Compound) -> type:
        return object

    def from_signature(self, kind: Any) -> Type:
        fields = FieldsType(kind.names, tuple(map(from_signature, kind.items)))
        return ObjectInsideType(Instance, (kind.cls,), (heap_lists.get().of_parameter(kind, fields),))

    def to_result(self, kind: CompoundType) -> Type:
        cls = kind.fields[0]
        if kind.cls is ConstantObject or not isinstance(cls, UserClass):
            raise CompileError(f"a kernel cannot return {kind.cls.described}", "make a new one in the kernel")
        (held,) = kind.items
        assert isinstance(held, HeapListType) and isinstance(held.element, FieldsType)
        return InstanceType(cls, held.element.names, tuple(map(to_result, held.element.items)))


class _Generators(PlainCompounds, classes=(Generator,)):
    def truth(self, term: Compound) -> Value:
        return TRUE

    def python_class(self, term: Compound) -> type:
        assert isinstance(term, Generator)
        return term.cls
