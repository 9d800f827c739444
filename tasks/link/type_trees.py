"""Types as the runtime reads them. `runtime/types.h` declares the nodes."""

from __future__ import annotations

import enum
import itertools
import struct
from collections.abc import Callable, Iterable, Sequence

from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.model.interface import Interface
from kernelyard.tasks.model.record_types import NamedTupleClass, NamedTupleType, RecordsType, RecordType
from kernelyard.tasks.model.types import (
    DTYPES,
    STRONG,
    ArrayType,
    ListType,
    NoneType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)


class NodeKind(enum.IntEnum):
    NONE, WEAK, SCALAR, ARRAY, TUPLE, OPTIONAL, LIST, UNION = range(8)


class Usage(enum.IntEnum):
    WRITTEN, RETURNED, SINGLE = 1, 2, 4
    #: The unit in which the array's `Visible` is added.
    VISIBLE = 8


#: The dtypes and classes that the trees refer to, each with its number.
Objects = dict[RecordType | ScalarType | NamedTupleClass, int]

#: The fields of a `ky_type`, each with its `struct` format.
NODE_FIELDS = dict.fromkeys(("kind", "dtype", "layout", "usage"), "B")
NODE_FIELDS |= dict.fromkeys(("count", "words", "nodes", "object", "itemsize", "offset"), "i")
_NODE = struct.Struct("<" + "".join(NODE_FIELDS.values()))


def _encode(type_: Type, next_usage: Callable[[], int], objects: Objects, offset: int = 0) -> bytes:
    """A type's tree of `ky_type` nodes."""
    dtype = layout = usage = count = place = itemsize = 0
    children: Sequence[Type] = ()
    offsets: Iterable[int] = itertools.repeat(0)
    match type_:
        case NoneType():
            kind = NodeKind.NONE
        case ScalarType():
            kind, dtype = NodeKind.WEAK if type_.weak else NodeKind.SCALAR, DTYPES.index(STRONG[type_])
        case ArrayType() | RecordsType():
            array = type_ if isinstance(type_, ArrayType) else type_.carrier
            kind, count, itemsize = NodeKind.ARRAY, array.ndim, array.dtype.itemsize
            dtype, layout, usage = DTYPES.index(STRONG[array.dtype]), ord(type_.layout), next_usage()
            if isinstance(type_, RecordsType):
                place, itemsize = objects.setdefault(type_.element, len(objects) + 1), type_.element.itemsize
                usage |= Usage.SINGLE * type_.single
        case TupleType():
            kind, count, children = NodeKind.TUPLE, len(type_.items), type_.items
            place = objects.setdefault(type_.cls, len(objects) + 1) if isinstance(type_, NamedTupleType) else 0
        case OptionalType():
            kind, children = NodeKind.OPTIONAL, [type_.present]
        case ListType():
            kind, children = NodeKind.LIST, [type_.element]
        case UnionType(principal=ScalarType() as principal):
            kind, count, dtype = NodeKind.UNION, len(type_.members), DTYPES.index(STRONG[principal])
            children, offsets = type_.members, type_.offsets
        case _:
            raise LinkError(f"a value of type {type_} cannot pass between Python and a kernel")
    below = b"".join(_encode(child, next_usage, objects, at) for child, at in zip(children, offsets, strict=False))
    nodes = 1 + len(below) // _NODE.size
    return _NODE.pack(kind, dtype, layout, usage, count, len(type_.words), nodes, place, itemsize, offset) + below


def parameter_tree(interface: Interface, objects: Objects) -> bytes:
    usages = (
        Usage.WRITTEN * (k in interface.written) | Usage.RETURNED * (k in interface.returned) | Usage.VISIBLE * visible
        for k, visible in enumerate(itertools.chain(interface.visible, itertools.repeat(0)))
    )
    return _encode(TupleType(interface.parameters), usages.__next__, objects)


def result_tree(interface: Interface, objects: Objects) -> bytes:
    return _encode(interface.result, lambda: 0, objects)


def promoted(type_: Type) -> Type:
    """The one type that a C caller gets for a union."""
    if not isinstance(type_, UnionType) or type_.principal is None:
        return type_
    first = type_.members[0]
    return ArrayType(type_.principal, first.ndim, "A") if isinstance(first, ArrayType) else type_.principal


def leaves(type_: Type) -> list[Type]:
    """The types in order, as C sees them: with tuples flattened, None dropped and unions promoted."""
    if isinstance(type_, TupleType):
        return [leaf for item in type_.items for leaf in leaves(item)]
    return [] if isinstance(type_, NoneType) else [promoted(type_)]
