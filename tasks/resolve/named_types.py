"""Find the structured dtypes and namedtuple classes that a kernel's signatures may name."""

from __future__ import annotations

import abc
import ast
import enum
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from types import ModuleType
from typing import Any

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import UserClass
from kernelyard.tasks.model.object_types import NamedFunctionType
from kernelyard.tasks.model.record_types import NamedTupleClass, RecordType, element_of
from kernelyard.tasks.resolve.classes import is_users
from kernelyard.tasks.resolve.lazy_annotations import annotations_of


@dataclass(frozen=True)
class Annotated:
    """A namedtuple class, with the spelling of each field's annotation if they all have one."""

    cls: NamedTupleClass
    fields: tuple[str, ...] | None


@dataclass(frozen=True)
class AnnotatedClass:
    """Any other class, with the name and the spelling of each attribute that is annotated."""

    cls: UserClass
    fields: tuple[tuple[str, str | None], ...]


#: A string says why it cannot be used.
Named = RecordType | Annotated | AnnotatedClass | NamedFunctionType | str

#: The name of each dtype and class. Modules may differ over it, so a signature needs those of its kernel's.
Naming = Mapping[object, str]

#: From every module that was searched, for a spelling that only has to tell one call from another.
ANY_MODULE: dict[object, str] = {}


def is_named_tuple(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, tuple) and isinstance(getattr(cls, "_fields", None), tuple)


def named_tuple_class(cls: Any) -> NamedTupleClass | None:
    """None for a subclass that changes how an instance is made or read, which compiled code would not do."""
    if changes_reading(cls) or _overrides(cls, {"__new__", "__init__"}):
        return None
    defaults = tuple((name, repr(value)) for name, value in cls._field_defaults.items() if _is_literal(value))
    return NamedTupleClass(cls.__module__, cls.__qualname__, cls._fields, defaults, own_methods(cls))


def changes_reading(cls: Any) -> bool:
    """Whether a subclass of a namedtuple has its own way to give its items."""
    reading = {"__getitem__", "__getattribute__", "__iter__", "__array__"}
    return _overrides(cls, set(cls._fields)) or not reading.isdisjoint(own_methods(cls))


def own_methods(cls: type) -> tuple[str, ...]:
    """The special methods that a namedtuple's author wrote."""
    written = {
        name
        for ancestor in takewhile(lambda ancestor: ancestor is not tuple, cls.__mro__)
        for name, value in vars(ancestor).items()
        if name.startswith("__") and callable(value) and getattr(value, "__module__", None) != "collections"
    }
    return tuple(sorted(written - {"__new__"}))


def _overrides(cls: type, names: set[str]) -> bool:
    subclasses = takewhile(lambda ancestor: "_fields" not in vars(ancestor), cls.__mro__)
    return any(vars(subclass).keys() & names for subclass in subclasses)


def _is_literal(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_literal, value))
    try:
        return type(value) in (type(None), bool, int, float, str) and ast.literal_eval(repr(value)) == value
    except ValueError:
        return False


def _is_structured(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(type(value), numpy.dtype) and value.names is not None  # type: ignore[attr-defined]


def named_types(namespace: Mapping[str, Any], spell: Callable[[Any], str | None]) -> dict[str, Named]:
    """Those among a module's globals. `spell` turns an annotation into a signature's text."""
    ANY_MODULE.update(naming_in(namespace) | ANY_MODULE)
    return {name: _named(value, spell) for name, value in namespace.items() if _is_named(value)}


def naming_in(namespace: Mapping[str, Any]) -> dict[object, str]:
    """The first name that each has among a module's globals."""
    return {value: name for name, value in reversed(list(namespace.items())) if has_name(value)}


def is_plain_class(value: Any) -> bool:
    """Whether it is a class of the user's own that signatures name by its attributes, or an enum."""
    kinds = type, abc.ABCMeta, enum.EnumType
    return any(type(value) is kind for kind in kinds) and not is_named_tuple(value) and is_users(value)


def has_name(value: object) -> bool:
    return _is_named(value) or is_plain_class(value)


def _is_named(value: object) -> bool:
    return _is_structured(value) or _is_class(value)


def _is_class(value: object) -> bool:
    # By its type alone at first, since a proxy may do anything when it is asked for its class.
    return issubclass(type(value), type) and is_named_tuple(value)


def _named(value: Any, spell: Callable[[Any], str | None]) -> Named:
    if not isinstance(value, type):
        try:
            record = element_of(value)
        except CompileError as error:
            return error.message
        assert isinstance(record, RecordType)
        return record
    if (cls := named_tuple_class(value)) is None:
        return "it changes how a namedtuple is made or read"
    owner = next(ancestor for ancestor in value.__mro__ if "_fields" in vars(ancestor))
    annotations = annotations_of(owner)
    given = [
        getattr(annotations[name], "__forward_arg__", annotations[name]) for name in cls.fields if name in annotations
    ]
    spelt = tuple(spelling for annotation in given if (spelling := spell(annotation)))
    return Annotated(cls, spelt if len(spelt) == len(cls.fields) else None)


def name_of(value: object, naming: Naming) -> str | None:
    return naming.get(value) if has_name(value) else None


def full_name(value: Any) -> str | None:
    """`module.Name`, for a plain class that the kernel's module has no name for."""
    name = f"{value.__module__}.{value.__qualname__}" if is_plain_class(value) else None
    return name if name and not name.startswith("__main__.") and dotted(name, sys.modules) is value else None


def dotted(name: str, namespace: Mapping[str, Any]) -> Any:
    """What a name such as `shapes.Vec` stands for, or None. None of the user's code runs."""
    first, *rest = name.split(".")
    found = namespace.get(first)
    for part in rest:
        found = vars(found).get(part) if issubclass(type(found), ModuleType | type) else None
    return found
