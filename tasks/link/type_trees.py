"""Types as the runtime reads them. `runtime/types.h` declares the nodes."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable

from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.model.interface import Interface
from kernelyard.tasks.model.record_types import NamedTupleClass, NamedTupleType, RecordsType, RecordType
from kernelyard.tasks.model.types import (
    DTYPES,
    ArrayType,
    ListType,
    NoneType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
)

_NONE, _WEAK, _SCALAR, _ARRAY, _TUPLE, _OPTIONAL, _LIST = range(7)
_WRITTEN, _RETURNED, _SINGLE = 1, 2, 4

#: The dtypes and classes that the trees refer to, each with its number.
Objects = dict[RecordType | ScalarType | NamedTupleClass, int]

_NODE = struct.Struct("<4B5i")
_DTYPE_NUMBERS = {(dtype.kind, dtype.bits): number for number, dtype in enumerate(DTYPES)}


def _encode(type_: Type, next_usage: Callable[[], int], objects: Objects) -> tuple[bytes, int]:
    """A type's tree of `ky_type` nodes, and its size in words."""
    dtype = layout = usage = count = place = itemsize = 0
    children: list[tuple[bytes, int]] = []
    match type_:
        case NoneType():
            kind, words = _NONE, 0
        case ScalarType():
            kind, words = _WEAK if type_.weak else _SCALAR, 2 if type_.kind == "c" else 1
            dtype = _DTYPE_NUMBERS[type_.kind, type_.bits]
        case ArrayType() | RecordsType():
            array = type_ if isinstance(type_, ArrayType) else type_.carrier
            kind, words, count, itemsize = _ARRAY, 2 + 2 * array.ndim, array.ndim, array.dtype.itemsize
            dtype, layout, usage = _DTYPE_NUMBERS[array.dtype.kind, array.dtype.bits], ord(type_.layout), next_usage()
            if isinstance(type_, RecordsType):
                place, itemsize = objects.setdefault(type_.element, len(objects) + 1), type_.element.itemsize
                usage |= _SINGLE * type_.single
        case TupleType():
            children = [_encode(item, next_usage, objects) for item in type_.items]
            kind, words, count = _TUPLE, sum(size for _, size in children), len(children)
            place = objects.setdefault(type_.cls, len(objects) + 1) if isinstance(type_, NamedTupleType) else 0
        case OptionalType():
            children = [_encode(type_.present, next_usage, objects)]
            kind, words = _OPTIONAL, 1 + children[0][1]
        case ListType():
            children = [_encode(type_.element, next_usage, objects)]
            kind, words = _LIST, 1
        case _:
            raise LinkError(f"a value of type {type_} cannot pass between Python and a kernel")
    below = b"".join(nodes for nodes, _ in children)
    nodes = 1 + len(below) // _NODE.size
    return _NODE.pack(kind, dtype, layout, usage, count, words, nodes, place, itemsize) + below, words


def parameter_tree(interface: Interface, objects: Objects) -> bytes:
    usages = (_WRITTEN * (k in interface.written) | _RETURNED * (k in interface.returned) for k in itertools.count())
    return _encode(TupleType(interface.parameters), usages.__next__, objects)[0]


def result_tree(interface: Interface, objects: Objects) -> bytes:
    return _encode(interface.result, lambda: 0, objects)[0]


def leaves(type_: Type) -> list[Type]:
    """What is left, in order, when tuples are opened and None is dropped."""
    if isinstance(type_, TupleType):
        return [leaf for item in type_.items for leaf in leaves(item)]
    return [] if isinstance(type_, NoneType) else [type_]
