"""Type stubs, through which editors and type checkers see a package's kernels."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Sequence

from kernelyard.tasks.model.interface import Export, Interface, Parameter
from kernelyard.tasks.model.object_types import CalledType, ConstantType, HashTableType, StringType
from kernelyard.tasks.model.record_types import NamedTupleType, RecordsType
from kernelyard.tasks.model.types import (
    NONE,
    ArrayType,
    ListType,
    OptionalType,
    ScalarType,
    TupleType,
    Type,
    UnionType,
)

# Every name has an alias, because a kernel may be called `float`, and a group is called `numpy`. Signatures that
# differ only in rank or layout look alike to a type checker.
_HEAD = """# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import typing as _typing

import numpy as _numpy
import numpy.typing as _numpy_typing

_Bool: _typing.TypeAlias = _builtins.bool | _numpy.bool
_Int: _typing.TypeAlias = _builtins.int | _numpy.integer[_typing.Any] | _Bool
_Float: _typing.TypeAlias = _builtins.float | _numpy.floating[_typing.Any] | _Int
_Complex: _typing.TypeAlias = _builtins.complex | _numpy.complexfloating[_typing.Any, _typing.Any] | _Float

__target__: _builtins.str"""

_ACCEPTED = {"b": "_Bool", "i": "_Int", "u": "_Int", "f": "_Float", "c": "_Complex"}


@functools.cache
def _annotation(type_: Type, converting: bool) -> str:
    match type_:
        case ScalarType() if converting:
            return _ACCEPTED[type_.kind]
        case ScalarType():
            return f"_builtins.{type_}" if type_.weak else f"_numpy.{'bool' if type_.kind == 'b' else type_}"
        case ArrayType():
            return f"_numpy_typing.NDArray[{_annotation(type_.dtype, False)}]"
        case RecordsType():
            element = _annotation(type_.element, False) if isinstance(type_.element, ScalarType) else "_numpy.void"
            return element if type_.single else f"_numpy_typing.NDArray[{element}]"
        case NamedTupleType() if not converting:
            return "_typing.Any"  # Its class is in a module that the package does not depend on.
        case TupleType():
            return f"_builtins.tuple[{', '.join(_annotation(item, converting) for item in type_.items) or '()'}]"
        case ListType():
            return f"_builtins.list[{_annotation(type_.element, False)}]"
        case OptionalType():
            return f"{_annotation(type_.present, converting)} | None"
        case ConstantType() | StringType() | CalledType():
            return f"_builtins.{type_}"
        case HashTableType():
            items = (dict.fromkeys(_annotation(kind, False) for kind in kinds) for kinds in type_.item_types)
            base = type_.name if len(type_.item_types) == 1 else "dict"
            return f"_builtins.{base}[{', '.join(' | '.join(item) or '_typing.Any' for item in items)}]"
        case UnionType():
            return " | ".join(dict.fromkeys(_annotation(member, converting) for member in type_.members))
    return "None" if type_ is NONE else "_typing.Any"


@functools.cache
def _default(expression: str) -> str:
    try:
        ast.literal_eval(expression)
    except ValueError:
        return "..."
    return expression


def _parameter_list(parameters: Sequence[Parameter], interface: Interface, converting: bool) -> str:
    parts: dict[str, list[str]] = {"positional": [], "either": [], "keyword": []}
    for parameter, type_ in itertools.zip_longest(parameters, interface.parameters):
        annotation = _annotation(type_, converting) if type_ else "_builtins.object"
        # A default of None belongs only to the overloads that take None.
        takes_none = not type_ or annotation.endswith("None")
        optional = parameter.default is not None and (parameter.default != "None" or takes_none)
        before = parts["positional"] + parts["either"] if parameter.kind != "keyword" else []
        default = f" = {_default(parameter.default or '...') if optional else '...'}"
        needed = optional or any(" = " in part for part in before)
        parts[parameter.kind].append(f"{parameter.name}: {annotation}{default if needed else ''}")
    slash, star = ["/"] if parts["positional"] else [], ["*"] if parts["keyword"] else []
    return ", ".join([*parts["positional"], *slash, *parts["either"], *star, *parts["keyword"]])


def _docstring(doc: str) -> str:
    escaped = "".join(c if c == "\n" or (c.isprintable() and c != "\\") else ascii(c)[1:-1] for c in doc)
    return '"""' + escaped.replace('"', '\\"') + '"""'


def _definitions(export: Export) -> list[str]:
    # As a call does, a type checker tries the exact matches before the conversions.
    results: dict[str, list[str]] = {}
    for converting in (False, True) if len(export.codes) > 1 else (True,):
        earlier = set(results)
        for code in export.codes:
            parameters = _parameter_list(export.parameters, code.interface, converting)
            if parameters not in earlier:
                results.setdefault(parameters, []).append(_annotation(code.interface.result, False))
    decorator = "@_typing.overload\n" if len(results) > 1 else ""
    body = f"\n    {_docstring(export.doc)}" if export.doc else " ..."
    return [
        f"{decorator}def {export.name}({parameters}) -> {' | '.join(dict.fromkeys(alternatives))}:{body}"
        for parameters, alternatives in results.items()
    ]


def stub(exports: Sequence[Export], groups: Sequence[str] = (), versioned: bool = False) -> str:
    lines = [_HEAD, *(["__version__: _builtins.str"] if versioned else []), ""]
    lines += [f"from . import {group} as {group}" for group in groups]
    for export in sorted(exports, key=lambda export: export.name):
        lines += ["", *_definitions(export)]
    return "\n".join(lines) + "\n"
