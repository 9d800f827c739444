"""The types that signatures, results and IR values have.

Types are interned: equal types are the same object, in every process, so `is` compares them.

A type says how its values are flattened, in two forms. *Leaves* are the machine values that cross a join or a call.
*Words* are the runtime's form, for arguments, results and the elements of lists: see `runtime/kernelyard.h`.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from typing import Any, Literal, NamedTuple, TypeVar

T = TypeVar("T")

_interned: dict[tuple[Hashable, ...], Any] = {}


class _Interning(type):
    def __call__(cls: type[T], *parts: Hashable) -> T:
        key = (cls, *parts)
        found: T | None = _interned.get(key)
        if found is None:
            found = _interned.setdefault(key, type.__call__(cls, *parts))
        return found


class Role(enum.Enum):
    """What a word is of its leaf."""

    VALUE = enum.auto()
    #: The owner of a buffer.
    OWNER = enum.auto()
    #: A value between 0 and `MAX_EXTENT`.
    LENGTH = enum.auto()


class Word(NamedTuple):
    #: Its position among the leaves. None for a stride that only the runtime needs.
    leaf: int | None
    role: Role = Role.VALUE
    #: For a stride that the layout implies: a constant, and the leaves that multiply it.
    scale: int | None = None
    factors: tuple[int, ...] = ()

    def implied(self, leaves: Sequence[T], number: Callable[[int], T], multiply: Callable[[T, T], T]) -> T:
        """An implied stride, in whatever form the caller has its leaves."""
        return reduce(multiply, (leaves[factor] for factor in self.factors), number(self.scale or 1))

    def after(self, count: int) -> Word:
        """The same word, where so many leaves come first."""
        leaf = None if self.leaf is None else self.leaf + count
        return Word(leaf, self.role, self.scale, tuple(factor + count for factor in self.factors))


@dataclass(frozen=True, eq=False, repr=False)
class Type(metaclass=_Interning):
    """The base of all types. Fields are passed by position. `str` gives the spelling in a signature."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return str(self)

    @property
    def parts(self) -> tuple[Type, ...]:
        """The types directly inside it. By default, it is flattened as these are, one after the other."""
        return ()

    @cached_property
    def leaves(self) -> tuple[Type, ...]:
        return tuple(leaf for part in self.parts for leaf in part.leaves)

    @cached_property
    def words(self) -> tuple[Word, ...]:
        words, count = list[Word](), 0
        for part in self.parts:
            words += (word.after(count) for word in part.words)
            count += len(part.leaves)
        return tuple(words)

    @property
    def outline(self) -> Hashable:
        """What tells it from the other members of a union."""
        return self

    def walk(self) -> Iterator[Type]:
        """This type, and every type inside it."""
        yield self
        for part in self.parts:
            yield from part.walk()


Kind = Literal["b", "i", "u", "f", "c"]


@dataclass(frozen=True, eq=False, repr=False)
class ScalarType(Type):
    """A number. The weak ones are Python's own, which give way to NumPy's under promotion."""

    name: str
    kind: Kind
    bits: int
    weak: bool

    def __str__(self) -> str:
        return self.name

    @property
    def itemsize(self) -> int:
        return self.bits // 8

    @cached_property
    def leaves(self) -> tuple[Type, ...]:
        return (MACHINE[self],) * (2 if self.kind == "c" else 1)

    @cached_property
    def words(self) -> tuple[Word, ...]:
        return tuple(map(Word, range(len(self.leaves))))


BOOLEAN = ScalarType("boolean", "b", 8, False)
INT8, INT16, INT32, INT64 = (ScalarType(f"int{bits}", "i", bits, False) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (ScalarType(f"uint{bits}", "u", bits, False) for bits in (8, 16, 32, 64))
FLOAT32, FLOAT64 = (ScalarType(f"float{bits}", "f", bits, False) for bits in (32, 64))
COMPLEX64, COMPLEX128 = (ScalarType(f"complex{bits}", "c", bits, False) for bits in (64, 128))

BOOL = ScalarType("bool", "b", 8, True)
INT = ScalarType("int", "i", 64, True)
#: A Python int from 2**63 to just below 2**64. No signature names it.
UINT = ScalarType("int", "u", 64, True)
FLOAT = ScalarType("float", "f", 64, True)
COMPLEX = ScalarType("complex", "c", 128, True)

#: The element types of arrays, in the order of the runtime's `ky_dtype`.
DTYPES = (BOOLEAN, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128)
SCALARS = {scalar.name: scalar for scalar in (*DTYPES, BOOL, INT, FLOAT, COMPLEX)}

#: The dtype that holds each scalar type.
STRONG = {dtype: dtype for dtype in DTYPES} | {
    BOOL: BOOLEAN,
    INT: INT64,
    UINT: UINT64,
    FLOAT: FLOAT64,
    COMPLEX: COMPLEX128,
}
#: The machine type of each scalar type, or of both its parts.
MACHINE = STRONG | {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64, COMPLEX: FLOAT64}
#: The class of each weak type.
PYTHON_CLASSES: dict[ScalarType, type] = {BOOL: bool, INT: int, UINT: int, FLOAT: float, COMPLEX: complex}
#: The weak type of each class, for the values that it holds.
WEAK_TYPES: dict[type, ScalarType] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}

#: "C" and "F" are contiguous and "A" has any strides. Views inside a kernel can also be "c" or "f":
#: only the last, or only the first, axis has unit stride. Below two axes, contiguous is always "C".
Layout = Literal["C", "F", "A", "c", "f"]


@dataclass(frozen=True, eq=False, repr=False)
class ArrayType(Type):
    dtype: ScalarType
    ndim: int
    layout: Layout

    def __str__(self) -> str:
        axes = [":"] * self.ndim
        if axes and self.layout in ("C", "F"):
            axes[-1 if self.layout == "C" else 0] = "::1"
        return f"{self.dtype}[{', '.join(axes) or '()'}]"

    @property
    def outline(self) -> Hashable:
        return self.dtype, self.ndim

    @cached_property
    def free_axes(self) -> range:
        """The axes whose strides do not follow from the layout."""
        return {"A": range(self.ndim), "c": range(self.ndim - 1), "f": range(1, self.ndim)}.get(self.layout, range(0))

    @cached_property
    def leaves(self) -> tuple[Type, ...]:
        """A buffer that starts at the first element, each length, and the strides of the free axes."""
        return BUFFER, *[INT64] * (self.ndim + len(self.free_axes))

    @cached_property
    def words(self) -> tuple[Word, ...]:
        lengths, free = range(1, 1 + self.ndim), self.free_axes
        strides = (
            Word(lengths.stop + free.index(axis)) if axis in free else Word(None, scale=1, factors=self.inside(axis))
            for axis in range(self.ndim)
        )
        return Word(0, Role.OWNER), Word(0), *(Word(length, Role.LENGTH) for length in lengths), *strides

    def inside(self, axis: int) -> tuple[int, ...]:
        """The leaves that are the lengths of the axes which vary faster than this one, by the layout."""
        return tuple(range(axis + 2, self.ndim + 1) if self.layout in ("C", "c") else range(1, axis + 1))


@dataclass(frozen=True, eq=False, repr=False)
class TupleType(Type):
    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.items))}{',' if len(self.items) == 1 else ''})"

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.items

    def with_items(self, items: tuple[Type, ...]) -> TupleType:
        return type(self)(items, *self.__reduce__()[1][1:])


@dataclass(frozen=True, eq=False, repr=False)
class NoneType(Type):
    def __str__(self) -> str:
        return "None"


NONE = NoneType()


@dataclass(frozen=True, eq=False, repr=False)
class OptionalType(Type):
    """A value or None, decided at run time."""

    present: Type

    def __str__(self) -> str:
        return f"{self.present} | None"

    @property
    def parts(self) -> tuple[Type, ...]:
        """A flag comes first. If that is false, the rest means nothing, and its buffers are null."""
        return BOOLEAN, self.present


@dataclass(frozen=True, eq=False, repr=False)
class UnionType(Type):
    """One of several types, decided at run time. It can be a result, but not a parameter.

    It is flattened as a tag, which is a position in `members`, and then the slots. Only the slot of that member means
    anything, and the buffers of the others are null.

    Numbers have one more slot, the first, which always holds the value converted to the principal type. A member with
    the same leaves has no other slot. So `float | float64` is a tag and one double, and `total + x` needs no tag if
    `total` is `int | float64` and `x` is a `float64`.
    """

    members: tuple[Type, ...]
    #: What the numbers, or the arrays' dtypes, promote to, leaving aside rare members such as the float of `2**n`.
    #: A C caller gets this type. A union of dtypes has one too, and other values have None.
    principal: ScalarType | None

    def __str__(self) -> str:
        return " | ".join(dict.fromkeys(map(str, self.members)))

    @property
    def of_numbers(self) -> bool:
        return isinstance(self.members[0], ScalarType)

    @property
    def of_arrays(self) -> bool:
        """Whether it holds arrays of numbers."""
        return isinstance(self.members[0], ArrayType) and self.principal is not None

    @property
    def tag(self) -> ScalarType:
        return BOOLEAN if len(self.members) == 2 else UINT8

    @cached_property
    def slots(self) -> tuple[Type, ...]:
        if not self.of_numbers:
            return self.members
        by_leaves: dict[tuple[Type, ...], Type] = {}
        for member in filter(None, (self.principal, *self.members)):
            by_leaves.setdefault(member.leaves, member)
        return tuple(by_leaves.values())

    @cached_property
    def places(self) -> tuple[int, ...]:
        """The position of each member's slot."""
        if not self.of_numbers:
            return tuple(range(len(self.members)))
        return tuple([slot.leaves for slot in self.slots].index(member.leaves) for member in self.members)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The position of each member's first word."""
        return tuple(1 + sum(len(slot.words) for slot in self.slots[:place]) for place in self.places)

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.tag, *self.slots

    def position_of(self, declared: Type) -> int:
        """That of the member which a signature's type has become, once it was joined with others."""
        return next((k for k, member in enumerate(self.members) if member.outline == declared.outline), 0)


@dataclass(frozen=True, eq=False, repr=False)
class HeapType(Type):
    """The base of the types whose values are one reference to a heap object."""

    @cached_property
    def leaves(self) -> tuple[Type, ...]:
        return (BUFFER,)

    @cached_property
    def words(self) -> tuple[Word, ...]:
        return (Word(0, Role.OWNER),)


@dataclass(frozen=True, eq=False, repr=False)
class ListType(HeapType):
    """A list of one element type."""

    element: Type

    def __str__(self) -> str:
        return f"list[{self.element}]"

    @property
    def parts(self) -> tuple[Type, ...]:
        return (self.element,)


#: The types of a kernel's leading parameters, keyword-only ones included, in the order of its `def`.
Signature = tuple[Type, ...]


def spell(signature: Signature) -> str:
    """The one spelling of a signature that keys, records and messages use."""
    return str(TupleType(signature))


@dataclass(frozen=True, eq=False, repr=False)
class HandleType(Type):
    """The type of an IR value that is not a number."""

    name: str

    def __str__(self) -> str:
        return self.name


#: Every value before type analysis.
OBJECT = HandleType("object")
#: An address together with the owner that keeps it alive.
BUFFER = HandleType("buffer")

#: No axis is longer. The runtime enforces it, as KY_MAX_EXTENT.
MAX_EXTENT = 1 << 48

#: The least and greatest value of each integer type.
LIMITS: dict[Type, tuple[int, int]] = {
    scalar: (0, 2**scalar.bits - 1) if scalar.kind == "u" else (-(2 ** (scalar.bits - 1)), 2 ** (scalar.bits - 1) - 1)
    for scalar in STRONG
    if scalar.kind in "iu"
}
