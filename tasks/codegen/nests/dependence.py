"""The test, made before a loop's blocks, that no lane writes a byte which another lane of its block touches.

Two buffers must lie apart as wholes. Two accesses of one buffer that move by the same stride are apart if the distance
between them is less than one stride, as along rows, or more than a block's, or less than one stride plus a multiple of
a period that is longer than the block, as down columns.

The same test, run here on likely sizes, tells which accesses are not worth trying.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from kernelyard.tasks.codegen.nests.extents import Extent, Extents, sampled
from kernelyard.tasks.codegen.nests.operations import ADDRESS, READ, WRITE, Unsuitable
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.dialects.arith import AND, cast
from kernelyard.tasks.dialects.array import Access
from kernelyard.tasks.dialects.libm import fabs
from kernelyard.tasks.ir.core import FALSE, TRUE, Statement, Value
from kernelyard.tasks.model.types import FLOAT64
from kernelyard.tasks.optimize.nests.polynomials import Polynomial

#: The most pairs of a written place and another in its buffer. Each takes time to compile, and to test on every call.
_MAX_PAIRS = 400


class Place(NamedTuple):
    buffer: Value
    offset: Polynomial
    access: Access


class Pair(NamedTuple):
    written: Place
    other: Place
    #: Whether they must be apart within one lane too, because their order has changed.
    strict: bool


class Dependences:
    """Raises `Unsuitable`."""

    def __init__(self, statements: Sequence[Statement], shapes: Shapes) -> None:
        self.shapes, self.algebra = shapes, shapes.algebra
        accesses = [s for s in statements if s.op is READ or s.op is WRITE]
        self.places = {s: Place(s["buffer"], self.algebra.of(s["offset"]), s.detail) for s in accesses}
        counts = Counter(place.buffer for place in set(self.places.values()))
        if sum(counts[place.buffer] for place in {self.places[s] for s in accesses if s.op is WRITE}) > _MAX_PAIRS:
            raise Unsuitable("it writes to too many places in one array")
        self._lane = self.algebra.atom(shapes.lane)
        self._extents = Extents(shapes)
        self._likely: dict[Pair, bool] = {}

    def private_places(self) -> set[Place]:
        """Those that are written, depend on the lane alone, and are unlikely to meet any other."""
        places = dict.fromkeys(self.places.values())
        return {
            place
            for place in dict.fromkeys(place for s, place in self.places.items() if s.op is WRITE)
            if self.algebra.moving(place.offset) == [self._lane]
            and not any(self.algebra.values[atom] in self.algebra.sources for atom in place.offset.atoms - {self._lane})
            and all(self.is_likely(Pair(place, other, other != place)) for other in places if other[0] is place.buffer)
        }

    def stride(self, place: Place) -> Polynomial | None:
        """From lane to lane, if that is the same throughout the loop."""
        stride, rest = place.offset.split(self._lane)
        differs = any(not self.shapes.is_uniform(self.algebra.values[atom]) for atom in rest.atoms)
        return None if self.algebra.moving(stride) or (differs and not stride.terms) else stride

    def is_likely(self, pair: Pair) -> bool:
        """Whether two accesses of one buffer are apart for likely sizes."""
        if (certain := self._is_certain(pair)) is not None:
            return certain
        if pair not in self._likely:
            strides = self.shapes.likely_strides(pair.written.offset)
            span = self.shapes.lane.span
            assert span is not None
            self._likely[pair] = sampled(lambda: self._apart(pair, Extents(self.shapes, *span), 4), strides)
        return self._likely[pair]

    def _is_certain(self, pair: Pair) -> bool | None:
        """The answer where both are a fixed distance apart, and move by a fixed stride and in no other way."""
        x, y, strict = pair
        stride, distance = x.offset.split(self._lane)[0].constant, (x.offset - y.offset).constant
        if not stride or distance is None or self.algebra.moving(x.offset) != [self._lane]:
            return None
        meets = [-x.access.type.itemsize < distance + stride * lanes < y.access.type.itemsize for lanes in (-1, 0, 1)]
        if meets[0] or meets[2] or (strict and meets[1]):
            return False
        return True if abs(distance) < abs(stride) - 8 or not distance else None

    def is_bounded(self, place: Place) -> bool:
        return self._extents.is_bounded(place.offset)

    def test(self, pairs: Iterable[Pair], first: Value, stop: Value, width: int) -> Value:
        """Emit the test for the iterations from `first`."""
        extents = Extents(self.shapes, first, stop)
        conditions = []
        wholes: dict[frozenset[Value], dict[Place, None]] = {}
        for pair in pairs:
            if pair.written.buffer is pair.other.buffer:
                conditions.append(self._apart(pair, extents, width))
            else:
                wholes.setdefault(frozenset(p.buffer for p in pair[:2]), {}).update(dict.fromkeys(pair[:2]))
        for places in wholes.values():
            one = next(iter(places)).buffer
            sides = [p for p in places if p.buffer is one], [p for p in places if p.buffer is not one]
            conditions.append(_wholly_apart(*sides, extents))
        return reduce(AND, dict.fromkeys(conditions), TRUE)

    def _apart(self, pair: Pair, extents: Extents, width: int) -> Value:
        x, y, strict = pair
        stride = self.stride(x)
        if stride is None or stride != self.stride(y):
            return _wholly_apart([x], [y], extents)
        rests = [place.offset.split(self._lane)[1] for place in (x, y)]
        step = fabs(cast(self.algebra.emit(stride), FLOAT64))

        def gap(offsets: Sequence[Polynomial]) -> tuple[Value, Value] | None:
            """The open interval in which a multiple of the stride would make them meet."""
            if not all(map(extents.is_bounded, offsets)):
                return None
            low, high = extents.of(offsets[0]).minus(extents.of(offsets[1]))
            return low - y.access.type.itemsize, high + x.access.type.itemsize

        def near(low: Value, high: Value) -> Value:
            return (-step <= low) & (high <= step) & ((low >= 0) | (high <= 0) if strict else TRUE)

        apart = FALSE
        if whole := gap(rests):
            reach = step * (width - 1)
            apart = near(*whole) | (whole[0] >= reach) | (whole[1] <= -reach)
        for atom in self._periods(rests):
            multiples, others = zip(*(rest.split(atom) for rest in rests), strict=True)
            if remainder := gap(others):
                factor = math.gcd(*(c for multiple in multiples for c in multiple.terms.values()))
                period = fabs(cast(self.algebra.before(self.algebra.values[atom]), FLOAT64)) * factor
                apart |= near(*remainder) & (period >= step * width)
        return apart

    def _periods(self, rests: Sequence[Polynomial]) -> list[int]:
        """The unchanging atoms that multiply an inner counter."""
        moving = {atom for rest in rests for atom in self.algebra.moving(rest)}
        terms = (monomial for rest in rests for monomial in rest.terms if not moving.isdisjoint(monomial))
        return sorted({atom for monomial in terms for atom in monomial} - moving)[:2]


def _wholly_apart(these: Sequence[Place], those: Sequence[Place], extents: Extents) -> Value:
    if not all(extents.is_bounded(place.offset) for place in (*these, *those)):
        return FALSE

    def hull(places: Sequence[Place]) -> Extent:
        whole = extents.around([(place.offset, place.access.type.itemsize) for place in places])
        same = these[0].buffer is those[0].buffer
        return whole if same else whole._replace(base=whole.base + ADDRESS(places[0].buffer))

    low, high = hull(these).minus(hull(those))
    return (low >= 0) | (high <= 0)
