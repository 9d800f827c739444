"""Strings, containers and instances as arguments: making them up, and telling whether they fit a type."""

from __future__ import annotations

import builtins
import enum
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kernelyard.tasks.model.object_types import (
    BYTES,
    RANDOM_STATE,
    SLICE,
    EnumType,
    ForeignType,
    HashTableType,
    InstanceType,
    NamedFunctionType,
    StringType,
)
from kernelyard.tasks.model.types import ListType, OptionalType, Type
from kernelyard.tasks.resolve.classes import attributes_of
from kernelyard.tasks.resolve.named_types import is_plain_class
from kernelyard.tasks.runtime.shipped.values import look_up

_ALPHABETS = "ab", "ACGT", "ab c,1", "Az \xe9\u03a3\U0001f600"


def made_up(kind: Type, length: int, rng: np.random.Generator, part: Callable[[Type], Any]) -> Any:
    """`part` makes up a value inside it."""
    match kind:
        case OptionalType():
            return None if rng.random() < 0.3 else part(kind.present)
        case StringType():
            text = "".join(rng.choice(list(_ALPHABETS[rng.integers(len(_ALPHABETS))]), rng.integers(2 * length + 1)))
            return text.encode() if kind is BYTES else text
        case ListType():
            return [part(kind.element) for _ in range(length)]
        case HashTableType():
            entries = [tuple(part(column.parts[0]) for column in kind.columns[2:]) for _ in range(length)]
            return dict(entries) if kind.name == "dict" else getattr(builtins, kind.name)(key for (key,) in entries)
        case EnumType():
            return look_up(kind.cls.module, kind.cls.name)(kind.values[rng.integers(len(kind.values))])
        case InstanceType():
            made = object.__new__(look_up(kind.cls.module, kind.cls.name))
            for name, item in zip(kind.names, kind.items, strict=True):
                object.__setattr__(made, name, part(item))
            return made
        case NamedFunctionType():
            return look_up(kind.module, kind.name)
        case ForeignType():
            return (np.random.RandomState if kind is RANDOM_STATE else np.random.default_rng)(rng.integers(1000))
    return slice(*map(part, kind.parts))


def parts_by_type(value: Any, kind: Type) -> Sequence[tuple[Any, Type]] | None:
    """The values directly inside, each with the type that it must have. None if the value's own class is wrong."""
    cls = type(value)
    match kind:
        case OptionalType():
            return [] if value is None else [(value, kind.present)]
        case StringType() if cls is kind.cls:
            return []
        case ListType() if cls is list:
            return [(item, kind.element) for item in value]
        case HashTableType() if cls is getattr(builtins, kind.name):
            columns = zip((value, value.values()) if cls is dict else (value,), kind.columns[2:], strict=True)
            return [(item, column.parts[0]) for items, column in columns for item in items]
        case EnumType() | InstanceType() if (cls.__module__, cls.__qualname__) == (kind.cls.module, kind.cls.name):
            declared = dict(zip(kind.names, kind.items, strict=True)) if isinstance(kind, InstanceType) else {}
            return [(item, declared[name]) for name, item in attributes_of(value).items() if name in declared]
        case NamedFunctionType() if value is look_up(kind.module, kind.name):
            return []
        case ForeignType() if cls is look_up(kind.module, kind.name):
            return []
    return [] if kind is SLICE and cls is slice else None


def contents(value: Any) -> dict[str, Any] | None:
    """What is compared of an object, by how a message names each part. None for a number, an array or a sequence."""
    if isinstance(value, dict):
        return {"'s keys": list(value), **{f"[{key!r}]": item for key, item in value.items()}}
    if isinstance(value, deque):
        return {"'s items": list(value), ".maxlen": value.maxlen}
    if isinstance(value, np.random.Generator):
        return {"'s state": value.bit_generator.state}
    if isinstance(value, np.random.RandomState):
        return {"'s state": value.get_state(legacy=False)}
    if is_plain_class(type(value)) and not isinstance(
        value, enum.Enum | int | float | complex | np.ndarray | tuple | list
    ):
        attributes = attributes_of(value)
        return {"'s attributes": sorted(attributes), **{f".{name}": attributes[name] for name in sorted(attributes)}}
    return None
