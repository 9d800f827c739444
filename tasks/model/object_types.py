"""The types of strings, and of the Python objects that pass to and from a kernel in parts."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from kernelyard.tasks.model.functions import UserClass
from kernelyard.tasks.model.types import (
    BOOLEAN,
    BUFFER,
    INT,
    INT64,
    UINT8,
    UINT32,
    HeapType,
    ListType,
    OptionalType,
    Role,
    ScalarType,
    TupleType,
    Type,
    Word,
)


@dataclass(frozen=True, eq=False, repr=False)
class StringType(Type):
    """A run of code points or of bytes. It never changes, so a slice is a view."""

    name: str
    unit: ScalarType

    def __str__(self) -> str:
        return self.name

    @property
    def cls(self) -> type:
        return str if self.name == "str" else bytes

    @cached_property
    def leaves(self) -> tuple[Type, ...]:
        return BUFFER, INT64

    @cached_property
    def words(self) -> tuple[Word, ...]:
        return Word(0, Role.OWNER), Word(0), Word(1, Role.LENGTH)


STR, BYTES = StringType("str", UINT32), StringType("bytes", UINT8)


@dataclass(frozen=True, eq=False, repr=False)
class ForeignType(HeapType):
    """An instance of a library's class, which a kernel only holds and hands back to that library."""

    module: str
    name: str

    def __str__(self) -> str:
        return self.name


GENERATOR, RANDOM_STATE = ForeignType("numpy.random", "Generator"), ForeignType("numpy.random", "RandomState")
#: Those that a signature may have, by name.
FOREIGN_TYPES = {kind.name: kind for kind in (GENERATOR, RANDOM_STATE)}


@dataclass(frozen=True, eq=False, repr=False)
class PythonObjectType(ForeignType):
    def __str__(self) -> str:
        return "a part of a caught exception, whose type is not known"


PYTHON_OBJECT = PythonObjectType("builtins", "object")


@dataclass(frozen=True, eq=False, repr=False)
class CaughtType(HeapType):
    """An exception that a kernel has caught."""

    def __str__(self) -> str:
        return "an exception"


@dataclass(frozen=True, eq=False, repr=False)
class ObjectType(Type):
    """The base of the types whose values an adapter takes apart and puts together: see `runtime/shipped/objects.py`."""

    @property
    def adapter(self) -> tuple[Any, ...]:
        """The name of the adapter's class, and its arguments, which are literals."""
        raise NotImplementedError

    @property
    def has_identity(self) -> bool:
        """Whether the object may change. Its first part is then a list, which stands for the object itself."""
        return False

    def parts_as_in(self, declared: Type) -> tuple[Type, ...]:
        """What a signature's type, which the kernel keeps as this one, declares for each of this one's parts."""
        return declared.parts


@dataclass(frozen=True, eq=False, repr=False)
class ConstantType(ObjectType):
    """A string, or an int beyond 64 bits, that is known at build time."""

    text: str | bytes | int

    def __str__(self) -> str:
        return type(self.text).__name__

    @property
    def adapter(self) -> tuple[Any, ...]:
        return "Constant", self.text


@dataclass(frozen=True, eq=False, repr=False)
class ImportedType(ObjectType):
    """A function or a class of a library."""

    module: str
    name: str

    def __str__(self) -> str:
        return f"`{self.name}`"

    @property
    def adapter(self) -> tuple[Any, ...]:
        return "Imported", self.module, self.name


@dataclass(frozen=True, eq=False, repr=False)
class CalledType(ObjectType):
    """What a built-in class, or `str.format` of a template, makes of a fixed number of items."""

    #: `list`, `slice`, `range` or `str`, or `tuple` of one list.
    name: str
    items: tuple[Type, ...]
    template: str

    def __str__(self) -> str:
        return self.name

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.items

    @property
    def adapter(self) -> tuple[Any, ...]:
        return "Called", self.name, self.template


SLICE = CalledType("slice", (OptionalType(INT),) * 3, "")


@dataclass(frozen=True, eq=False, repr=False)
class HashTableType(ObjectType):
    """A dict or a set. `analyze.terms.hash_tables` says what its columns hold."""

    #: The name of its class, in `builtins` or `collections`.
    name: str
    #: For a `defaultdict`, the name of the built-in class that makes its values.
    factory: str
    #: Slots, hashes, keys, and for a dict values. Each is a list or, if it never changes, a tuple.
    columns: tuple[Type, ...]
    #: Whether it is a set with CPython's kind of table, which then passes to and from Python with it.
    ordered: bool = False

    @staticmethod
    def of(name: str, *item_types: Type) -> HashTableType:
        return HashTableType(name, "", tuple(map(ListType, (INT, INT, *item_types))))

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(' | '.join(map(str, kinds)) or 'Never' for kinds in self.item_types)}]"

    @property
    def item_types(self) -> list[tuple[Type, ...]]:
        """The types of the keys, and of the values if it has any."""
        return [tuple(dict.fromkeys(column.parts)) for column in self.columns[2:]]

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.columns

    @property
    def adapter(self) -> tuple[Any, ...]:
        return "OrderedSet" if self.ordered else "Table", self.name, self.factory

    @property
    def has_identity(self) -> bool:
        return isinstance(self.columns[0], ListType)


@dataclass(frozen=True, eq=False, repr=False)
class DequeType(ObjectType):
    """A deque that a kernel has made. `analyze.terms.deques` says what its parts hold."""

    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"deque[{' | '.join(map(str, self.items[1].parts)) or 'Never'}]"

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.items

    @property
    def adapter(self) -> tuple[Any, ...]:
        return ("Deque",)

    @property
    def has_identity(self) -> bool:
        return isinstance(self.items[0], ListType)


@dataclass(frozen=True, eq=False, repr=False)
class InstanceType(ObjectType):
    """An instance of a user's class: a list of one item, which has for each attribute None or a tuple of its value."""

    cls: UserClass
    names: tuple[str, ...]
    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"{self.cls}({', '.join(f'{name}={item}' for name, item in zip(self.names, self.items, strict=True))})"

    @property
    def outline(self) -> Hashable:
        return self.cls

    @property
    def parts(self) -> tuple[Type, ...]:
        return (ListType(TupleType(tuple(OptionalType(TupleType((item,))) for item in self.items))),)

    def parts_as_in(self, declared: Type) -> tuple[Type, ...]:
        """The kernel may add attributes."""
        assert isinstance(declared, InstanceType)
        known = dict(zip(declared.names, declared.items, strict=True))
        return InstanceType(self.cls, self.names, tuple(map(known.get, self.names, self.items))).parts

    @property
    def adapter(self) -> tuple[Any, ...]:
        return "Instance", self.cls.module, self.cls.name, self.names

    @property
    def has_identity(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, repr=False)
class EnumType(ObjectType):
    """One of some members of an enum. It is laid out as the union of those constants is: a position among them."""

    cls: UserClass
    values: tuple[Any, ...]

    def __str__(self) -> str:
        return str(self.cls)

    @property
    def parts(self) -> tuple[Type, ...]:
        return () if len(self.values) == 1 else (BOOLEAN if len(self.values) == 2 else UINT8,)

    @property
    def adapter(self) -> tuple[Any, ...]:
        return "Member", self.cls.module, self.cls.name, self.cls.enum_bases, self.cls.enum_values, self.values


@dataclass(frozen=True, eq=False, repr=False)
class NamedFunctionType(ObjectType):
    """An argument that must be one function."""

    module: str
    name: str
    #: A constant, as `model.functions` defines it.
    function: Hashable

    def __str__(self) -> str:
        return f"function[{self.module}:{self.name}]"

    @property
    def adapter(self) -> tuple[Any, ...]:
        return "Function", self.module, self.name


class PythonCall(NamedTuple):
    """A call from a kernel to Python's or NumPy's own code."""

    #: Of the function, and then of its arguments.
    arguments: TupleType
    result: Type
    #: The names of the last arguments.
    keywords: tuple[str, ...] = ()


def is_plain(kind: Type) -> bool:
    """Whether it is made of numbers, arrays, None and tuples, which a call passes without allocating."""
    if isinstance(kind, TupleType):
        return all(map(is_plain, kind.items))
    return not isinstance(kind, HeapType | StringType | ObjectType | OptionalType)
