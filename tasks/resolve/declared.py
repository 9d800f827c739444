"""Spell signatures from what a function says of itself, and from the values that it is called with."""

from __future__ import annotations

import ast
import sys
import typing
from types import FunctionType
from typing import Any

from kernelyard.tasks.model.types import SCALARS
from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.resolve.dispatchers import spell_type
from kernelyard.tasks.resolve.lazy_annotations import annotations_of
from kernelyard.tasks.resolve.limits import MAX_NESTING
from kernelyard.tasks.resolve.named_types import (
    ANY_MODULE,
    Named,
    Naming,
    is_named_tuple,
    name_of,
    named_types,
    naming_in,
)
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple

#: Holding the namespaces stops their ids from being reused.
_types: dict[tuple[int, ...], tuple[object, dict[str, Named], Naming]] = {}

_PYTHON_SCALARS = (bool, int, float, complex)


class Unspellable(Exception):
    """No signature can express this. The message says why."""


def annotated_signature(function: FunctionType, naming: Naming) -> str | None:
    """The signature that the annotations give, up to the first parameter that has a default and no usable one."""
    annotations = annotations_of(function)
    declared = parameters(function)
    if not any(parameter.name in annotations for parameter in declared):
        return None if declared else "()"
    spelt = []
    for place, parameter in enumerate(declared):
        spelling = _spell_annotation(annotations[parameter.name], naming) if parameter.name in annotations else None
        if spelling is None:
            if all(later.default is not later.empty for later in declared[place:]):
                # A default stands in for a missing annotation only so that the annotations after it can be reached.
                if any(later.name in annotations for later in declared[place + 1 :]):
                    spelling = spell_value(parameter.default, naming)
                if spelling is None:
                    break
            elif parameter.name in annotations:
                raise Unspellable(f'the annotation of `{parameter.name}` is not a type such as "float64[:, :]"')
            else:
                raise Unspellable(f"`{parameter.name}` has no annotation")
        spelt.append(spelling)
    return spell_tuple(spelt)


def types_of(*namespaces: dict[str, Any]) -> dict[str, Named]:
    """The dtypes and namedtuple classes among some modules' globals. Kernels of one module share the answer."""
    return _search(namespaces)[0]


def naming_of(*namespaces: dict[str, Any]) -> Naming:
    """The names that `types_of` gives them."""
    return _search(namespaces)[1]


def _search(namespaces: tuple[dict[str, Any], ...]) -> tuple[dict[str, Named], Naming]:
    key = tuple(map(id, namespaces))
    if key not in _types:
        merged = {name: value for namespace in namespaces for name, value in namespace.items()}
        naming = naming_in(merged)
        _types[key] = namespaces, named_types(merged, lambda field: _spell_annotation(field, naming)), naming
    return _types[key][1:]


def _spell_annotation(annotation: Any, naming: Naming) -> str | None:
    if isinstance(annotation, str):
        return _spell_postponed(annotation)
    if annotation is None or annotation is type(None):
        return "None"
    if any(annotation is scalar for scalar in _PYTHON_SCALARS):
        return str(annotation.__name__)
    if name := name_of(annotation, naming):
        return name
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        note = next((note for note in arguments[1:] if isinstance(note, str)), None)
        return note or _spell_annotation(arguments[0], naming)
    if origin is tuple:
        items = [spelling for item in arguments if (spelling := _spell_annotation(item, naming))]
        return spell_tuple(items) if len(items) == len(arguments) else None
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(annotation, type) and annotation in numpy.sctypeDict.values():
        return _spell_dtype(numpy.dtype(annotation), naming)
    return spell_type(annotation)


def _spell_postponed(text: str) -> str | None:
    """Read an annotation that is a string, as all are under `from __future__ import annotations`."""
    try:
        node = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        # The signature parser will say what is wrong with it.
        return text
    match node:
        case ast.Constant(value=str(quoted)):
            return _spell_postponed(quoted)
        case ast.Subscript(value=generic, slice=index):
            items = index.elts if isinstance(index, ast.Tuple) else [index]
            name = ast.unparse(generic).rpartition(".")[2]
            if name == "Annotated":
                notes = [item for item in items[1:] if isinstance(item, ast.Constant) and isinstance(item.value, str)]
                return _spell_postponed(ast.unparse((notes or items)[0]))
            if name in ("tuple", "Tuple"):
                spelt = [spelling for item in items if (spelling := _spell_postponed(ast.unparse(item)))]
                return spell_tuple(spelt) if len(spelt) == len(items) else None
            return text if all(isinstance(item, ast.Slice) for item in items) else None
        case ast.Name(id=name) | ast.Attribute(attr=name) if name in ("ndarray", "NDArray", "ArrayLike", "Any", "str"):
            return None
        case ast.BinOp():
            return None
        case ast.Constant(value=constant) if constant is not None:
            return None
    return text


def spell_value(value: Any, naming: Naming = ANY_MODULE, depth: int = 0) -> str | None:
    """The type of an argument, or None if a kernel cannot take it."""
    kind = type(value)
    if value is None:
        return "None"
    if kind in _PYTHON_SCALARS:
        return kind.__name__
    if (kind is tuple or name_of(kind, naming)) and depth < MAX_NESTING:
        items = [spelling for item in value if (spelling := spell_value(item, naming, depth + 1))]
        return (name_of(kind, naming) or "") + spell_tuple(items) if len(items) == len(value) else None
    numpy = sys.modules.get("numpy")
    if numpy is None or not (kind in (numpy.ndarray, numpy.memmap, numpy.recarray) or issubclass(kind, numpy.generic)):
        return None
    dtype = _spell_dtype(value.dtype, naming)
    if dtype is None or issubclass(kind, numpy.generic):
        return dtype
    return spell_array(dtype, value.ndim, "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A")


def _spell_dtype(dtype: Any, naming: Naming) -> str | None:
    name = "boolean" if dtype.kind == "b" else str(dtype.name)
    return name if name in SCALARS else name_of(dtype, naming)


def called_signature(arguments: list[tuple[str, Any, object]], naming: Naming) -> str:
    """The signature of a call, from each parameter's name, value and default."""
    spelt = []
    for place, (name, value, _) in enumerate(arguments):
        spelling = spell_value(value, naming)
        if spelling is None:
            if all(given is default for _, given, default in arguments[place:]):
                break
            what = f"array of {value.dtype}" if type(value).__name__ == "ndarray" else type(value).__name__
            unnamed = is_named_tuple(type(value)) or getattr(getattr(value, "dtype", None), "names", None)
            unless = " unless its module has a name for that type" if unnamed else ""
            raise Unspellable(f"a workload's `{name}` has type `{what}`, which a kernel cannot take{unless}")
        spelt.append(spelling)
    return spell_tuple(spelt)
