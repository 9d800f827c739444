"""The name and parameters that each job has as a function of a C library."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelyard.tasks.link.c_types import CTypes, ascii_name, scalar_type
from kernelyard.tasks.link.glibc import function_names
from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.link.type_trees import leaves, promoted
from kernelyard.tasks.model.interface import Export, MachineCode
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType
from kernelyard.tasks.model.targets import TARGETS
from kernelyard.tasks.model.types import ArrayType, OptionalType, ScalarType, TupleType, Type

# Every function's name has an underscore inside it, so only such keywords and standard names matter.
_TAKEN_BY_C = re.compile(
    r"(static|dynamic|const|reinterpret)_cast|(static|contract)_assert|thread_local|typeof_unqual"
    r"|co_(await|return|yield)|(and|or|xor|not)_eq|atomic_.*|va_(arg|copy|end|list|start)|.*_(t|record|record_\d+d)|[A-Z0-9_]*"
)


@dataclass(frozen=True)
class CValue:
    """A parameter, or a result that is written through one."""

    c_type: str
    #: What Python calls it.
    label: str
    is_array: bool = False


@dataclass(frozen=True)
class CFunction:
    name: str
    export: Export
    code: MachineCode
    parameters: tuple[CValue, ...]
    results: tuple[CValue, ...]


def identifier(name: str) -> str:
    """A library's name as the start of C identifiers. Those with `_` are the compiler's, and `ky_` the runtime's."""
    plain = ascii_name(name.replace(".", "_"))
    return f"lib{plain}" if re.match(r"_|ky(_|$)", plain, re.IGNORECASE) else plain


def _values(type_: Type, label: str, types: CTypes) -> list[CValue]:
    match type_ := promoted(type_):
        case ScalarType():
            return [CValue(scalar_type(type_), label)]
        case ArrayType() | RecordsType():
            return [CValue(types.descriptor(type_), label, is_array=True)]
        case TupleType():
            named = isinstance(type_, NamedTupleType) and [f".{field}" for field in type_.cls.fields]
            items = zip(type_.items, named or (f"[{k}]" for k in range(len(type_.items))), strict=True)
            return [value for item, suffix in items for value in _values(item, label + suffix, types)]
        case OptionalType():
            return [CValue("bool", f"{label} is not None"), *_values(type_.present, label, types)]
    return []


def _brief(type_: Type) -> str:
    if isinstance(type_, TupleType):
        return "_".join(map(_brief, type_.items))
    if isinstance(type_, RecordsType):
        return ascii_name(type_.name)
    return str(type_.dtype if isinstance(type_, ArrayType) else type_).lower()


def _full(type_: Type) -> str:
    if isinstance(type_, TupleType):
        kind = ascii_name(type_.cls.name) if isinstance(type_, NamedTupleType) else f"tuple{len(type_.items)}"
        return "_".join([kind, *map(_full, type_.items)])
    if isinstance(type_, RecordsType) and not type_.single:
        return f"{_brief(type_)}_{type_.carrier.ndim}{type_.layout.lower()}"
    return f"{type_.dtype}_{type_.ndim}{type_.layout.lower()}" if isinstance(type_, ArrayType) else _brief(type_)


def _suffixes(export: Export) -> list[str]:
    """What tells the signatures apart: the dtypes in which they differ, if that is enough, or else all their types."""
    signatures = [code.interface.parameters for code in export.codes]
    if len(signatures) == 1:
        return [""]
    shared = set.intersection(*(set(enumerate(signature)) for signature in signatures))
    spell: Callable[[Type], str]
    for spell in (_brief, _full):
        words = [[spell(pair[1]) for pair in enumerate(signature) if pair not in shared] for signature in signatures]
        suffixes = ["".join(f"_{word}" for word in (dict.fromkeys(own) if spell is _brief else own)) for own in words]
        if len(set(suffixes)) == len(suffixes):
            break
    return suffixes


def c_functions(library: str, exports: Sequence[Export]) -> tuple[list[CFunction], list[str]]:
    """The functions, and the definitions of the types that they use."""
    prefix = identifier(library)
    exports = sorted(exports, key=lambda export: (not export.primary, export.group, export.name))
    given = leaves(TupleType(tuple(kind for e in exports for code in e.codes for kind in code.interface.parameters)))
    types = CTypes(prefix, (kind for kind in given if isinstance(kind, RecordsType)))
    # One header serves every target, so its names do not depend on the system.
    standard = function_names(TARGETS["x86-64"]) | function_names(TARGETS["aarch64"])
    functions: dict[str, CFunction] = {}
    for export in exports:
        stem = ascii_name(export.name if export.primary else f"{export.group}_{export.name}")
        for code, suffix in zip(export.codes, _suffixes(export), strict=True):
            name = f"{prefix}_{stem}{suffix}"
            if name in standard or name == f"{prefix}_release" or _TAKEN_BY_C.fullmatch(name):
                name += "_kernel"
            if name in functions:
                both = " and ".join(f"`{e.name}` in group `{e.group}`" for e in (functions[name].export, export))
                raise LinkError(f"{both} would both be `{name}` in C; give one of them another `name`")
            named = zip(code.interface.parameters, export.parameters, strict=False)
            parameters = [value for type_, parameter in named for value in _values(type_, parameter.name, types)]
            results = _values(code.interface.result, "result", types)
            functions[name] = CFunction(name, export, code, tuple(parameters), tuple(results))
    return list(functions.values()), list(types.definitions.values())
