"""Finding the members of the user's enums, by value or by name."""

from __future__ import annotations

import enum
import operator
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, refuse_operands
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled, intrinsic, unsupported
from kernelyard.tasks.analyze.terms import (
    Instance,
    Static,
    Term,
    Tuple,
)
from kernelyard.tasks.lowerings.python.registry import lowers


def by_value(cls: Any, value: Any) -> Any:
    if issubclass(cls, enum.Flag):
        unsupported("for flags: combine their members with `|`")
    found = None
    for member in cls:
        if member is value or member.value == value:
            found = member
    if found is None:
        raise ValueError(f"{value!r} is not a valid {cls.__name__}")
    return found


def _by_name(cls: Any, name: Any) -> Any:
    found = None
    for key, member in members(cls):
        if key == name:
            found = member
    if found is None:
        raise KeyError(name)
    return found


@intrinsic
def members(cls: Any) -> Any:
    """An enum's names, aliases included, each with its member."""


lowers(members)(lambda cls: Tuple([Tuple([Static(k), Static(v)]) for k, v in cls.value.__members__.items()]))


@lowers((Instance, "of an enum"))
def _enum_method(owner: Static, method: Static, *args: Term) -> Term:
    """A special method of an enum or of its member."""
    name = method.value
    if isinstance(owner.value, enum.EnumType) and name == "__getitem__":
        return analysis().lower(compiled(_by_name), (owner, *args), {})
    known = [arguments.known(arg, "its operand") for arg in args] if name == "__contains__" else []
    if name == "__len__" or (name == "__contains__" and isinstance(known[0], enum.Enum)):
        with arguments.at_compile_time():
            return lift(getattr(operator, name, len)(owner.value, *known))
    refuse_operands(owner, *args)
