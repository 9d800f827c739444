"""Write, as assembly, the table by which the dispatcher finds kernels. `runtime/python/table.h` declares it."""

from __future__ import annotations

import enum
from collections.abc import Hashable, Sequence

from kernelyard.tasks.link.assembler import string_literal
from kernelyard.tasks.link.systems import system_of
from kernelyard.tasks.link.toolchain import LinkError
from kernelyard.tasks.link.type_trees import Objects, leaves, parameter_tree, promoted, python_calls_tree, result_tree
from kernelyard.tasks.model.inner_loops import Loop
from kernelyard.tasks.model.interface import Convention, Export, Interface
from kernelyard.tasks.model.object_types import is_plain
from kernelyard.tasks.model.record_types import NamedTupleClass, RecordsType, RecordType, numpy_spelling
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import (
    DTYPES,
    NONE,
    ArrayType,
    ScalarType,
    TupleType,
    Type,
    spell,
)
from kernelyard.tasks.model.ufuncs import Ufunc, operands_of, parse_layout

#: The fields of a `ky_variant` and of a `ky_export`, in order. Each has four bytes.
VARIANT_FIELDS = "entry", "parameters", "result", "python_calls", "plain", "loops", "flags"
EXPORT_FIELDS = "name", "group", "description", "variants", "variant_count", "primary"
#: The size of a `ky_loop`.
LOOP_BYTES = 16


class Flag(enum.IntEnum):
    LENGTHY, RECURSIVE, USES_MATMUL, USES_SORT = 1, 2, 4, 16
    FOLLOWS_NUMBA = 1 << 13
    TAKES_OBJECTS, TAKES_HELD_ARRAYS = 1 << 14, 1 << 15
    REPORTS_DIVIDE, REPORTS_OVER, REPORTS_UNDER, REPORTS_INVALID = 1 << 16, 1 << 17, 1 << 18, 1 << 19


def _flags(interface: Interface) -> int:
    routines = sum({Flag[f"USES_{routine.loops.upper()}"] for routine in interface.routines})
    errors = sum(Flag[f"REPORTS_{error.upper()}"] for error in interface.float_errors)
    objects = [kind for kind in leaves(TupleType(interface.parameters)) if not is_plain(kind)]
    held = any(isinstance(part, ArrayType | RecordsType) for kind in objects for part in kind.walk())
    takes = Flag.TAKES_OBJECTS * bool(objects) | Flag.TAKES_HELD_ARRAYS * held
    takes |= Flag.FOLLOWS_NUMBA * (interface.convention is not Convention.PYTHON)
    return Flag.LENGTHY * interface.lengthy | Flag.RECURSIVE * interface.recursive | routines | errors | takes


def _ctypes_names(type_: Type) -> list[str | None]:
    """What stands for a value in a plain C function: ctypes' names without `c_`, and None for what cannot."""
    match type_:
        case ScalarType(kind="b"):
            return ["bool"]
        case ScalarType(kind="i" | "u"):
            return [f"{'u' * (type_.kind == 'u')}int{type_.bits}"]
        case ScalarType(kind="f"):
            return ["float" if type_.bits == 32 else "double"]
        case ArrayType() if element := _ctypes_names(type_.dtype)[0]:
            return [f"*{element}", *["int64"] * (type_.ndim * (2 if type_.layout == "A" else 1))]
    return [None]


def _prototype(interface: Interface) -> tuple[str | None, ...] | None:
    """The result and parameters of the kernel as a plain C function, if it can be one."""
    returned = promoted(interface.result)
    if interface.python_calls or (returned is not NONE and not isinstance(returned, ScalarType)):
        return None
    result = [""] if returned is NONE else _ctypes_names(returned)
    names = (*result, *(name for leaf in leaves(TupleType(interface.parameters)) for name in _ctypes_names(leaf)))
    return None if None in names else names


def _object(kind: Hashable) -> str:
    if type(kind) is tuple:
        return f"adapter{kind!a}"
    if isinstance(kind, NamedTupleClass):
        return f"NamedTuples({kind.module!a}, {kind.name!a}, {kind.fields!a})"
    assert isinstance(kind, RecordType | ScalarType)
    return f"dtype({numpy_spelling(kind)!a})"


def _ufunc_description(export: Export, ufunc: Ufunc) -> str:
    """The fields of a `Described` in `runtime/shipped/ufuncs.py`."""
    loops = []
    for interface in (code.interface for code in export.codes):
        dtypes = tuple(numpy_spelling(operand.dtype) for operand in operands_of(interface.parameters))
        # These may need Python, and an exception that they set on another thread would be lost.
        loops.append((dtypes, ufunc.parallel and not interface.python_calls and not interface.loops))
    if len({len(dtypes) for dtypes, _ in loops}) > 1:
        raise LinkError(f"the ufunc `{export.name}` returns more outputs for some signatures than for others")
    inputs = len(parse_layout(ufunc.layout).inputs if ufunc.layout else export.parameters)
    return f"{ufunc.layout!a}, {ufunc.identity!a}, {inputs}, {tuple(loops)!a}"


def _description(export: Export, objects: Objects) -> str:
    """An expression for `runtime/shipped/kernel.py`."""
    listed = "".join(f"{_object(kind)}, " for kind in objects)
    if export.ufunc:
        return f"{export.doc!a}, {{}}, {{}}, (), (), ({listed}), (), {_ufunc_description(export, export.ufunc)}"
    kinds = {parameter.name: parameter.kind for parameter in export.parameters}
    defaults = ", ".join(f"{p.name!a}: {p.default}" for p in export.parameters if p.default is not None)
    signatures = tuple(spell(code.interface.parameters) for code in export.codes)
    prototypes = tuple(_prototype(code.interface) for code in export.codes)
    uses = tuple((code.interface.uses, bool(code.interface.written)) for code in export.codes)
    return f"{export.doc!a}, {kinds!a}, {{{defaults}}}, {signatures!a}, {prototypes!a}, ({listed}), {uses!a}"


def _loop_description(loop: Loop) -> bytes:
    """As `ky_loop_list` has it."""
    library, types = "SciPy" if loop.needs_scipy else "NumPy", ", ".join(map(str, loop.inputs))
    missing = f"this version of {library} does not offer the `{loop.name}` for {types} that the kernel needs"
    dtypes = "".join(chr(ord("a") + DTYPES.index(kind)) for kind in loop.types)
    return "\0".join([missing, dtypes, *(text for place in loop.ufunc.places for text in place), "", ""]).encode()


def _offset(label: str) -> str:
    return f"{label} - ."


def _struct(fields: Sequence[str], **values: object) -> str:
    return ".long " + ", ".join(str(values[field]) for field in fields)


def table(exports: Sequence[Export], target: Target) -> str:
    system = system_of(target)
    local = system.format.label_prefix
    constants: dict[bytes, str] = {}
    thunks: dict[str, str] = {}

    def constant(data: bytes) -> str:
        return constants.setdefault(data, f"{local}constant{len(constants)}")

    def function(name: str) -> str:
        """The offset of a function in another object, or of a jump to it."""
        symbol = f'"{system.symbol(name)}"'
        if system.format.has_foreign_offsets:
            return _offset(symbol)
        thunks[label := f'"{local}_{name}"'] = f"{system.jump} {symbol}"
        return _offset(label)

    def defined(name: str) -> str:
        symbol = system.symbol(name)
        return f".globl {symbol}\n{system.format.hidden.format(symbol)}\n{symbol}:"

    rows: list[str] = []
    variants: list[str] = []
    loop_lists: list[str] = []
    for export in sorted(exports, key=lambda export: (export.name.encode(), export.group)):
        first = f"{local}variant{len(variants)}"
        objects: Objects = {}
        for code in export.codes:
            interface, label = code.interface, f"{local}variant{len(variants)}"
            if not export.ufunc and len(interface.parameters) > len(export.parameters):
                raise LinkError(f"a signature of `{export.name}` has more types than it has named parameters")
            plain = "0"
            if not export.ufunc and _prototype(interface):
                plain = _offset(f"{label}_plain")
                jump = f"{system.jump} {system.symbol('ky_plain_entry')}"
                thunks[f"{label}_plain"] = f"{system.load_variant.format(label)}\n{jump}"
            if interface.loops:
                loop_lists.append(f"{label}_loops: .long {function('ky_find_loops')}, {len(interface.loops)}")
                for loop in interface.loops:
                    labels = system.symbol(loop.symbol), constant(_loop_description(loop))
                    loop_lists += [f".long {_offset(each)}" for each in labels]
            fields = _struct(
                VARIANT_FIELDS,
                entry=function(code.symbol),
                parameters=_offset(constant(parameter_tree(interface, objects))),
                result=_offset(constant(result_tree(interface, objects))),
                python_calls=_offset(constant(python_calls_tree(interface, objects))),
                plain=plain,
                loops=_offset(f"{label}_loops") if interface.loops else "0",
                flags=_flags(interface),
            )
            variants.append(f"{label}: {fields}")
        texts = {"name": export.name, "group": export.group, "description": _description(export, objects)}
        strings = {field: _offset(constant(f"{text}\0".encode())) for field, text in texts.items()}
        counts = {"variant_count": len(export.codes), "primary": int(export.primary)}
        rows.append(_struct(EXPORT_FIELDS, **strings, variants=_offset(first), **counts))
    slots = sorted({loop.symbol for export in exports for code in export.codes for loop in code.interface.loops})
    return "\n".join(
        [
            f"{system.format.constants}\n.p2align 2",
            f"{defined('ky_export_count')} .long {len(rows)}",
            defined("ky_exports"),
            *rows,
            *variants,
            *loop_lists,
            *(f".p2align 2\n{label}: .ascii {string_literal(data)}" for data, label in constants.items()),
            *(f".bss\n.p2align 3\n{defined(slot)} .zero {LOOP_BYTES}" for slot in slots),
            ".text\n.p2align 2",
            *(f"{label}:\n{code}" for label, code in thunks.items()),
        ]
    )
