"""Type stubs, through which editors and type checkers see a package's kernels.

Where types cannot say exactly what a call takes, a stub errs towards refusing.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelyard.pipeline.package.stub_defaults import default_value, takes
from kernelyard.pipeline.package.stub_types import Annotations, literal, of_result, scalar_ranks, telling_scalars
from kernelyard.tasks.model.interface import Export, Interface, Parameter

# Every name has an alias, because a kernel may be called `float`, and a group is called `numpy`. Signatures that
# differ only in layout look alike to a type checker.
_HEAD = """# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import typing as _typing

import numpy as _numpy
import numpy.random as _numpy_random
import numpy.typing as _numpy_typing

_Bool: _typing.TypeAlias = _builtins.bool | _numpy.bool
_Int: _typing.TypeAlias = _builtins.int | _numpy.integer[_typing.Any] | _Bool
_Float: _typing.TypeAlias = _builtins.float | _numpy.floating[_typing.Any] | _Int
_Complex: _typing.TypeAlias = _builtins.complex | _numpy.complexfloating[_typing.Any, _typing.Any] | _Float

__target__: _builtins.str"""


class _Annotated(NamedTuple):
    name: str
    kind: str
    annotation: str
    #: None if a call must pass it.
    default: str | None


@functools.cache
def _shown(expression: str) -> str:
    try:
        ast.literal_eval(expression)
    except ValueError:
        return "..."
    return expression


def _annotated(
    parameters: Sequence[Parameter], interface: Interface, converting: bool, annotations: Annotations
) -> Iterator[_Annotated]:
    telling = telling_scalars(interface) if converting else None
    for place, (parameter, type_) in enumerate(zip(parameters, interface.parameters, strict=False)):
        # A default is passed like any argument, so it belongs only to the overloads that take it.
        default = parameter.default
        shown = _shown(default) if default and takes(type_, default_value(default), converting) else None
        yield _Annotated(parameter.name, parameter.kind, annotations.of_parameter(type_, telling, (place,)), shown)
    for parameter in parameters[len(interface.parameters) :]:
        # It is a constant in the code, so no other value passes.
        default = parameter.default or "..."
        only = literal(default_value(default))
        yield _Annotated(parameter.name, parameter.kind, only or "_typing.Never", _shown(default) if only else "...")


def _parameter_lists(parameters: Sequence[_Annotated]) -> Iterator[str]:
    """A `def` cannot require a positional parameter after an optional one, so each way to omit one gets its own."""
    required = [place for place, each in enumerate(parameters) if each.default is None and each.kind != "keyword"]
    last = max(required, default=0)
    given = [each._replace(default=None) for each in parameters[:last]]
    yield _spelt([*given, *parameters[last:]])
    for place in range(last):
        if parameters[place].default is not None and parameters[last].kind == "either":
            rest = [each for each in parameters[place:] if each.kind != "positional"]
            if all(each.default is not None for each in parameters[place:] if each.kind == "positional"):
                yield _spelt([*given[:place], *(each._replace(kind="keyword") for each in rest)])


def _spelt(parameters: Sequence[_Annotated]) -> str:
    parts: dict[str, list[str]] = {"positional": [], "either": [], "keyword": []}
    for name, kind, annotation, default in parameters:
        parts[kind].append(f"{name}: {annotation}{f' = {default}' if default else ''}")
    slash, star = ["/"] if parts["positional"] else [], ["*"] if parts["keyword"] else []
    return ", ".join([*parts["positional"], *slash, *parts["either"], *star, *parts["keyword"]])


def _docstring(doc: str) -> str:
    escaped = "".join(c if c == "\n" or (c.isprintable() and c != "\\") else ascii(c)[1:-1] for c in doc)
    return '"""' + escaped.replace('"', '\\"') + '"""'


def _definitions(export: Export, annotations: Annotations) -> list[str]:
    if export.ufunc:
        return [f"{export.name}: _numpy.ufunc", *([_docstring(export.doc)] if export.doc else [])]
    # As a call does, a type checker tries the exact matches before the conversions. It takes an int for a float even
    # then, so the narrower scalars go first.
    interfaces = [code.interface for code in export.codes]
    exact = sorted(interfaces, key=scalar_ranks) if len(interfaces) > 1 else []
    results: dict[str, list[str]] = {}
    for converting, tried in (False, exact), (True, interfaces):
        earlier = set(results)
        for interface in tried:
            for parameters in _parameter_lists(list(_annotated(export.parameters, interface, converting, annotations))):
                if parameters not in earlier:
                    results.setdefault(parameters, []).append(of_result(interface.result))
    decorator = "@_typing.overload\n" if len(results) > 1 else ""
    body = f"\n    {_docstring(export.doc)}" if export.doc else " ..."
    return [
        f"{decorator}def {export.name}({parameters}) -> {' | '.join(dict.fromkeys(alternatives))}:{body}"
        for parameters, alternatives in results.items()
    ]


def stub(exports: Sequence[Export], groups: Sequence[str] = (), versioned: bool = False) -> str:
    lines = [_HEAD, *(["__version__: _builtins.str"] if versioned else []), ""]
    lines += [f"from . import {group} as {group}" for group in groups]
    annotations = Annotations()
    definitions = [_definitions(export, annotations) for export in sorted(exports, key=lambda export: export.name)]
    for block in (*annotations.protocols(), *definitions):
        lines += ["", *block]
    return "\n".join(lines) + "\n"
