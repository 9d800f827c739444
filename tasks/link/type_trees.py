"""Types as the runtime reads them. `runtime/types.h` declares the nodes."""

from __future__ import annotations

import enum
import itertools
import struct
from collections.abc import Hashable, Iterator, Sequence

from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.model.interface import Convention, Interface
from kernelyard.tasks.model.object_types import (
    CaughtType,
    ConstantType,
    ForeignType,
    HashTableType,
    ObjectType,
    StringType,
)
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType
from kernelyard.tasks.model.types import (
    BOOLEAN,
    BUFFER,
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
    NONE, WEAK, SCALAR, ARRAY, TUPLE, OPTIONAL, LIST, UNION, STRING, OBJECT, FOREIGN, CAUGHT = range(12)


class Usage(enum.IntEnum):
    WRITTEN, RETURNED, SINGLE = 1, 2, 4
    #: The unit in which the array's `Visible` is added.
    VISIBLE = 8


class Remark(enum.IntEnum):
    """In the place of a `Usage`, for anything but an array."""

    HAS_IDENTITY, HIDDEN, NEVER_NONE = 1, 2, 4
    #: For a number or a union of numbers, by its kernel's `Convention`.
    AS_NUMBA, CAST = 8, 16
    #: For a set that comes with its table.
    ORDERED = 32


_NUMBERS = {
    Convention.PYTHON: 0,
    Convention.NUMBA: Remark.AS_NUMBA,
    Convention.NUMBA_DECLARED: Remark.AS_NUMBA | Remark.CAST,
}


#: The dtypes, classes and adapters that the trees refer to, each with its number.
Objects = dict[Hashable, int]

#: The fields of a `ky_type`, each with its `struct` format.
NODE_FIELDS = dict.fromkeys(("kind", "dtype", "layout", "usage"), "B")
NODE_FIELDS |= dict.fromkeys(("count", "words", "nodes", "object", "itemsize", "offset"), "i")
_NODE = struct.Struct("<" + "".join(NODE_FIELDS.values()))


def _encode(
    type_: Type,
    objects: Objects,
    numbers: int,
    declared: Type | None = None,
    usages: Iterator[int] | None = None,
    **given: int,
) -> bytes:
    """A type's tree of `ky_type` nodes. `numbers` is the `Remark` of each number in it.

    For a parameter, `declared` is what the signature has in its place, and `usages` has a number for each buffer.
    """
    node = dict.fromkeys(NODE_FIELDS, 0) | given

    def number(thing: Hashable) -> int:
        return objects.setdefault(thing, len(objects) + 1)

    if usages is not None and not isinstance(type_, TupleType):
        own, usages = list(itertools.islice(usages, type_.leaves.count(BUFFER))), None
        node["usage"] |= own[0] if isinstance(type_, ArrayType | RecordsType) else 0
    children: Sequence[Type] = ()
    declared_children: Sequence[Type | None] = declared.parts if declared else ()
    extras: list[dict[str, int]] = []
    match type_:
        case NoneType():
            kind = NodeKind.NONE
        case ScalarType():
            kind, node["dtype"] = NodeKind.WEAK if type_.weak else NodeKind.SCALAR, DTYPES.index(STRONG[type_])
        case ArrayType() | RecordsType():
            array = type_ if isinstance(type_, ArrayType) else type_.carrier
            kind = NodeKind.ARRAY
            node.update(count=array.ndim, itemsize=array.dtype.itemsize, dtype=DTYPES.index(STRONG[array.dtype]))
            node["layout"] = ord(type_.layout)
            if isinstance(type_, RecordsType):
                node.update(object=number(type_.element), itemsize=type_.element.itemsize)
                node["usage"] |= Usage.SINGLE * type_.single
        case TupleType():
            kind, children = NodeKind.TUPLE, type_.items
            node["object"] = number(type_.cls) if isinstance(type_, NamedTupleType) else 0
        case OptionalType():
            kind, children = NodeKind.OPTIONAL, [type_.present]
            declared_children = [declared.present if isinstance(declared, OptionalType) else declared]
            node["usage"] |= Remark.NEVER_NONE * (declared is not None and not isinstance(declared, OptionalType))
        case ListType():
            kind, children = NodeKind.LIST, [type_.element]
        case UnionType():
            kind, children, extras = NodeKind.UNION, type_.members, [{"offset": at} for at in type_.offsets]
            node["dtype"] = DTYPES.index(STRONG[type_.principal or BOOLEAN])
            node["object"] = type_.position_of(declared) if declared else 0
            declared = None if isinstance(declared, UnionType) else declared
            declared_children = [declared if k == node["object"] else None for k in range(len(children))]
        case StringType():
            kind, node["dtype"] = NodeKind.STRING, DTYPES.index(type_.unit)
        case ObjectType():
            kind, children, node["object"] = NodeKind.OBJECT, type_.parts, number(type_.adapter)
            node["usage"] |= Remark.HAS_IDENTITY * type_.has_identity
            declared_children = type_.parts_as_in(declared) if declared else ()
            if isinstance(type_, HashTableType):
                node["usage"] |= Remark.ORDERED * type_.ordered
                extras = [{"usage": Remark.HIDDEN}] * (declared is not None or not type_.ordered)
        case ForeignType():
            kind, node["object"] = NodeKind.FOREIGN, number(("Foreign", type_.module, type_.name))
        case CaughtType():
            kind = NodeKind.CAUGHT
        case _:
            raise LinkError(f"a value of type {type_} cannot pass between Python and a kernel")
    if isinstance(type_, ScalarType) or (isinstance(type_, UnionType) and type_.of_numbers):
        node["usage"] |= numbers
    below = b"".join(
        _encode(child, objects, numbers, own_declared, usages, **extra)
        for child, own_declared, extra in zip(
            children,
            itertools.chain(declared_children, itertools.repeat(None)),
            itertools.chain(extras, itertools.repeat({})),
            strict=False,
        )
    )
    node.update(kind=kind, count=node["count"] or len(children), words=len(type_.words))
    node["nodes"] = 1 + len(below) // _NODE.size
    return _NODE.pack(*node.values()) + below


def parameter_tree(interface: Interface, objects: Objects) -> bytes:
    usages = (
        Usage.WRITTEN * (k in interface.written) | Usage.RETURNED * (k in interface.returned) | Usage.VISIBLE * visible
        for k, visible in enumerate(itertools.chain(interface.visible, itertools.repeat(0)))
    )
    declared = TupleType(interface.parameters)
    stored = TupleType(interface.storage) if interface.storage else declared
    return _encode(stored, objects, _NUMBERS[interface.convention], declared, usages)


def result_tree(interface: Interface, objects: Objects) -> bytes:
    return _encode(interface.result, objects, _NUMBERS[interface.convention])


def python_calls_tree(interface: Interface, objects: Objects) -> bytes:
    """For each call, the tree of its arguments, that of its keywords' names, and that of its result."""
    return b"".join(
        _encode(kind, objects, 0)
        for call in interface.python_calls
        for kind in (call.arguments, TupleType(tuple(map(ConstantType, call.keywords))), call.result)
    )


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
