"""Copy the rows that a block reads again and again into a tile, where its lanes' elements are neighbours.

    for j: for k:                           for k: for lane: tile[k, lane] = x[i + lane, k]
        a = read x[i, k]        becomes     for j: for k:
                                                a = tile[k]

Rows that are too long for the tile are read where they lie.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from kernelyard.tasks.codegen.nests.memory import Memory
from kernelyard.tasks.codegen.nests.operations import READ, READ_LANES, WRITE
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.codegen.nests.slices import Slices
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.array import INSIDE
from kernelyard.tasks.ir.core import TRUE, ZERO, Statement, Value, integer

#: For all of a loop's tiles. It must fit in a first-level cache, and on a thread's stack, which may be only 32 KiB.
_MAX_BYTES = 20 * 1024

Scalars = Callable[[Value], Value]


class Tiles:
    def __init__(self, repeated: Mapping[Value, tuple[Value, Value]], shapes: Shapes, slices: Slices) -> None:
        self._algebra, self._lane = shapes.algebra, shapes.lane
        #: Each read, with the counter of the loop that repeats it and that of its own.
        self.reads = {
            s: repeated[s.result] for s in slices.accesses(serial=False) if s.results and s.result in repeated
        }
        #: Whether each read's rows fit, the tile, and the bytes of each of its vectors.
        self._filled: dict[Statement, tuple[Value, Value, int]] = {}

    def fill(self, loop: Statement, memory: Memory, scalar: Scalars) -> None:
        """Emit, before a loop, the copying for the reads that it repeats."""
        for s, (outer, index) in self.reads.items():
            if outer in loop.regions[0].params:
                self._fill(s, index, memory, scalar)

    def _fill(self, s: Statement, index: Value, memory: Memory, scalar: Scalars) -> None:
        algebra, size = self._algebra, s.detail.type.itemsize
        start, stop = map(scalar, algebra.loops[index].args[:2])
        room = _MAX_BYTES // (len(self.reads) * memory.width * size)
        fits, tile = INSIDE(stop - start, integer(room + 1)), memory.slot(s.detail.type, room)

        def copy_row(lane: Value) -> None:
            def copy(k: Value) -> None:
                at = {index: k, self._lane: scalar(self._lane) + lane}
                offset = algebra.emit(algebra.of(s["offset"]), lambda atom: at[atom] if atom in at else scalar(atom))
                element = READ(scalar(s["buffer"]), offset, detail=s.detail)
                WRITE(tile, ((k - start) * memory.width + lane) * size, element, detail=s.detail)

            flow.repeat(start, stop, copy)

        flow.choose(fits, lambda: flow.repeat(ZERO, integer(memory.width), copy_row))
        self._filled[s] = fits, tile, memory.width * size

    def read(self, s: Statement, scalar: Scalars, in_place: Callable[[], Sequence[Value]]) -> Sequence[Value]:
        if s not in self._filled:
            return in_place()
        (fits, tile, size), index = self._filled[s], self.reads[s][1]
        offset = (scalar(index) - scalar(self._algebra.loops[index]["start"])) * size
        return flow.choose(fits, lambda: (READ_LANES(tile, offset, TRUE, detail=s.detail),), in_place, flow.USUALLY)
