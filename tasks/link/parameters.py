"""A function's parameters and defaults, in the form that a built package can hold."""

from __future__ import annotations

import ast
import functools
import math
from typing import Any, Literal

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Callee, Entries, External, Function, NamedTuple, UserException, UserObject
from kernelyard.tasks.model.interface import Parameter
from kernelyard.tasks.model.object_types import EnumType
from kernelyard.tasks.model.record_types import NamedTupleClass, element_of, numpy_spelling

Kind = Literal["positional", "either", "keyword"]


def parameters_of(function: Function) -> tuple[Parameter, ...]:
    """Those that have a name: a call cannot reach `*args` or `**kwargs`."""
    return tuple(
        Parameter(name, kind, _expression(function.defaults[name]) if name in function.defaults else None)
        for name, kind in _names(function.text.partition("\n")[0])
    )


@functools.lru_cache(maxsize=4096)
def _names(header: str) -> list[tuple[str, Kind]]:
    definition = ast.parse(f"{header} pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    listed = definition.args
    kinds: dict[Kind, list[ast.arg]] = {
        "positional": listed.posonlyargs,
        "either": listed.args,
        "keyword": listed.kwonlyargs,
    }
    return [(argument.arg, kind) for kind, arguments in kinds.items() for argument in arguments]


def _expression(constant: Any) -> str:
    """Python text for a constant, in the vocabulary of `runtime/shipped/values.py`."""
    if type(constant).__module__.partition(".")[0] == "numpy":
        return _numpy_expression(constant)
    match constant:
        case float():
            return repr(constant) if math.isfinite(constant) else f"float('{constant}')"
        case complex():
            return f"complex({_expression(constant.real)}, {_expression(constant.imag)})"
        case None | int() | str() | bytes() | range():
            return ascii(constant)
        case slice():
            return f"slice{_expression((constant.start, constant.stop, constant.step))}"
        case tuple():
            return f"({', '.join(map(_expression, constant))}{',' if len(constant) == 1 else ''})"
        case list():
            return f"[{', '.join(map(_expression, constant))}]"
        case NamedTuple():
            return f"named({constant.fields!a}, {_expression(constant.values)})"
        case Entries(values=None):
            return f"{constant.cls}({_expression(constant.keys)})"
        case Entries(cls="dict"):
            return f"dict(zip({_expression(constant.keys)}, {_expression(constant.values)}))"
        case UserObject(cls) if cls.enum_bases:
            return f"adapter{EnumType(cls, (constant.attributes['_value_'],)).adapter!a}.make(())"
        case External():
            return f"external({constant.module!a}, {constant.name!a})"
        case UserException() | NamedTupleClass():
            return f"absent({constant.name!a})"
        case Callee():
            return "absent('compiled function')"
    return "..." if constant is Ellipsis else "absent('default')"


def _numpy_expression(constant: Any) -> str:
    import numpy as np

    dtype = constant if isinstance(constant, np.dtype) else constant.dtype
    try:
        spelling = ascii(numpy_spelling(element_of(dtype)))
    except CompileError:
        return "absent('default')"
    if constant is dtype:
        return f"dtype({spelling})"
    order = "C" if constant.flags.c_contiguous else "F"
    array = f"array({spelling}, {constant.shape}, {order!r}, {constant.tobytes(order).hex()!r})"
    return array if isinstance(constant, np.ndarray) else f"{array}[()]"
