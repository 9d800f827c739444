"""The types of structured dtypes and namedtuples."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from math import prod
from typing import Any

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import DTYPES, ArrayType, Layout, ScalarType, TupleType, Type, Word

_SCALARS = {(dtype.kind, dtype.itemsize): dtype for dtype in DTYPES}
_SHOWN_FIELDS = 6


@dataclass(frozen=True, eq=False, repr=False)
class OpaqueType(Type):
    """A field that kernels copy but cannot read, such as a string or a date."""

    #: NumPy's, such as `|S8`.
    code: str
    itemsize: int

    def __str__(self) -> str:
        return self.code.lstrip("<|")


@dataclass(frozen=True, eq=False, repr=False)
class SubArrayType(Type):
    element: Element
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.element}{list(self.shape)}"

    @property
    def itemsize(self) -> int:
        return self.element.itemsize * prod(self.shape)


@dataclass(frozen=True, eq=False, repr=False)
class RecordType(Type):
    #: The name, type and offset of each, in the dtype's order. No two overlap.
    fields: tuple[tuple[str, Element, int], ...]
    itemsize: int

    def __str__(self) -> str:
        shown = [f"{name}: {kind}" for name, kind, _ in self.fields[:_SHOWN_FIELDS]]
        return f"record({', '.join([*shown, '...'] if len(self.fields) > len(shown) else shown)})"

    @cached_property
    def by_name(self) -> dict[str, tuple[Element, int]]:
        return {name: (kind, offset) for name, kind, offset in self.fields}

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(repr(numpy_spelling(self)).encode()).hexdigest()[:24]


Element = ScalarType | OpaqueType | SubArrayType | RecordType


@dataclass(frozen=True, eq=False, repr=False)
class RecordsType(Type):
    """An array of records, or one record, as a parameter or a result. It passes as its carrier does."""

    #: In a result this may also be a number: that of a field too oddly placed to be an ordinary array.
    element: RecordType | ScalarType
    #: An array of the same shape, whose elements are the unit that the strides count.
    carrier: ArrayType
    #: What a caller must pass, of which the carrier's own layout says nothing.
    layout: Layout
    #: Whether it is an `np.void` and not an array.
    single: bool
    #: What the signature called the dtype.
    name: str

    def __str__(self) -> str:
        axes = str(ArrayType(self.carrier.dtype, self.carrier.ndim, self.layout)).partition("[")[2]
        return (self.name or str(self.element)) + ("" if self.single else f"[{axes}")

    @property
    def parts(self) -> tuple[Type, ...]:
        return (self.carrier,)

    @cached_property
    def words(self) -> tuple[Word, ...]:
        """A carrier takes any strides, but those of contiguous records are known, and LLVM gains by seeing that."""
        words, ndim = self.carrier.words, self.carrier.ndim
        if self.layout == "A":
            return words
        packed, scale = (
            ArrayType(self.carrier.dtype, ndim, self.layout),
            self.element.itemsize // self.carrier.dtype.itemsize,
        )
        strides = (
            word._replace(scale=scale, factors=packed.inside(axis)) for axis, word in enumerate(words[2 + ndim :])
        )
        return *words[: 2 + ndim], *strides


@dataclass(frozen=True)
class NamedTupleClass:
    """A constant, and the class of a tuple that is one of its instances."""

    #: With the name, empty for a class that cannot be found again.
    module: str
    name: str
    fields: tuple[str, ...]
    #: The defaults that are Python literals, by field, as text.
    defaults: tuple[tuple[str, str], ...] = ()
    #: The special methods that its author wrote, which compiled code would not call.
    overridden: tuple[str, ...] = ()

    def __contains__(self, field: str) -> bool:
        return field in self.fields

    def index(self, field: str) -> int:
        return self.fields.index(field)


@dataclass(frozen=True, eq=False, repr=False)
class NamedTupleType(TupleType):
    cls: NamedTupleClass

    def __str__(self) -> str:
        return f"{self.cls.name.rpartition('.')[2]}({', '.join(map(str, self.items))})"


def element_of(dtype: Any) -> Element:
    """Raises CompileError for a dtype that no kernel can hold."""
    if dtype.hasobject or not dtype.isnative:
        raise CompileError(f"a record cannot hold {'Python objects' if dtype.hasobject else 'byte-swapped fields'}")
    return _element_of(dtype)


@cache
def _element_of(dtype: Any) -> Element:
    if dtype.subdtype is not None:
        return SubArrayType(element_of(dtype.subdtype[0]), dtype.subdtype[1])
    if dtype.names is None:
        return _SCALARS.get((dtype.kind, dtype.itemsize)) or OpaqueType(dtype.str, dtype.itemsize)
    described = dict(dtype.fields)
    if len(described) > len(dtype.names) or any(len(field) > 2 for field in described.values()):
        raise CompileError("a record's fields cannot have titles")
    if not dtype.itemsize:
        raise CompileError("a record cannot be empty")
    fields = tuple((name, element_of(described[name][0]), described[name][1]) for name in dtype.names)
    end = 0
    for name, kind, offset in sorted(fields, key=lambda field: field[2]):
        if offset < end and kind.itemsize:
            raise CompileError(f"a record's fields cannot overlap, as `{name}` does another")
        end = max(end, offset + kind.itemsize)
    return RecordType(fields, dtype.itemsize)


def numpy_spelling(element: Element) -> Any:
    """A literal of which `np.dtype` makes the element's dtype."""
    match element:
        case RecordType(fields, itemsize):
            names, kinds, offsets = map(list, zip(*fields, strict=True)) if fields else ([], [], [])
            formats = [numpy_spelling(kind) for kind in kinds]
            return {"names": names, "formats": formats, "offsets": offsets, "itemsize": itemsize}
        case SubArrayType(inner, shape):
            return numpy_spelling(inner), shape
        case OpaqueType(code):
            return code
    return f"{element.kind}{element.itemsize}"


def fingerprint(kind: Type) -> str:
    """For a key. A type's spelling names a record, a class or a function, but does not say what that is."""
    if isinstance(kind, RecordsType):
        return f"{kind} {kind.element.digest if isinstance(kind.element, RecordType) else ''}"
    if isinstance(kind, TupleType):
        return f"{kind.cls if isinstance(kind, NamedTupleType) else ''}({', '.join(map(fingerprint, kind.items))})"
    own = getattr(kind, "cls", None) or getattr(kind, "function", None)
    inner = (fingerprint(part) for part in kind.parts if not isinstance(part, ScalarType))
    return " ".join([str(kind), *([repr(own)] if own else []), *inner])
