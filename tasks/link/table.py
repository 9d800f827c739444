"""Write the table by which the dispatcher finds and calls kernels, as assembly. `runtime/python/table.h` declares it."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Sequence

from kernelyard.tasks.interface import Export, Interface, MachineCode
from kernelyard.tasks.ir.types import (
    DTYPES,
    ArrayType,
    ListType,
    NoneType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
    spell,
)
from kernelyard.tasks.link.toolchain import LinkError

_NONE, _WEAK, _SCALAR, _ARRAY, _TUPLE, _OPTIONAL, _LIST = range(7)
_WRITTEN, _RETURNED = 1, 2
_LENGTHY, _RECURSIVE = 1, 2
_ROUTINES = {
    "matmul": 4,
    **dict.fromkeys(("solve", "inv", "det", "cholesky", "singular_values"), 8),
    **dict.fromkeys(("sort", "argsort"), 16),
}

_NODE = struct.Struct("<4B3i")
_DTYPE_NUMBERS = {(dtype.kind, dtype.bits): number for number, dtype in enumerate(DTYPES)}
_ESCAPES = [chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}" for byte in range(256)]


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


def _parameter_types(interface: Interface) -> bytes:
    usages = (_WRITTEN * (k in interface.written) | _RETURNED * (k in interface.returned) for k in itertools.count())
    return _encode(TupleType(interface.parameters), usages.__next__)[0]


def _flags(interface: Interface) -> int:
    routines = sum({_ROUTINES[name] for name in interface.routines})
    return _LENGTHY * interface.lengthy | _RECURSIVE * interface.recursive | routines


def _description(export: Export) -> str:
    """An expression for `runtime/shipped/kernel.py`."""
    kinds = {parameter.name: parameter.kind for parameter in export.parameters}
    defaults = ", ".join(f"{p.name!a}: {p.default}" for p in export.parameters if p.default is not None)
    signatures = tuple(spell(code.interface.parameters) for code in export.codes)
    return f"{export.doc!a}, {kinds!a}, {{{defaults}}}, {signatures!a}"


class _Constants:
    """Byte strings, each written once."""

    def __init__(self) -> None:
        self._labels: dict[bytes, str] = {}

    def label(self, data: bytes) -> str:
        return self._labels.setdefault(data, f".Lconstant{len(self._labels)}")

    def text(self, text: str) -> str:
        return self.label(text.encode() + b"\0")

    def lines(self) -> list[str]:
        return [
            f'.p2align 2\n{label}: .ascii "{data.decode("latin-1").translate(_ESCAPES)}"'
            for data, label in self._labels.items()
        ]


def _offsets(*labels: str) -> str:
    return "\n".join(f".long {label} - ." for label in labels)


def _variant(code: MachineCode, constants: _Constants) -> str:
    parameters = constants.label(_parameter_types(code.interface))
    result = constants.label(_encode(code.interface.result, int)[0])
    return f"{_offsets(_quoted(code.symbol), parameters, result)}\n.long 0, {_flags(code.interface)}"


def _quoted(symbol: str) -> str:
    return f'"{symbol}"'


def table(exports: Sequence[Export]) -> str:
    constants = _Constants()
    rows, variants = [], []
    for number, export in enumerate(sorted(exports, key=lambda export: (export.name.encode(), export.group))):
        if any(len(code.interface.parameters) > len(export.parameters) for code in export.codes):
            raise LinkError(f"a signature of `{export.name}` has more types than the function has named parameters")
        strings = map(constants.text, (export.name, export.group, _description(export)))
        rows.append(f"{_offsets(*strings, f'.Lvariants{number}')}\n.long {len(export.codes)}, {export.primary:d}")
        variants.append(f".Lvariants{number}:")
        variants += [_variant(code, constants) for code in export.codes]
    head = [
        '.section .rodata.ky_exports,"a"\n.p2align 2',
        ".globl ky_export_count, ky_exports\n.hidden ky_export_count, ky_exports",
        f"ky_export_count: .long {len(rows)}\nky_exports:",
    ]
    return "\n".join([*head, *rows, *variants, *constants.lines()])
