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

# NumPy's arrays have DLPack too. They have no hash, and so are still held to their dtypes and ranks.
_DEVICE_ARRAYS = """
class _HasCudaArrayInterface(_typing.Protocol):
    @_builtins.property
    def __cuda_array_interface__(self) -> _typing.Any: ...

class _HasDLPack(_typing.Protocol):
    def __dlpack_device__(self) -> _typing.Any: ...
    def __hash__(self) -> _builtins.int: ...

_DeviceArray: _typing.TypeAlias = _HasCudaArrayInterface | _HasDLPack
"""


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


def _overloads(export: Export, annotations: Annotations) -> dict[str, list[str]]:
    """The results for each list of parameters."""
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
    return results


def _definitions(on_cpus: Export | None, on_gpus: Export | None, annotations: Annotations) -> list[str]:
    export = on_cpus or on_gpus
    assert export
    if export.ufunc:
        return [f"{export.name}: _numpy.ufunc", *([_docstring(export.doc)] if export.doc else [])]
    results = _overloads(on_cpus, annotations) if on_cpus else {}
    results |= _overloads(on_gpus, annotations.on_gpus()) if on_gpus else {}
    decorator = "@_typing.overload\n" if len(results) > 1 else ""
    body = f"\n    {_docstring(export.doc)}" if export.doc else " ..."
    return [
        f"{decorator}def {export.name}({parameters}) -> {' | '.join(dict.fromkeys(alternatives))}:{body}"
        for parameters, alternatives in results.items()
    ]


def stub(
    exports: Sequence[Export], groups: Sequence[str] = (), versioned: bool = False, on_gpus: Sequence[Export] = ()
) -> str:
    lines = [_HEAD, *(["__version__: _builtins.str"] if versioned else []), ""]
    lines += [f"from . import {group} as {group}" for group in groups]
    lines += _DEVICE_ARRAYS.splitlines() if on_gpus else []
    annotations = Annotations()
    cpus, gpus = ({export.name: export for export in each} for each in (exports, on_gpus))
    definitions = [_definitions(cpus.get(name), gpus.get(name), annotations) for name in sorted(cpus | gpus)]
    for block in (*annotations.protocols(), *definitions):
        lines += ["", *block]
    return "\n".join(lines) + "\n"
