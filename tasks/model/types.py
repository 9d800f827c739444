"""The types that signatures, results and IR values have.

Types are interned: equal types are the same object, in every process, so `is` compares them.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar

T = TypeVar("T")

_interned: dict[tuple[Hashable, ...], Any] = {}


class _Interning(type):
    def __call__(cls: type[T], *parts: Hashable) -> T:
        key = (cls, *parts)
        found: T | None = _interned.get(key)
        if found is None:
            found = _interned.setdefault(key, type.__call__(cls, *parts))
        return found


@dataclass(frozen=True, eq=False, repr=False)
class Type(metaclass=_Interning):
    """The base of all types. Fields are passed by position. `str` gives the spelling in a signature."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return str(self)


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


BOOLEAN = ScalarType("boolean", "b", 8, False)
INT8, INT16, INT32, INT64 = (ScalarType(f"int{bits}", "i", bits, False) for bits in (8, 16, 32, 64))
UINT8, UINT16, UINT32, UINT64 = (ScalarType(f"uint{bits}", "u", bits, False) for bits in (8, 16, 32, 64))
FLOAT32, FLOAT64 = (ScalarType(f"float{bits}", "f", bits, False) for bits in (32, 64))
COMPLEX64, COMPLEX128 = (ScalarType(f"complex{bits}", "c", bits, False) for bits in (64, 128))

BOOL = ScalarType("bool", "b", 8, True)
INT = ScalarType("int", "i", 64, True)
FLOAT = ScalarType("float", "f", 64, True)
COMPLEX = ScalarType("complex", "c", 128, True)

#: The element types of arrays, in the order of the runtime's `ky_dtype`.
DTYPES = (BOOLEAN, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, FLOAT32, FLOAT64, COMPLEX64, COMPLEX128)
SCALARS = {scalar.name: scalar for scalar in (*DTYPES, BOOL, INT, FLOAT, COMPLEX)}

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


@dataclass(frozen=True, eq=False, repr=False)
class TupleType(Type):
    items: tuple[Type, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.items))}{',' if len(self.items) == 1 else ''})"


@dataclass(frozen=True, eq=False, repr=False)
class NoneType(Type):
    def __str__(self) -> str:
        return "None"


NONE = NoneType()


@dataclass(frozen=True, eq=False, repr=False)
class OptionalType(Type):
    """A value or None, decided at run time. It can be a result, but not a parameter."""

    present: Type

    def __str__(self) -> str:
        return f"{self.present} | None"


@dataclass(frozen=True, eq=False, repr=False)
class ListType(Type):
    """A list of one element type. It can be a result, but not a parameter."""

    element: Type

    def __str__(self) -> str:
        return f"list[{self.element}]"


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
    for scalar in SCALARS.values()
    if scalar.kind in "iu"
}
