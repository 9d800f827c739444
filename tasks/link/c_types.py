"""The C types of scalars, records and arrays."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from kernelyard.tasks.model.layouts import grain
from kernelyard.tasks.model.record_types import Element, OpaqueType, RecordsType, RecordType, SubArrayType
from kernelyard.tasks.model.types import ArrayType, ScalarType

_RESERVED = re.compile(
    r"alignas|alignof|and|asm|auto|bitand|bitor|bool|break|case|catch|char|class|compl|complex|concept|const\w*|continue"
    r"|decltype|default|delete|do|double|else|enum|errno|explicit|export|extern|false|float|for|friend|goto|if|imaginary"
    r"|inline|int|linux|long|mutable|namespace|new|noexcept|not|nullptr|operator|or|private|protected|public|register"
    r"|requires|restrict|return|short|signed|sizeof|static|std(in|out|err)|struct|switch|template|this|throw|true|try"
    r"|type(def|id|name|of)|union|unix|unsigned|using|virtual|void|volatile|while|xor|I|NULL|EOF|NAN|INFINITY"
    r"|\w+_(cast|assert|eq|t|MAX|MIN)|co_\w+|thread_local|ky_\w+|KY_\w+"
)


def ascii_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", lambda match: f"u{ord(match[0]):04x}", name)


def scalar_type(scalar: ScalarType) -> str:
    match scalar.kind:
        case "b":
            return "bool"
        case "f":
            return "float" if scalar.bits == 32 else "double"
        case "c":
            return f"ky_complex{scalar.bits}"
    return f"{'u' * (scalar.kind == 'u')}int{scalar.bits}_t"


def _member_name(name: str, taken: set[str]) -> str:
    plain = ascii_name(name)
    plain = f"f{plain}" if re.match(r"\d|_[A-Z_]|$", plain) else plain
    plain += "_" if _RESERVED.fullmatch(plain) else ""
    while plain in taken:
        plain += "_"
    taken.add(plain)
    return plain


@cache
def _alignment(element: Element) -> int:
    """That of the element's C type."""
    while isinstance(element, SubArrayType):
        element = element.element
    if isinstance(element, ScalarType):
        return element.itemsize // 2 if element.kind == "c" else element.itemsize
    if isinstance(element, OpaqueType) or not _is_natural(element):
        return 1
    return max((_alignment(kind) for _, kind, _ in element.fields), default=1)


def _is_natural(element: RecordType) -> bool:
    """Whether a C compiler would lay it out so without being told to pack it."""
    placed = [(offset, _alignment(kind)) for _, kind, offset in element.fields]
    return all(offset % alignment == 0 == element.itemsize % alignment for offset, alignment in placed)


class CTypes:
    """Names the types of one library, and gathers their definitions in an order that C accepts."""

    def __init__(self, prefix: str, named: Iterable[RecordsType]) -> None:
        self._prefix = prefix
        self._names: dict[RecordType, str] = {}
        for kind in named:
            name = f"{prefix}_{ascii_name(kind.name)}_record"
            if isinstance(kind.element, RecordType) and kind.name and name not in self._names.values():
                self._names.setdefault(kind.element, name)
        self.definitions: dict[str, str] = {}

    def descriptor(self, kind: ArrayType | RecordsType) -> str:
        if isinstance(kind, ArrayType):
            name, data, ndim, strides = f"ky_{kind.dtype}", scalar_type(kind.dtype), kind.ndim, "strides"
        elif isinstance(kind.element, RecordType):
            name = data = self._struct(kind.element)
            ndim, strides = kind.carrier.ndim, "byte_strides"
        else:
            name, data, ndim, strides = f"ky_packed_{kind.element}", "void", kind.carrier.ndim, "byte_strides"
        name += f"_{ndim}d"
        axes = f"    int64_t shape[{ndim}];\n    int64_t {strides}[{ndim}];\n" if ndim else ""
        self.definitions[name] = (
            f"#ifndef KERNELYARD_TYPE_{name}\n#define KERNELYARD_TYPE_{name}\n"
            f"typedef struct {name} {{\n    {data} *data;\n{axes}    void *owner;\n}} {name};\n#endif"
        )
        return name

    def _struct(self, record: RecordType) -> str:
        name = self._names.setdefault(record, f"{self._prefix}_{record.digest[:8]}_record")
        if name in self.definitions:
            return name
        taken: set[str] = set()
        members = [(offset, kind, _member_name(field, taken)) for field, kind, offset in record.fields if kind.itemsize]
        lines, end = [], 0
        for offset, kind, member in [*sorted(members, key=lambda member: member[0]), (record.itemsize, None, "")]:
            if offset > end:
                lines.append(f"    char {_member_name(f'padding{end}', taken)}[{offset - end}];\n")
            if kind is not None:
                lines.append(f"    {self._member(kind, member)};\n")
                end = offset + kind.itemsize
        definition = f"typedef struct {name} {{\n{''.join(lines)}}} {name};"
        if not _is_natural(record):
            definition = f"#pragma pack(push, 1)\n{definition}\n#pragma pack(pop)"
        # A kernel counts on its unit's alignment even where C does not.
        needed = min(grain(record), 8)
        note = f"/* Pass it at an address that is a multiple of {needed}. */\n" if needed > _alignment(record) else ""
        self.definitions[name] = note + definition
        return name

    def _member(self, kind: Element, name: str) -> str:
        match kind:
            case SubArrayType(inner, shape):
                return self._member(inner, name + "".join(f"[{length}]" for length in shape))
            case OpaqueType():
                return f"char {name}[{kind.itemsize}]"
            case RecordType():
                return f"{self._struct(kind)} {name}"
        return f"{scalar_type(kind)} {name}"
