"""Spell signatures from what a function says of itself, and from the values that it is called with."""

from __future__ import annotations

import ast
import enum
import re
import sys
import typing
from collections.abc import Iterable, Sequence
from itertools import islice
from types import FunctionType, UnionType
from typing import Any

from kernelyard.tasks.model.object_types import FOREIGN_TYPES
from kernelyard.tasks.model.types import SCALARS
from kernelyard.tasks.resolve.callables import parameters
from kernelyard.tasks.resolve.classes import attributes_of, obstacle
from kernelyard.tasks.resolve.lazy_annotations import annotations_of
from kernelyard.tasks.resolve.limits import MAX_NESTING
from kernelyard.tasks.resolve.named_types import (
    ANY_MODULE,
    Named,
    Naming,
    full_name,
    is_named_tuple,
    is_plain_class,
    name_of,
    named_types,
    naming_in,
)
from kernelyard.tasks.resolve.numba_types import spell_type
from kernelyard.tasks.resolve.signatures import is_built_in
from kernelyard.tasks.resolve.spelling import spell_array, spell_tuple
from kernelyard.tasks.resolve.stand_ins import role_of

#: Holding the namespaces stops their ids from being reused.
_types: dict[tuple[int, ...], tuple[object, dict[str, Named], Naming]] = {}

_PYTHON_SCALARS = (bool, int, float, complex)


_SIMPLE = (*_PYTHON_SCALARS, str, bytes, slice)
_CONTAINERS = (list, set, frozenset, dict)
_OBJECT_WORDS = {*(cls.__name__ for cls in (str, bytes, slice, *_CONTAINERS)), *FOREIGN_TYPES, "function", "|"}
#: So many of a container's items are looked at for their type.
_SAMPLE = 100


class Unspellable(Exception):
    """No signature can express this. The message says why."""


def spells_objects(text: str, naming: Naming) -> bool:
    """Whether a type or a signature has more than numbers, arrays, None and tuples."""
    classes = {name for value, name in naming.items() if is_plain_class(value)}
    words = re.findall(r"[\w.]+|\|", text)
    ends = {word.rpartition(".")[2] for word in words if "." in word}
    return not (classes | _OBJECT_WORDS).isdisjoint([*words, *ends]) or not all(map(is_built_in, ends))


def _with_default(spelling: str, default: object, naming: Naming) -> str | None:
    """The type of a parameter whose annotation spells objects, or None if it might not take its own default."""
    if default is None:
        return spelling if spelling.endswith("| None") else f"{spelling} | None"
    if isinstance(default, tuple) and not spelling.startswith("("):
        return None
    return spelling if isinstance(default, (*_SIMPLE, tuple, enum.Enum)) and spell_value(default, naming) else None


def annotated_signature(function: FunctionType, naming: Naming, *, fixing_objects: bool = False) -> str | None:
    """The signature that the annotations give, up to the first parameter that has a default and no usable one.

    With `fixing_objects`, a parameter that has a default can use only an annotation of numbers and arrays.
    """
    annotations = annotations_of(function)
    declared = parameters(function)
    if not any(parameter.name in annotations for parameter in declared):
        return None if declared else "()"
    spelt = []
    for place, parameter in enumerate(declared):
        spelling = spell_annotation(annotations[parameter.name], naming) if parameter.name in annotations else None
        optional = all(later.default is not later.empty for later in declared[place:])
        if spelling and optional and spells_objects(spelling, naming):
            spelling = None if fixing_objects else _with_default(spelling, parameter.default, naming)
        if spelling is None:
            if optional:
                # A default stands in for a missing annotation only so that the annotations after it can be reached.
                if any(later.name in annotations for later in declared[place + 1 :]):
                    spelling = spell_default(parameter.default, naming)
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
        _types[key] = namespaces, named_types(merged, lambda field: spell_annotation(field, naming)), naming
    return _types[key][1:]


def spell_annotation(annotation: Any, naming: Naming) -> str | None:
    if isinstance(annotation, str):
        return _spell_postponed(annotation)
    if annotation is None or annotation is type(None):
        return "None"
    if any(annotation is cls for cls in _SIMPLE) or _is_generator(annotation):
        return str(annotation.__name__)
    if name := name_of(annotation, naming) or full_name(annotation):
        return name
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        note = next((note for note in arguments[1:] if isinstance(note, str)), None)
        return note or spell_annotation(arguments[0], naming)
    if origin is typing.Literal:
        return _one_type(spell_value(choice, naming) for choice in arguments)
    if origin in (tuple, *_CONTAINERS, typing.Union, UnionType):
        name = "union" if origin in (typing.Union, UnionType) else origin.__name__
        return _generic(name, [spell_annotation(getattr(item, "__forward_arg__", item), naming) for item in arguments])
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(annotation, type) and annotation in numpy.sctypeDict.values():
        return _spell_dtype(numpy.dtype(annotation), naming)
    return spell_type(annotation)


def _is_generator(cls: object) -> bool:
    return any(cls is getattr(sys.modules.get(kind.module), kind.name, ...) for kind in FOREIGN_TYPES.values())


def _generic(name: str, spelt: Sequence[str | None]) -> str | None:
    items = [item for item in spelt if item]
    if len(items) < len(spelt) or (not items and name != "tuple"):
        return None
    if name in ("union", "optional"):
        others = [item for item in items if item != "None"]
        return f"{others[0]} | None" if len(others) == 1 else None
    return spell_tuple(items) if name == "tuple" else f"{name}[{', '.join(items)}]"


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
            if name == "Literal" and all(isinstance(item, ast.Constant) for item in items):
                return _one_type(spell_value(ast.literal_eval(item)) for item in items)
            if name.lower() in ("tuple", "list", "set", "frozenset", "dict", "union", "optional"):
                return _generic(name.lower(), [_spell_postponed(ast.unparse(item)) for item in items])
            return text if all(isinstance(item, ast.Slice) for item in items) else None
        case ast.Name(id=name) | ast.Attribute(attr=name) if name in ("ndarray", "NDArray", "ArrayLike", "Any"):
            return None
        case ast.BinOp(left, _, right):
            return _generic("union", [_spell_postponed(ast.unparse(side)) for side in (left, right)])
        case ast.Constant(value=constant) if constant is not None:
            return None
    return text


def spell_value(value: Any, naming: Naming = ANY_MODULE, depth: int = 0) -> str | None:
    """The type of an argument, or None if a kernel cannot take it."""
    kind = type(value)
    if value is None:
        return "None"
    if kind in _SIMPLE or _is_generator(kind):
        return kind.__name__
    if depth >= MAX_NESTING:
        return None
    if kind in _CONTAINERS:
        columns = (value, value.values()) if kind is dict else (value,)
        return _generic(kind.__name__, [_spell_items(column, naming, depth + 1) for column in columns])
    if is_plain_class(kind) and not role_of(value):
        return _spell_instance(value, naming, depth + 1)
    if callable(value) and (path := _path_of(value)):
        return f"function[{path}]"
    if kind is tuple or name_of(kind, naming):
        items = [spelling for item in value if (spelling := spell_value(item, naming, depth + 1))]
        return (name_of(kind, naming) or "") + spell_tuple(items) if len(items) == len(value) else None
    numpy = sys.modules.get("numpy")
    if numpy is None or not (kind in (numpy.ndarray, numpy.memmap, numpy.recarray) or issubclass(kind, numpy.generic)):
        return None
    dtype = _spell_dtype(value.dtype, naming)
    if dtype is None or issubclass(kind, numpy.generic):
        return dtype
    return spell_array(dtype, value.ndim, "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A")


def _spell_items(items: Iterable[Any], naming: Naming, depth: int) -> str | None:
    """The one type of a container's items. An empty container among them may be of any."""
    sample = (item for item in islice(items, _SAMPLE) if type(item) not in _CONTAINERS or item)
    return _one_type(spell_value(item, naming, depth) for item in sample)


def _one_type(spellings: Iterable[str | None]) -> str | None:
    """A type that takes the values of each. Arrays of several layouts all pass for `[:]`."""
    spelt = list(dict.fromkeys(spellings))
    if len(set(spelt) - {"None"}) > 1:
        spelt = list(dict.fromkeys(each and each.replace("::1", ":") for each in spelt))
    return spelt[0] if len(spelt) == 1 else _generic("union", spelt)


def _spell_instance(value: Any, naming: Naming, depth: int) -> str | None:
    name = name_of(type(value), naming) or full_name(type(value))
    if name is None or isinstance(value, enum.Enum):
        return name
    if obstacle(type(value)):
        return None
    spelt = []
    for field, item in attributes_of(value).items():
        if spelling := spell_value(item, naming, depth):
            spelt.append(f"{field}={spelling}")
        elif type(item) not in _CONTAINERS or item:  # An annotation may yet say what an empty one holds.
            return None
    return f"{name}({', '.join(spelt)})"


def _path_of(function: Any) -> str | None:
    module, name = getattr(function, "__module__", None) or "numpy", getattr(function, "__name__", "")
    return f"{module}:{name}" if getattr(sys.modules.get(module), name, None) is function else None


def spell_default(value: object, naming: Naming) -> str | None:
    """Only numbers, arrays, None and tuples of those. Any other default stays a constant."""

    def is_plain(part: object) -> bool:
        if isinstance(part, tuple):
            return all(map(is_plain, part))
        return part is None or type(part) in _PYTHON_SCALARS or (hasattr(part, "dtype") and not callable(part))

    return spell_value(value, naming) if is_plain(value) else None


def _spell_dtype(dtype: Any, naming: Naming) -> str | None:
    name = "boolean" if dtype.kind == "b" else str(dtype.name)
    return name if name in SCALARS else name_of(dtype, naming)


def called_signature(arguments: list[tuple[str, Any, object]], naming: Naming) -> str:
    """The signature of a call, from each parameter's name, value and default."""
    spelt = []
    for place, (name, value, _) in enumerate(arguments):
        left_alone = all(given is default for _, given, default in arguments[place:])
        spelling = (spell_default if left_alone else spell_value)(value, naming)
        if spelling is None:
            if left_alone:
                break
            what = f"array of {value.dtype}" if type(value).__name__ == "ndarray" else type(value).__name__
            unnamed = (
                is_named_tuple(type(value))
                or (is_plain_class(type(value)) and type(value) not in naming and not full_name(type(value)))
                or getattr(getattr(value, "dtype", None), "names", None)
            )
            unless = " unless its module has a name for that type" if unnamed else ""
            unless = " unless it has items, all of one type" if type(value) in _CONTAINERS else unless
            raise Unspellable(f"a workload's `{name}` has type `{what}`, which a kernel cannot take{unless}")
        spelt.append(spelling)
    return spell_tuple(spelt)
