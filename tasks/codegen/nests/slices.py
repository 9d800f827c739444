"""Which statements of a flattened loop run for a whole block at once, and which then run for each lane in turn.

    for i, total:                           d = for k: ...          in every lane at once
        d = for k: ...          becomes     for each lane, total:
        continue (total + d)                    continue (total + d[lane])

A statement is *serial* if it depends on an earlier iteration, or must keep its order for an exception's sake. An inner
loop is all serial or not at all. The rest may give up the block, so it stores nothing that matters before it is past
the last statement that might.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelyard.tasks.codegen.nests.dependence import Dependences, Pair
from kernelyard.tasks.codegen.nests.operations import AGREE, ASSUME, GIVING_UP, READ, WRITE, Unsuitable
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.guards import may_guard_access
from kernelyard.tasks.ir.core import FALSE, Region, Statement, Value

CARRIED = "each iteration needs a value from the one before"


class Reordered(NamedTuple):
    """What earlier steps have taken out of its order. That is sound only if its memory is apart, even in one lane."""

    #: From that of any other access.
    accesses: set[Statement]
    #: From that of other buffers.
    buffers: set[Value]


class Slices:
    """Raises `Unsuitable`."""

    def __init__(
        self, prologue: Sequence[Statement], body: Region, shapes: Shapes, reordered: Reordered, aliases: Aliases
    ) -> None:
        self.body, self.reordered, self._aliases = body, reordered, aliases
        self.statements = body.walk()
        self.dependences = Dependences([*prologue, *self.statements], shapes)
        self.serial: set[Statement] = set()
        self.serial_values = set(body.params[1:])
        #: What first made an inner loop serial.
        self.obstacle = CARRIED
        while True:
            self._spread(body)
            if not (more := {*self._guarded()} or {*self._conflicting()} or {*self._early_stores()}):
                break
            self.serial |= more
        if any(s.op is ASSUME or s.op is AGREE for s in self.serial) or not self.serial.isdisjoint(prologue):
            raise Unsuitable(self.obstacle)

    def _spread(self, region: Region) -> None:
        values = self.serial_values
        for s in region.body:
            if s.op is flow.IF and s["condition"] not in values:
                for inner in s.regions:
                    self._spread(inner)
                    values.update(r for r, given in zip(s.results, inner.body[-1].args, strict=True) if given in values)
            elif not s.op.terminator:
                whole = Region((), [s]).walk() if s.regions else [s]
                if any(k in self.serial or not values.isdisjoint(k.args) for k in whole):
                    self.serial.update(whole)
                    values.update(result for k in whole for result in k.results)
                    values.update(param for k in whole for inner in k.regions for param in inner.params)

    def accesses(self, *, serial: bool) -> list[Statement]:
        return [s for s in self.dependences.places if (s in self.serial) == serial]

    def pairs(self) -> Iterator[tuple[Statement, Statement, Pair]]:
        """The accesses that must be apart, each pair with its earlier statement first."""
        places, serial = self.dependences.places, self.serial
        ordered = list(places)
        for position, first in enumerate(ordered):
            for second in ordered[position:]:
                x, y = places[first], places[second]
                if x.buffer is y.buffer:
                    moved = x != y and not self.reordered.accesses.isdisjoint((first, second))
                else:
                    moved = x.buffer in self.reordered.buffers or y.buffer in self.reordered.buffers
                if (first.op is READ and second.op is READ) or (first in serial and second in serial and not moved):
                    continue
                if x.buffer is y.buffer or self._aliases.may_share(x.buffer, y.buffer):
                    yield first, second, Pair(*((x, y) if first.op is WRITE else (y, x)), moved or first in serial)

    def _guarded(self) -> Iterator[Statement]:
        """The accesses that would run before a serial check that may be what keeps them in range."""
        values, is_behind = self.serial_values, False
        for s in self.statements:
            if s.op is flow.CHECK and s in self.serial and (s["condition"] in values or s["condition"] is FALSE):
                is_behind = is_behind or may_guard_access(s, values)
            elif is_behind and (s.op is READ or s.op is WRITE) and s not in self.serial:
                yield s

    def _conflicting(self) -> Iterator[Statement]:
        dependences = self.dependences
        for first, second, pair in self.pairs():
            if pair.written.buffer is pair.other.buffer:
                if dependences.is_likely(pair):
                    continue
                self.obstacle = "its iterations share elements that they write"
            elif all(map(dependences.is_bounded, pair[:2])):
                continue
            else:
                self.obstacle = "it is not known which elements it touches"
            if first in self.serial and second in self.serial:
                raise Unsuitable(self.obstacle)
            yield from (s for s in (first, second) if s not in self.serial)

    def may_lose_cells(self) -> bool:
        """Whether a serial check may raise while an element that the caller will see is still only in a register."""
        stored = [s["buffer"] for s in self.reordered.accesses if s.op is WRITE]
        return any(s.op is flow.CHECK for s in self.serial) and not self._aliases.is_unseen(stored)

    def is_final(self, store: Statement) -> bool:
        """Whether the block may not give up after it. It may if nothing could see the store before it is made again."""
        buffer = store["buffer"]
        is_read = any(s.op is READ and s["buffer"] is buffer for s in self.dependences.places)
        return is_read or buffer in self.reordered.buffers or not self._aliases.is_unseen([buffer])

    def _early_stores(self) -> Iterator[Statement]:
        """Those that would already have changed something when the block gives up, or a serial check raises."""
        raises = any(s.op is flow.CHECK for s in self.serial)
        for s in self._followed(self.body.body[::-1], raises):
            if self.is_final(s):
                self.obstacle = "a check follows a store, and may need the iterations in their order"
                yield s

    def _followed(self, backwards: Sequence[Statement], may_stop: bool) -> Iterator[Statement]:
        for s in backwards:
            if s in self.serial:
                continue
            stops = any(k.op in GIVING_UP and k not in self.serial for k in Region((), [s]).walk())
            if s.op is WRITE and may_stop:
                yield s
            for region in s.regions:
                yield from self._followed(region.body[::-1], may_stop or (stops and s.op is not flow.IF))
                # Under masks, the second region of an `if` runs after the first.
                if s.op is flow.IF and region is s.regions[0] and stops and not may_stop:
                    yield from self._followed(region.body[::-1], any(k.op in GIVING_UP for k in s.regions[1].walk()))
            may_stop |= stops

    def handed_over(self) -> list[Value]:
        """The values that the serial statements need from the others."""
        inside, needed = self.body.definitions(), list(self.body.body[-1].args)
        for s in self.statements:
            if s in self.serial:
                needed += s.args
            elif s.op is flow.IF and self.is_partly_serial(s):
                needed.append(s["condition"])
                for inner in s.regions:
                    needed += (
                        v for r, v in zip(s.results, inner.body[-1].args, strict=True) if r in self.serial_values
                    )
        return list(dict.fromkeys(value for value in needed if value in inside and value not in self.serial_values))

    def is_partly_serial(self, branch: Statement) -> bool:
        inside = (s for region in branch.regions for s in region.walk())
        return not self.serial_values.isdisjoint(branch.results) or not self.serial.isdisjoint(inside)
