"""Between Python's objects and the runtime's words. This is the interpreter's twin of the extension module."""

from __future__ import annotations

import ast
import collections
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, reduce
from itertools import islice
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms.casting import from_dtype
from kernelyard.tasks.dialects.memory import Buffer, to_dtype
from kernelyard.tasks.model.layouts import records_type
from kernelyard.tasks.model.record_types import (
    NamedTupleClass,
    NamedTupleType,
    RecordsType,
    RecordType,
    element_of,
    numpy_spelling,
)
from kernelyard.tasks.model.types import (
    INT,
    NONE,
    WEAK_TYPES,
    ArrayType,
    Layout,
    ListType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)
from kernelyard.tasks.resolve.named_types import is_named_tuple, named_tuple_class

_SIMPLE: dict[type, Type] = {**WEAK_TYPES, type(None): NONE}


def type_of(value: Any) -> Type:
    """The type that a signature must have, to take a value as it is."""
    if type(value) in _SIMPLE:
        return _SIMPLE[type(value)]
    if type(value) is tuple:
        return TupleType(tuple(map(type_of, value)))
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
    raise TypeError(f"a kernel takes numbers, aligned arrays, None and tuples, and not this {type(value).__name__}")


def unbox(kind: Type, value: Any) -> Iterator[Any]:
    """The words of an argument."""
    if isinstance(kind, ScalarType):
        if kind is INT and not -(2**63) <= value < 2**63:
            raise OverflowError(f"{value} does not fit in 64 bits")
        number = value if kind.weak else value.item()
        yield from (number.real, number.imag) if kind.kind == "c" else (number,)
    elif isinstance(kind, TupleType):
        for item, part in zip(kind.items, value, strict=True):
            yield from unbox(item, part)
    elif isinstance(kind, ArrayType | RecordsType):
        array, unit = np.asarray(value), _carrier(kind).dtype.itemsize
        if any(stride % unit for stride, length in zip(array.strides, array.shape, strict=True) if length > 1):
            raise TypeError(f"the strides of these records must be multiples of {unit}")
        yield from (*[Buffer.of(array)] * 2, *array.shape, *(stride // unit for stride in array.strides))


def box(kind: Type, words: Iterator[Any]) -> Any:
    """The object that a result's words stand for."""
    if isinstance(kind, ScalarType):
        number = complex(next(words), next(words)) if kind.kind == "c" else next(words)
        return number if kind.weak else to_dtype(kind).type(number)
    if isinstance(kind, TupleType):
        items = [box(item, words) for item in kind.items]
        return named_tuple(kind.cls)._make(items) if isinstance(kind, NamedTupleType) else tuple(items)
    if isinstance(kind, OptionalType):
        present, *rest = islice(words, len(kind.words))
        return box(kind.present, iter(rest)) if present else None
    if isinstance(kind, UnionType):
        tag, *_ = own = list(islice(words, len(kind.words)))
        return box(kind.members[tag], iter(own[kind.offsets[tag] :]))
    if isinstance(kind, ListType):
        held = next(words).alive()
        return [box(kind.element, iter(held.words[k : k + held.width])) for k in range(0, len(held.words), held.width)]
    if not isinstance(kind, ArrayType | RecordsType):
        return None
    carrier = _carrier(kind)
    _, buffer, *numbers = islice(words, len(kind.words))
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
