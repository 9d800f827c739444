"""Between Python's objects and the runtime's words. This is the interpreter's twin of the extension module."""

from __future__ import annotations

import ast
import collections
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import islice
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms.casting import from_dtype
from kernelyard.tasks.dialects.lists import ElementLayout, ListObject
from kernelyard.tasks.dialects.memory import Buffer, HeapObject, HeldObject, to_dtype
from kernelyard.tasks.model.layouts import records_type
from kernelyard.tasks.model.object_types import (
    BYTES,
    FOREIGN_TYPES,
    SLICE,
    STR,
    CaughtType,
    ForeignType,
    HashTableType,
    ObjectType,
    StringType,
)
from kernelyard.tasks.model.record_types import (
    NamedTupleClass,
    NamedTupleType,
    RecordsType,
    RecordType,
    element_of,
    numpy_spelling,
)
from kernelyard.tasks.model.types import (
    BUFFER,
    FLOAT,
    INT,
    NONE,
    WEAK_TYPES,
    ArrayType,
    Layout,
    ListType,
    NoneType,
    OptionalType,
    Role,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)
from kernelyard.tasks.resolve.named_types import is_named_tuple, named_tuple_class
from kernelyard.tasks.runtime.shipped.values import adapter

_SIMPLE: dict[type, Type] = {**WEAK_TYPES, type(None): NONE, str: STR, bytes: BYTES, slice: SLICE}


def type_of(value: Any) -> Type:
    """The type that a signature must have, to take a value as it is."""
    if type(value) in _SIMPLE:
        return _SIMPLE[type(value)]
    if type(value) is tuple:
        return TupleType(tuple(map(type_of, value)))
    if type(value) in (np.random.Generator, np.random.RandomState):
        return FOREIGN_TYPES[type(value).__name__]
    if type(value) in (list, set, frozenset, dict):
        items = [*map(_item_type, [value, value.values()] if type(value) is dict else [value])]
        return ListType(*items) if type(value) is list else HashTableType.of(type(value).__name__, *items)
    if is_named_tuple(type(value)) and (cls := named_tuple_class(type(value))):
        return NamedTupleType(tuple(map(type_of, value)), replace(cls, defaults=()))
    if isinstance(value, np.ndarray | np.void):
        layout: Layout = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
        if isinstance(record := element_of(value.dtype), RecordType):
            return records_type(record, None if isinstance(value, np.void) else value.ndim, layout)
        if type(value) is np.ndarray and not any(stride % value.itemsize for stride in value.strides):
            return ArrayType(from_dtype(value.dtype), value.ndim, layout)
    if isinstance(value, np.generic):
        return from_dtype(value.dtype)
    raise TypeError(f"a kernel cannot take this {type(value).__name__}")


def _item_type(items: Iterable[Any]) -> Type:
    """Empty containers say nothing of their items."""
    kinds = {type_of(item) for item in items if not isinstance(item, list | set | dict) or item} or {FLOAT}
    if len(kinds - {NONE}) > 1:
        raise TypeError(f"the items of a container must have one type, and these have {len(kinds)}")
    return OptionalType(*kinds - {NONE}) if len(kinds) > 1 else kinds.pop()


class Boxing:
    """The values of one call. As in `runtime/python/containers.c`, a container is copied in, and its changes back."""

    def __init__(self, *, lasting: bool = True) -> None:
        #: Whether the same heap object always gives the same Python object. For a call to Python it does not.
        self._lasting = lasting
        self._objects: dict[HeapObject, Any] = {}
        #: By the id of each of the caller's containers: its type, itself, its words, and its parts as they were.
        self._loans: dict[int, tuple[Type, Any, list[Any], Sequence[Any]]] = {}

    def unbox(self, kind: Type, value: Any, declared: Type | None = None) -> list[Any]:
        """The words of an argument, with a reference to each heap object. `declared` is its type in the signature."""
        declared = declared or kind
        match kind:
            case ScalarType():
                return _number_words(kind, value)
            case ArrayType() | RecordsType():
                return _array_words(kind, value)
            case StringType():
                data = value.encode("utf-32-le", "surrogatepass") if kind is STR else value
                return [*[Buffer(np.frombuffer(data, np.uint8))] * 2, len(value)]
            case ForeignType():
                return [Buffer(owner=HeldObject(value))]
            case OptionalType():
                present = declared.present if isinstance(declared, OptionalType) else declared
                return _blank(kind) if value is None else [True, *self.unbox(kind.present, value, present)]
            case UnionType():
                words, tag = _blank(kind), kind.position_of(declared)
                own, at = (
                    self.unbox(kind.members[tag], value, None if declared is kind else declared),
                    kind.offsets[tag],
                )
                if kind.of_numbers and kind.principal and at > 1:
                    promoted = _number_words(kind.principal, np.asarray(value).astype(to_dtype(kind.principal))[()])
                    words[1 : 1 + len(promoted)] = promoted
                words[0], words[at : at + len(own)] = tag, own
                return words
        if id(value) in self._loans:
            return _retained(kind, self._loans[id(value)][2])
        parts = adapter(*kind.adapter).split(value) if isinstance(kind, ObjectType) else list(value or ())
        if isinstance(kind, ListType):
            held = ListObject(ElementLayout.of(kind.element))
            for item in parts:
                held.words += self.unbox(kind.element, item, declared.parts[0]) or [None]
            words = [Buffer(owner=held)]
        else:
            wanted = kind.parts_as_in(declared) if isinstance(kind, ObjectType) else declared.parts
            words = [word for each in zip(kind.parts, parts, wanted, strict=True) for word in self.unbox(*each)]
        if self._lasting and _has_identity(kind):
            self._objects[words[0].owner] = value
            self._loans[id(value)] = kind, value, _retained(kind, words), parts
        return words

    def write_back(self) -> None:
        for kind, value, words, parts in self._loans.values():
            if isinstance(kind, ListType):
                value[:] = self._items(kind, words[0].alive())
            elif isinstance(kind, ObjectType):
                adapted = adapter(*kind.adapter)
                adapted.update(value, parts, adapted.split(value))
        for kind, _, words, _ in self._loans.values():
            release(kind, words)

    def box(self, kind: Type, words: Iterator[Any]) -> Any:
        """The object that a result's words stand for."""
        own = list(islice(words, len(kind.words)))
        if not (self._lasting and _has_identity(kind)):
            return self._new(kind, own)
        if own[0].owner not in self._objects:
            self._objects[own[0].owner] = self._new(kind, own)
        return self._objects[own[0].owner]

    def _new(self, kind: Type, words: list[Any]) -> Any:
        match kind:
            case ScalarType():
                number = complex(*words) if kind.kind == "c" else words[0]
                return number if kind.weak else to_dtype(kind).type(number)
            case ArrayType() | RecordsType():
                return _array(kind, *words[1:])
            case StringType():
                data = words[1].view(to_dtype(kind.unit), words[2:]).tobytes()
                return data.decode("utf-32-le", "surrogatepass") if kind is STR else data
            case ForeignType() | CaughtType():
                return words[0].alive().value
            case OptionalType():
                return self.box(kind.present, iter(words[1:])) if words[0] else None
            case UnionType():
                return self.box(kind.members[words[0]], iter(words[kind.offsets[words[0]] :]))
            case ListType():
                return self._items(kind, words[0].alive())
            case NoneType():
                return None
        rest = iter(words)
        parts = tuple(self.box(part, rest) for part in kind.parts)
        if isinstance(kind, ObjectType):
            return adapter(*kind.adapter).make(parts)
        return named_tuple(kind.cls)._make(parts) if isinstance(kind, NamedTupleType) else parts

    def _items(self, kind: ListType, held: ListObject) -> list[Any]:
        return [
            self.box(kind.element, iter(held.words[k : k + held.width])) for k in range(0, len(held.words), held.width)
        ]


def _has_identity(kind: Type) -> bool:
    return isinstance(kind, ListType) or (isinstance(kind, ObjectType) and kind.has_identity)


def _blank(kind: Type) -> list[Any]:
    return [Buffer() if word.leaf is not None and kind.leaves[word.leaf] is BUFFER else 0 for word in kind.words]


def _owners(kind: Type, words: Sequence[Any]) -> list[Buffer]:
    return [value for word, value in zip(kind.words, words, strict=True) if word.role is Role.OWNER]


def _retained(kind: Type, words: list[Any]) -> list[Any]:
    for buffer in _owners(kind, words):
        buffer.retain()
    return words


def release(kind: Type, words: Sequence[Any]) -> None:
    for buffer in _owners(kind, words):
        buffer.release()


def words_of(kind: Type, leaves: Sequence[Any]) -> list[Any]:
    return [word.implied(leaves, int, operator.mul) if word.leaf is None else leaves[word.leaf] for word in kind.words]


def leaves_of(kind: Type, words: Sequence[Any]) -> list[Any]:
    by_leaf = dict(zip((word.leaf for word in kind.words), words, strict=True))
    return [by_leaf[leaf] for leaf in range(len(kind.leaves))]


def _number_words(kind: ScalarType, value: Any) -> list[Any]:
    if kind is INT and not -(2**63) <= value < 2**63:
        raise OverflowError(f"{value} does not fit in 64 bits")
    number = value.item() if isinstance(value, np.generic) else value
    return [number.real, number.imag] if kind.kind == "c" else [number]


def _array_words(kind: ArrayType | RecordsType, value: Any) -> list[Any]:
    array, unit = np.asarray(value), _carrier(kind).dtype.itemsize
    if any(stride % unit for stride, length in zip(array.strides, array.shape, strict=True) if length > 1):
        raise TypeError(f"the strides of these records must be multiples of {unit}")
    return [*[Buffer.of(array)] * 2, *array.shape, *(stride // unit for stride in array.strides)]


def _array(kind: ArrayType | RecordsType, buffer: Buffer, *numbers: int) -> Any:
    carrier = _carrier(kind)
    shape, strides = numbers[: carrier.ndim], numbers[carrier.ndim :]
    if isinstance(kind, ArrayType):
        return buffer.view(to_dtype(kind.dtype), shape, strides)
    dtype, steps = np.dtype(numpy_spelling(kind.element)), [stride * carrier.dtype.itemsize for stride in strides]
    array = np.empty(shape, dtype) if 0 in shape else np.ndarray(shape, dtype, buffer.memory, buffer.start, steps)
    return array[()] if kind.single else array


def _carrier(kind: ArrayType | RecordsType) -> ArrayType:
    return kind if isinstance(kind, ArrayType) else kind.carrier


def named_tuple(cls: NamedTupleClass) -> Any:
    found = reduce(lambda owner, name: getattr(owner, name, None), cls.name.split("."), sys.modules.get(cls.module))
    return found if getattr(found, "_fields", None) == cls.fields else _stand_in(cls)


@cache
def _stand_in(cls: NamedTupleClass) -> Any:
    make: Any = collections.namedtuple
    defaults = [ast.literal_eval(text) for _, text in cls.defaults]
    return make(cls.name.rpartition(".")[2], cls.fields, rename=True, defaults=defaults, module=cls.module)
