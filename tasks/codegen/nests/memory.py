"""Reading and writing one element for each lane, as its addresses and the target allow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from kernelyard.tasks.codegen.nests.operations import (
    ANY,
    LANE,
    PACK,
    RAMP,
    READ,
    READ_LANES,
    REDUCE,
    REVERSE,
    SLOT,
    SPLAT,
    WRITE,
    WRITE_LANES,
)
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import equals, select
from kernelyard.tasks.dialects.array import Access
from kernelyard.tasks.ir.core import ONE, TRUE, ZERO, Constant, Value, integer
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import ScalarType, Type


class Addresses(NamedTuple):
    buffer: Value
    access: Access
    #: The first lane's offset if there is a stride, and otherwise every lane's.
    offset: Value
    stride: Value | None
    #: Whether a stride that only the run knows is likely to be one element.
    likely_adjacent: bool = False
    #: Whether it is made too seldom to be worth a statement for each lane.
    seldom: bool = False


def access_to(kind: Type) -> Access:
    assert isinstance(kind, ScalarType)
    return Access(kind)


class Memory:
    def __init__(self, target: Target, width: int) -> None:
        self.target, self.width = target, width

    # Vectors in the frame

    def slot(self, kind: Type, count: int = 1) -> Value:
        return SLOT(detail=count * self.width * access_to(kind).type.itemsize)

    def spill(self, slot: Value, vector: Value) -> Value:
        WRITE_LANES(slot, ZERO, TRUE, vector, detail=access_to(vector.type))
        return slot

    def spilled(self, slot: Value, kind: Type, lane: Value) -> Value:
        return READ(slot, lane * access_to(kind).type.itemsize, detail=access_to(kind))

    def lane_by_lane(
        self,
        mask: Value,
        operands: Sequence[Value],
        kind: Type | None,
        step: Callable[..., Value],
        *,
        quick: bool = False,
    ) -> Sequence[Value]:
        """Emit a small loop that gives `step` each active lane's operands, and gathers its results of that type.

        A `quick` step costs less than a mispredicted branch, so an inactive lane repeats an active one's.
        """
        guide, quick = mask, quick and mask is not TRUE
        if quick:
            own = RAMP(ZERO, ONE)
            guide = select(mask, own, REDUCE(select(mask, own, 0), detail="smax"))
        slots = {v: self.spill(self.slot(v.type), v) for v in (*operands, guide) if not isinstance(v, Constant)}
        results = [] if kind is None else [self.slot(kind)]

        def of(value: Value, lane: Value) -> Value:
            return self.spilled(slots[value], value.type, lane) if value in slots else value

        def each(lane: Value) -> None:
            def run() -> Sequence[Value]:
                source = of(guide, lane) if quick else lane
                result = step(*(of(operand, source) for operand in operands))
                for slot in results:
                    WRITE(slot, lane * access_to(result.type).type.itemsize, result, detail=access_to(result.type))
                return ()

            flow.choose(TRUE if quick else of(mask, lane), run)

        flow.repeat(ZERO, integer(self.width), each)
        return [] if kind is None else [READ_LANES(results[0], ZERO, TRUE, detail=access_to(kind))]

    # The arrays' own elements. With a value it is a write, and otherwise a read, whose result is the only one.

    def access(self, at: Addresses, mask: Value, *value: Value) -> Sequence[Value]:
        size = at.access.type.itemsize
        if at.likely_adjacent and at.stride is not None:
            adjacent, other = (
                at._replace(stride=integer(size), likely_adjacent=False),
                at._replace(likely_adjacent=False),
            )
            return flow.choose(
                equals(at.stride, size),
                lambda: self.access(adjacent, mask, *value),
                lambda: self.access(other, mask, *value),
            )
        direction = at.stride.value // size if isinstance(at.stride, Constant) and abs(at.stride.value) == size else 0
        if at.seldom and not direction:
            return self._in_turn(at, mask, *value)
        if mask is TRUE or (direction and not value and self.target.has_masks(at.access.type.itemsize)):
            return self._adjacent(at, direction, mask, *value) if direction else self._unrolled(at, *value)
        if at.stride is None and not value:
            # An inactive lane reads an active one's element.
            spare = REDUCE(select(mask, at.offset, -(2**63)), detail="smax")
            return self._unrolled(at._replace(offset=select(mask, at.offset, spare)))

        def partly() -> Sequence[Value]:
            if direction and self.target.has_masks(at.access.type.itemsize):
                return self._adjacent(at, direction, mask, *value)
            return self._in_turn(at, mask, *value)

        return flow.choose(ANY(~mask), partly, lambda: self.access(at, TRUE, *value))

    def _in_turn(self, at: Addresses, mask: Value, *value: Value) -> Sequence[Value]:
        offsets = at.offset if at.stride is None else RAMP(at.offset, at.stride)
        step, kind = partial(WRITE if value else READ, at.buffer, detail=at.access), None if value else at.access.type
        return self.lane_by_lane(mask, [offsets, *value], kind, step, quick=True)

    def _adjacent(self, at: Addresses, direction: int, mask: Value, *value: Value) -> Sequence[Value]:
        def ordered(vector: Value) -> Value:
            return vector if direction > 0 or isinstance(vector, Constant) else REVERSE(SPLAT(vector))

        lowest = at.offset if direction > 0 else at.offset - (self.width - 1) * at.access.type.itemsize
        if value:
            WRITE_LANES(at.buffer, lowest, ordered(mask), ordered(value[0]), detail=at.access)
            return ()
        return (ordered(READ_LANES(at.buffer, lowest, ordered(mask), detail=at.access)),)

    def _unrolled(self, at: Addresses, *value: Value) -> Sequence[Value]:
        lanes = [integer(lane) for lane in range(self.width)]
        offsets = [LANE(at.offset, lane) if at.stride is None else at.offset + at.stride * lane for lane in lanes]
        if not value:
            return (PACK(*(READ(at.buffer, offset, detail=at.access) for offset in offsets)),)
        for offset, lane in zip(offsets, lanes, strict=True):
            WRITE(at.buffer, offset, LANE(value[0], lane), detail=at.access)
        return ()
