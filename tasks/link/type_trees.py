"""Types as the runtime reads them. `runtime/types.h` declares the nodes."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable

from kernelyard.tasks.interface import Interface
from kernelyard.tasks.ir.types import DTYPES, ArrayType, ListType, NoneType, OptionalType, ScalarType, TupleType, Type
from kernelyard.tasks.link.toolchain import LinkError

_NONE, _WEAK, _SCALAR, _ARRAY, _TUPLE, _OPTIONAL, _LIST = range(7)
_WRITTEN, _RETURNED = 1, 2

_NODE = struct.Struct("<4B3i")
_DTYPE_NUMBERS = {(dtype.kind, dtype.bits): number for number, dtype in enumerate(DTYPES)}


def _encode(type_: Type, next_usage: Callable[[], int]) -> tuple[bytes, int]:
    """A type's tree of `ky_type` nodes, and its size in words."""
    dtype = layout = usage = count = 0
    children: list[tuple[bytes, int]] = []
    match type_:
        case NoneType():
            kind, words = _NONE, 0
        case ScalarType():
            kind, words = _WEAK if type_.weak else _SCALAR, 2 if type_.kind == "c" else 1
            dtype = _DTYPE_NUMBERS[type_.kind, type_.bits]
        case ArrayType():
            kind, words, count = _ARRAY, 2 + 2 * type_.ndim, type_.ndim
            dtype, layout, usage = _DTYPE_NUMBERS[type_.dtype.kind, type_.dtype.bits], ord(type_.layout), next_usage()
        case TupleType():
            children = [_encode(item, next_usage) for item in type_.items]
            kind, words, count = _TUPLE, sum(size for _, size in children), len(children)
        case OptionalType():
            children = [_encode(type_.present, next_usage)]
            kind, words = _OPTIONAL, 1 + children[0][1]
        case ListType():
            children = [_encode(type_.element, next_usage)]
            kind, words = _LIST, 1
        case _:
            raise LinkError(f"a value of type {type_} cannot pass between Python and a kernel")
    below = b"".join(nodes for nodes, _ in children)
    return _NODE.pack(kind, dtype, layout, usage, count, words, 1 + len(below) // _NODE.size) + below, words


def parameter_tree(interface: Interface) -> bytes:
    usages = (_WRITTEN * (k in interface.written) | _RETURNED * (k in interface.returned) for k in itertools.count())
    return _encode(TupleType(interface.parameters), usages.__next__)[0]


def result_tree(interface: Interface) -> bytes:
    return _encode(interface.result, lambda: 0)[0]


def leaves(type_: Type) -> list[Type]:
    """What is left, in order, when tuples are opened and None is dropped."""
    if isinstance(type_, TupleType):
        return [leaf for item in type_.items for leaf in leaves(item)]
    return [] if isinstance(type_, NoneType) else [type_]
