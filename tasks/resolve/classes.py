"""Read a user's class: its members in the order of lookup, with source for the methods that a dataclass generates."""

from __future__ import annotations

import abc
import dataclasses
import enum
import sys
import typing
from collections.abc import Iterator
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from kernelyard.tasks.resolve.callables import generated_function
from kernelyard.tasks.resolve.externals import is_library

#: A class with more is likely a large library's, and reading all that its methods reach would be slow.
MAX_MEMBERS = 300
#: With one of these, an instance is not made, read or dropped as a kernel would do it.
_HOOKS = ("__new__", "__del__", "__getattr__", "__getattribute__", "__setattr__", "__delattr__")
#: A member of a class with `__slots__`: the attributes that its instances may have, or None for any.
SLOTS = ".slots"
_INERT = object, abc.ABC, typing.Generic
_ORDERINGS = {"__lt__": "<", "__le__": "<=", "__gt__": ">", "__ge__": ">="}


def is_users(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    return module is None or not is_library(vars(module))


def own_classes(cls: type) -> list[type]:
    return [each for each in cls.__mro__ if is_users(each)]


def is_frozen(cls: Any) -> bool:
    return hasattr(cls, "__dataclass_params__") and bool(cls.__dataclass_params__.frozen)


def obstacle(cls: type) -> str | None:
    """What keeps a kernel from using a class, to follow "a class that"."""
    is_enum = issubclass(cls, enum.Enum)
    if type(cls) not in (type, abc.ABCMeta, enum.EnumType):
        return "has a metaclass"
    if not is_enum and (base := next((c for c in cls.__mro__ if not is_users(c) and c not in _INERT), None)):
        return "is a library's" if base is cls else f"derives from `{base.__name__}`"
    names = [name for each in own_classes(cls) for name, _ in members_of(each)]
    if len(names) > MAX_MEMBERS:
        return f"has more than {MAX_MEMBERS} members"
    if is_enum:
        hook = next((name for name in names if name[0] == "_" == name[-1] and name != "__init__"), None)
        if not all(_is_literal(member.value) for member in cls.__members__.values()):  # type: ignore[attr-defined]
            return "has a value other than a number, a string, None or a tuple of those"
    else:
        hook = next((name for name in names if name in _HOOKS), None)
    return hook and f"has its own `{hook}`"


def _is_literal(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_literal, value))
    return type(value) in (type(None), bool, int, float, str, bytes) and repr(value) not in ("nan", "inf", "-inf")


def enum_bases(cls: type) -> tuple[str, ...]:
    """Any class that is mixed in, and then the kind of enum."""
    theirs = [each for each in cls.__mro__ if not is_users(each)]
    base = next(each for each in theirs if issubclass(each, enum.Enum))
    mixed = [each for each in theirs if not issubclass(base, each)][:1]
    return tuple(f"{each.__module__}:{each.__name__}" for each in (*mixed, base))


def members_of(cls: Any) -> Iterator[tuple[str, object]]:
    """What one class defines for itself, less the bookkeeping of Python's own."""
    generated = dict(_dataclass_methods(cls)) if "__dataclass_fields__" in vars(cls) else {}
    if hasattr(cls, "__slots__"):
        yield SLOTS, None if cls.__dictoffset__ else _writable_slots(cls)
    for name, value in vars(cls).items():
        function = getattr(value, "__func__", value)
        code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
        if code and code.co_filename == "<string>" and "__dataclass_fields__" in vars(cls):
            yield from [(name, generated[name])] if name in generated else []
        elif name == "__match_args__" or (name == "__hash__" and value is None):
            yield name, value
        elif name.startswith("_abc_") or isinstance(value, MemberDescriptorType | GetSetDescriptorType):
            continue
        elif isinstance(value, enum.Enum):
            if type(value) is not cls and name[0] != "_":  # A member of another enum, as a constant.
                yield name, value
        elif type(value) is enum.property and not value.fget:  # It stands for a member.
            continue
        elif not (name[0] == "_" == name[-1]) or (code and not is_library(getattr(function, "__globals__", {}))):
            yield name, value


def _writable_slots(cls: type) -> tuple[str, ...]:
    """A subclass's member hides a slot of the same name."""
    found = {name: member for each in reversed(cls.__mro__) for name, member in vars(each).items()}
    return tuple(name for name, member in found.items() if type(member) is MemberDescriptorType)


def attributes_of(instance: object) -> dict[str, Any]:
    slots = [
        n for cls in type(instance).__mro__ for n, member in vars(cls).items() if type(member) is MemberDescriptorType
    ]
    return {name: getattr(instance, name) for name in slots if hasattr(instance, name)} | getattr(
        instance, "__dict__", {}
    )


def _dataclass_methods(cls: Any) -> Iterator[tuple[str, object]]:
    """`__hash__` gives the values to hash."""
    fields = dataclasses.fields(cls)

    def values(owner: str, hashed: bool = False) -> str:
        chosen = (f for f in fields if (f.hash if hashed and f.hash is not None else f.compare))
        return f"({''.join(f'{owner}.{each.name}, ' for each in chosen)})"

    def method(name: str, parameters: str, *body: str, **namespace: object) -> tuple[str, object]:
        return name, generated_function(
            name, f"def {name}({parameters}):\n    " + "\n    ".join(body) + "\n", namespace
        )

    for name, symbol in {"__eq__": "==", **_ORDERINGS}.items():
        comparison = f"{values('self')} {symbol} {values('other')}"
        yield method(name, "self, other", f"return {comparison} if type(other) is type(self) else NotImplemented")
    yield method("__hash__", "self", f"return {values('self', hashed=True)}")
    shown = ", ".join(f"{each.name}={{self.{each.name}!r}}" for each in fields if each.repr)
    yield method("__repr__", "self", f"return {cls.__qualname__!r} + f'({shown})'")
    yield _initializer(cls, method)


def _initializer(cls: Any, method: Any) -> tuple[str, object]:
    """An ellipsis stands for a default that a factory makes."""
    namespace: dict[str, object] = {}
    positional, named, body, passed_on = ["__self"], list[str](), [], []
    for name, each in cls.__dataclass_fields__.items():
        kind = each._field_type.name
        if kind == "_FIELD_CLASSVAR":
            continue
        has_factory, has_default = (part is not dataclasses.MISSING for part in (each.default_factory, each.default))
        namespace[f"__{name}_"] = each.default_factory if has_factory else each.default
        if each.init:
            default = "=..." if has_factory else f"=__{name}_" * has_default
            (named if each.kw_only else positional).append(name + default)
        value = f"__{name}_()" if has_factory else f"__{name}_"
        if each.init:
            value = f"{value} if {name} is ... else {name}" if has_factory else name
        if kind == "_FIELD_INITVAR":
            passed_on.append(name)
        elif each.init or has_factory or has_default:
            body.append(f"__set(__self, {name!r}, {value})")
    if hasattr(cls, "__post_init__"):
        body.append(f"__self.__post_init__({', '.join(passed_on)})")
    parameters = ", ".join([*positional, *["*"] * bool(named), *named])
    return method("__init__", parameters, *body, "pass", **namespace, __set=object.__setattr__)  # type: ignore[no-any-return]
