"""The details and constants of IR text. They are written as Python expressions, and read back without `eval`."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import enum
import importlib
import math
import operator
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.model import types

_PACKAGE = "kernelyard.tasks"
_DIALECTS = ("flow", "array", "heap", "lists", "untyped")
#: The modules whose classes go by their bare names.
_UNQUALIFIED = (
    *("model.types", "model.record_types", "model.object_types", "model.functions", "ir.core", "lowerings.custom"),
    *(f"dialects.{name}" for name in _DIALECTS),
)
#: Longer bytes are given a name, and stand at the end of the text.
_SHORT_BYTES = 24

#: Python's own numbers are spelt as their classes, so the weak types need other names.
_NAMED: dict[str, object] = {
    **{f"py{kind}" if kind.weak else str(kind): kind for kind in types.SCALARS.values()},
    "pyuint": types.UINT,
    "buffer": types.BUFFER,
    "object": types.OBJECT,
    "none": types.NONE,
    "inf": math.inf,
    "nan": math.nan,
}
_NAMES = {id(value): name for name, value in _NAMED.items()}


def _array(dtype: Any, shape: tuple[int, ...], order: Any, data: bytes) -> Any:
    return np.frombuffer(data, dtype).reshape(shape, order=order)


_MAKERS = {"array": _array, "scalar": lambda dtype, data: np.frombuffer(data, dtype)[0], "dtype": np.dtype}
_MAKERS |= {name: getattr(builtins, name) for name in ("complex", "frozenset", "range", "slice")}


def _is_data(cls: object) -> bool:
    ours = isinstance(cls, type) and cls.__module__.startswith(f"{_PACKAGE}.")
    return ours and (dataclasses.is_dataclass(cls) or issubclass(cls, tuple | enum.Enum))  # type: ignore[arg-type]


@cache
def _classes() -> dict[str, Any]:
    modules = [importlib.import_module(f"{_PACKAGE}.{name}") for name in _UNQUALIFIED]
    found = [(module, cls) for module in modules for cls in vars(module).values() if _is_data(cls)]
    return {cls.__name__: cls for module, cls in found if cls.__module__ == module.__name__}


class LiteralPrinter:
    def __init__(self, procedures: Mapping[Procedure, str]) -> None:
        self._procedures = procedures
        self.blobs: dict[bytes, str] = {}

    def __call__(self, value: Any) -> str:
        kind = type(value)
        if id(value) in _NAMES:
            return _NAMES[id(value)]
        if kind is float and math.isnan(value):
            return "-nan" if math.copysign(1, value) < 0 else "nan"
        if kind is int and value.bit_length() > 64:
            return hex(value)
        if kind is bytes and len(value) > _SHORT_BYTES:
            return self.blobs.setdefault(value, f"bytes{len(self.blobs)}")
        if value is None or value is ... or kind in (bool, int, float, str, bytes):
            return "..." if value is ... else repr(value)
        if kind is tuple or kind is list:
            items = ", ".join(map(self, value))
            return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
        if kind is dict:
            return "{" + ", ".join(f"{self(key)}: {self(item)}" for key, item in value.items()) + "}"
        if kind is Procedure:
            return self._procedures[value]
        return self._instance(value) if _is_data(kind) else self._other(value)

    def _call(self, name: str, *parts: Any) -> str:
        return f"{name}({', '.join(map(self, parts))})"

    def _instance(self, value: Any) -> str:
        cls = type(value)
        name = cls.__name__ if _classes().get(cls.__name__) is cls else f"{cls.__module__}.{cls.__name__}"
        if isinstance(value, enum.Enum):
            return self._call(name, value.value)
        return f"{name}({', '.join(self.fields(value))})"

    def fields(self, value: Any, skip: int = 0) -> Iterator[str]:
        """The arguments that make a named tuple or a dataclass. One with a default is named, or left out."""
        if isinstance(value, tuple):
            cls: Any = type(value)
            fields = [(field, cls._field_defaults.get(field, dataclasses.MISSING)) for field in cls._fields]
        else:
            shown = (f for f in dataclasses.fields(value) if f.init and (f.repr or f.default is dataclasses.MISSING))
            fields = [(field.name, field.default) for field in shown]
        for field, default in fields[skip:]:
            part = getattr(value, field)
            if default is dataclasses.MISSING or isinstance(value, types.Type):
                yield self(part)
            elif part != default:
                yield f"{field}={self(part)}"

    def _other(self, value: Any) -> str:
        if isinstance(value, np.ndarray):
            order = "C" if value.flags.c_contiguous else "F"
            return self._call("array", value.dtype, value.shape, order, value.tobytes("A"))
        if isinstance(value, np.generic):
            return self._call("scalar", value.dtype, value.tobytes())
        if isinstance(value, np.dtype):
            return self._call("dtype", _describe(value))
        if type(value) is complex:
            return self._call("complex", value.real, value.imag)
        if type(value) in (range, slice):
            return self._call(type(value).__name__, value.start, value.stop, value.step)
        if type(value) is frozenset:
            return f"frozenset([{', '.join(sorted(map(self, value)))}])"
        if value is slice or value is setattr:
            return str(value.__name__)
        if getattr(operator, name := getattr(value, "__name__", ""), None) is value:
            return f"operator.{name}"
        raise TypeError(f"IR text has no spelling for {value!r}")


def _describe(dtype: np.dtype[Any]) -> object:
    if dtype.subdtype is not None:
        return dtype.subdtype
    if dtype.fields is None or dtype.names is None:
        return dtype.name
    formats, offsets = ([dtype.fields[name][k] for name in dtype.names] for k in (0, 1))
    layout = {"names": list(dtype.names), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
    return layout | {"aligned": dtype.isalignedstruct}


def read(node: ast.expr, names: Mapping[str, object]) -> Any:
    """The value that a `LiteralPrinter` wrote. `names` has the procedures and the long bytes. Raises ValueError."""
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), operand):
            return -read(operand, names)
        case ast.Tuple(items) | ast.List(items):
            return (tuple if isinstance(node, ast.Tuple) else list)(read(item, names) for item in items)
        case ast.Dict(keys, values):
            return {read(key, names): read(value, names) for key, value in zip(keys, values, strict=True) if key}
        case ast.Name(name) if name in names or name in _NAMED or name in ("slice", "setattr"):
            return names[name] if name in names else _NAMED[name] if name in _NAMED else getattr(builtins, name)
        case ast.Attribute(ast.Name("operator"), name) if name in operator.__all__:
            return getattr(operator, name)
        case ast.Call(function, args, keywords):
            named = {str(keyword.arg): read(keyword.value, names) for keyword in keywords}
            return _maker(ast.unparse(function))(*(read(arg, names) for arg in args), **named)
    raise ValueError(f"`{ast.unparse(node)}` is not defined")


def _maker(name: str) -> Any:
    module, _, bare = name.rpartition(".")
    if not module and (found := _MAKERS.get(name) or _classes().get(name)):
        return found
    if module.startswith(f"{_PACKAGE}.") and _is_data(cls := getattr(importlib.import_module(module), bare, None)):
        return cls
    raise ValueError(f"`{name}` is not a class that IR holds")
