"""Numba's types and signatures as ours, from its objects, from its strings, or from the stand-ins of a `_jit.py`."""

from __future__ import annotations

import ast
import re
from typing import Any

from kernelyard.tasks.model import numba_types
from kernelyard.tasks.model.numba_types import NumbaType
from kernelyard.tasks.model.types import SCALARS
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple
from kernelyard.tasks.resolve.stand_ins import is_numbas, role_of

#: A parameter that the call leaves out, so that its default is a constant.
OMITTED = "omitted"

_ALIASES = {
    "boolean": "b1 bool bool_",
    "int8": "i1 char",
    "int16": "i2 short",
    "int32": "i4 intc",
    "int64": "i8 int_ intp long_ longlong ssize_t",
    "uint8": "u1 byte uchar",
    "uint16": "u2 ushort",
    "uint32": "u4 uintc",
    "uint64": "u8 uint uintp ulong ulonglong size_t",
    "float32": "f4",
    "float64": "f8 double",
    "complex64": "c8",
    "complex128": "c16",
    "None": "none void",
    "str": "string unicode_type",
}
_NAMES = {alias: ours for ours, aliases in _ALIASES.items() for alias in (ours, *aliases.split())}
_CONTAINERS = {"List": "list", "ListType": "list", "Set": "set", "DictType": "dict"}


def spell_type(numba_type: Any) -> str | None:
    """A Numba type in our spelling, or None for any other object and for the types that we lack."""
    text = _text_of(numba_type)
    return _spell(ast.parse(text, mode="eval").body) if text else None


def spell_signature(signature: Any) -> tuple[list[str | None], str | None]:
    """The parameters and the result of a signature in any form that Numba's decorators take."""
    if isinstance(signature, str):
        node = ast.parse(signature.strip(), mode="eval").body
        if isinstance(node, ast.Call):
            return [*map(_spell, node.args)], _spell(node.func)
        return [*map(_spell, node.elts if isinstance(node, ast.Tuple) else [node])], None
    if isinstance(signature, tuple):
        return [*map(spell_type, signature)], None
    return [*map(spell_type, signature.args)], spell_type(signature.return_type)


def read_type(kind: Any) -> NumbaType:
    """Any of Numba's types, or the text of one."""
    text = kind.strip() if isinstance(kind, str) else _text_of(kind)
    try:
        found = _evaluate(ast.parse(text or "None", mode="eval").body)
    except (SyntaxError, TypeError, AttributeError):
        found = None
    return found if isinstance(found, NumbaType) else _FOREIGN


#: Its own name may hold an address, which must not reach a key.
_FOREIGN = NumbaType("Type", "a type that only Numba has")


def _evaluate(node: ast.expr | None) -> Any:
    match node:
        case ast.Name(name) | ast.Attribute(_, name) if ours := _NAMES.get(name):
            named = {"None": numba_types.NONE, "str": numba_types.STRING}
            return named[ours] if ours in named else numba_types.number(SCALARS[ours])
        case ast.Constant(value) if value is not None:
            return value
        case ast.Tuple(items) | ast.List(items):
            return tuple(map(_evaluate, items))
        case ast.Slice(step=step):
            return slice(None, None, step and _evaluate(step))
        case ast.Subscript(item, index):
            return _evaluate(item)[_evaluate(index)]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments, keywords):
            if make := numba_types.CONSTRUCTORS.get(name[0].upper() + name[1:]):
                return make(*map(_evaluate, arguments), **{str(k.arg): _evaluate(k.value) for k in keywords})
    return _FOREIGN


def _text_of(kind: Any) -> str | None:
    """An expression that makes the type from the names in `numba.types`."""

    def is_a(name: str) -> bool:
        return is_numbas(kind, "numba.core.types", name)

    def call(name: str, *parts: object) -> str:
        return f"{name}({', '.join(str(_text_of(part)) for part in parts)})"

    if role_of(kind) == "type":
        return repr(kind)
    if is_a("Literal"):
        return _text_of(kind.literal_type)
    if is_a("Array"):
        return f"Array({_text_of(kind.dtype)}, {kind.ndim}, {kind.layout!r})"
    if is_a("BaseAnonymousTuple"):
        return f"Tuple([{', '.join(str(_text_of(item)) for item in kind)}])"
    if is_a("Optional"):
        return call("Optional", kind.type)
    if is_a("DictType"):
        return call("DictType", kind.key_type, kind.value_type)
    if is_a("List") or is_a("ListType") or is_a("Set"):
        return call(type(kind).__name__, kind.dtype)
    if is_a("Omitted"):
        return "Omitted(...)"
    return kind.name if is_a("Type") and re.fullmatch(r"\w+", kind.name) else None


def _spell(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return _NAMES.get(name)
        case ast.Subscript(item, index):
            axes = index.elts if isinstance(index, ast.Tuple) else [index]
            unit = [getattr(axis, "step", None) is not None for axis in axes]
            return _array(item, len(axes), "C" if unit[-1] else "F" if unit[0] else "A")
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), arguments, keywords):
            return _constructed(name, [*arguments, *(keyword.value for keyword in keywords)])
    return None


def _constructed(name: str, arguments: list[ast.expr]) -> str | None:
    match name, arguments:
        case "Array", [item, ast.Constant(int() as rank), ast.Constant(str() as layout), *_]:
            return _array(item, rank, layout)
        case "UniTuple", [item, ast.Constant(int() as count)]:
            return _tuple([item] * count)
        case "Tuple", [ast.Tuple(items) | ast.List(items)]:
            return _tuple(items)
        case "Optional" | "optional", [item]:
            return (present := _spell(item)) and f"{present} | None"
        case "Omitted", _:
            return OMITTED
    parts = [_spell(argument) for argument in arguments[: 2 if name == "DictType" else 1]]
    return f"{_CONTAINERS[name]}[{', '.join(map(str, parts))}]" if name in _CONTAINERS and all(parts) else None


def _array(item: ast.expr, rank: int, layout: str) -> str | None:
    dtype = _spell(item)
    return spell_array(dtype, rank, layout) if dtype in SCALARS else None


def _tuple(items: list[ast.expr]) -> str | None:
    spelt = [spelling for item in items if (spelling := _spell(item))]
    return spell_tuple(spelt) if len(spelt) == len(items) else None
