"""Names for the places in a program, by which analysis remembers what it has learnt of the lists made there.

A place is a tuple. It starts with a `Root`, or with the place of the call that its function is inlined at.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, fields

from kernelyard.tasks.analyze.terms import AnyListType, ListLiteralType
from kernelyard.tasks.model.types import Type


@dataclass(frozen=True)
class Root:
    """One specialisation of a function."""

    function: Hashable
    #: Its parameters' types, with each list's origins in place of its items.
    parameters: Hashable
    #: This function, and those that made the lists in `parameters`.
    makers: frozenset[Hashable] = field(compare=False)


def root_of(function: Hashable, types: tuple[Type, ...]) -> Root:
    """Lists that the function has made itself are left out. Otherwise `x = grow(x)` would name ever new places."""
    makers = {function}

    def outline(part: object) -> Hashable:
        if isinstance(part, tuple):
            return tuple(map(outline, part))
        if isinstance(part, AnyListType):
            origins = frozenset(origin for origin in part.origins if function not in _makers(origin))
            makers.update(*map(_makers, origins))
            return origins, outline(part.items) if isinstance(part, ListLiteralType) else None
        if isinstance(part, Type) and any(isinstance(inner, AnyListType) for inner in part.walk()):
            return type(part), *(outline(getattr(part, each.name)) for each in fields(part))
        return part

    return Root(function, outline(types), frozenset(makers))


def _makers(place: Hashable) -> frozenset[Hashable]:
    while isinstance(place, tuple):
        place = place[0]
    return place.makers if isinstance(place, Root) else frozenset()
