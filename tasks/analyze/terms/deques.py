"""Deques. Each is two lists and its `maxlen`, so it is typed, joined, owned and interpreted as those are.

state       where the first item is, how many there are, and how often the deque has changed
ring        the items, which wrap around its end. Its length is zero or a power of two, and the rest of it is stale.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from kernelyard.tasks.analyze.terms.compounds import Compound, CompoundType, PlainCompounds
from kernelyard.tasks.analyze.terms.hash_tables import column_result
from kernelyard.tasks.model.object_types import DequeType
from kernelyard.tasks.model.types import Type


@dataclass(slots=True, eq=False)
class Deque(Compound):
    """The state, the ring, and `maxlen`."""

    described = "a deque"


@dataclass(frozen=True, eq=False, repr=False)
class RingType(CompoundType):
    """The type of a deque inside a kernel."""


class _Deques(PlainCompounds, classes=(Deque, RingType)):
    type_class = RingType

    def python_class(self, term: Compound) -> type:
        return deque

    def to_result(self, kind: CompoundType) -> Type:
        return DequeType(tuple(map(column_result, kind.items)))
