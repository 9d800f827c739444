"""The memory that a loop's iterations touch, as formulas by which the runtime shows that they keep apart.

    for 0, n { i:                       write  out + 8 * (i * m + between(0, m - 1))
        for 0, m { j:       gives       read   x + 8 * between(0, k - 1)
            store out, i * m + j, (load x, (within (load at, j), 0, k - 1)) }}

Whether `out` and `x` overlap, and what the strides are, is known only when the loop starts. tasks/runtime/footprints.c
then evaluates the formulas. What is not understood here is `ANY`, and a loop that needs to know it runs in order.
"""

from __future__ import annotations

import enum
import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kernelyard.tasks.dialects import arith, array, heap
from kernelyard.tasks.dialects.aliasing import KEPT, PROTECTED, Aliases, Origins, may_overlap
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value, integer
from kernelyard.tasks.ir.operations import View
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, LIMITS, UINT64
from kernelyard.tasks.optimize.invariants import Invariants

#: The runtime takes an integer beyond this for `ANY`.
_LARGEST = 2**61
_MAX_FORMULAS, _MAX_CALLS = 2000, 64
#: A `ky_formula`: its kind and three operands.
FORMULA = struct.Struct("<4i")


class Kind(enum.IntEnum):
    """As in footprints.c."""

    END, ANY, GIVEN, COUNTER, ADD, SUB, MUL, MIN, MAX, LESS, SELECT, WITHIN, WRAP, BETWEEN, APART = range(15)


_DIRECT = {
    arith.ADD: Kind.ADD,
    arith.SUB: Kind.SUB,
    arith.MUL: Kind.MUL,
    arith.MIN: Kind.MIN,
    arith.MAX: Kind.MAX,
    arith.SELECT: Kind.SELECT,
    arith.WITHIN: Kind.WITHIN,
    array.WRAP: Kind.WRAP,
}


class Formula(NamedTuple):
    """Its operands are the numbers of earlier formulas."""

    kind: Kind
    operands: tuple[int, ...] = ()
    given: Value | None = None


class Access(NamedTuple):
    origins: Origins
    #: The formula for the addresses of its bytes.
    addresses: int
    writes: bool


class Conflict(Exception):
    """The loop must stay as it is, as when no test could show its iterations to be independent."""


@dataclass
class _Frame:
    """The loop's body, or one call made from it."""

    aliases: Aliases
    invariants: Invariants
    formulas: dict[Value, int]
    #: In a call, the origins of the arguments, by position.
    arguments: Sequence[Origins] | None = None


def conditions(loop: Statement, owner: Procedure, aliases: dict[Procedure, Aliases]) -> tuple[bytes, list[Value]]:
    """The detail and the given values for the `plan` of a loop in `owner`. Raises `Conflict`."""
    footprint = _Footprint(loop, aliases)
    body = loop.regions[0]
    counter = {body.params[0]: footprint.formula(Kind.COUNTER)}
    footprint.visit(body, _Frame(aliases[owner], Invariants(body), counter))
    return footprint.encoded()


class _Footprint:
    def __init__(self, loop: Statement, aliases: dict[Procedure, Aliases]) -> None:
        self.aliases = aliases
        #: What these allocate belongs to one iteration, since the loop carries only numbers.
        self.private: set[Hashable] = {*loop.regions[0].walk(), PROTECTED}
        self.numbers: dict[Formula, int] = {}
        self.moving: set[int] = set()
        self.accesses: dict[Access, None] = {}
        self.calls = 0

    # Formulas

    def formula(self, kind: Kind, *operands: int, given: Value | None = None) -> int:
        number = self.numbers.setdefault(Formula(kind, operands, given), len(self.numbers))
        if kind is Kind.COUNTER or not self.moving.isdisjoint(operands):
            self.moving.add(number)
        return number

    def number(self, value: int) -> int:
        return self.formula(Kind.GIVEN, given=integer(value))

    def below(self, start: int, stop: int) -> int:
        return self.formula(Kind.BETWEEN, start, self.formula(Kind.SUB, stop, self.number(1)))

    def displaced(self, address: int, count: int, size: int) -> int:
        return self.formula(Kind.ADD, address, self.formula(Kind.MUL, count, size))

    def of(self, value: Value, frame: _Frame) -> int:
        if value not in frame.formulas:
            frame.formulas[value] = self._derive(value, frame)
        return frame.formulas[value]

    def _derive(self, value: Value, frame: _Frame) -> int:
        kind, s = value.type, frame.invariants.sources.get(value)
        if kind is not BUFFER and kind is not BOOLEAN and kind not in LIMITS:
            return self.formula(Kind.ANY)
        if (hoisted := frame.invariants.hoisted(value)) is not None:
            given = self.formula(Kind.GIVEN, given=hoisted if kind is BUFFER else arith.cast(hoisted, INT64))
            return self._natural(given) if kind is UINT64 else given
        if s is not None and (exact := self._exactly(s, frame)) is not None:
            return exact
        if kind in LIMITS and -_LARGEST < value.low <= value.high < _LARGEST:
            return self.formula(Kind.BETWEEN, self.number(value.low), self.number(value.high))
        return self.formula(Kind.ANY)

    def _natural(self, formula: int) -> int:
        """The same if it is never negative, which is when signed and unsigned integers agree."""
        return self.formula(Kind.WRAP, formula, self.formula(Kind.ANY))

    def _exactly(self, s: Statement, frame: _Frame) -> int | None:
        if s.op is array.PROTECT:
            return self.of(s["buffer"], frame)
        if s.op is array.ADVANCE:
            return self.displaced(
                self.of(s["buffer"], frame), self.of(s["offset"], frame), self.number(s.detail.itemsize)
            )
        if s.op is arith.MIN and s["y"].low >= _LARGEST:
            return self.of(s["x"], frame)
        if s.op is arith.CONVERT and {s.result.type, s["x"].type} <= {INT64, UINT64}:
            return self._natural(self.of(s["x"], frame))
        if s.op is arith.LESS and s["x"].type is INT64:
            return self.formula(Kind.LESS, self.of(s["x"], frame), self.of(s["y"], frame))
        if s.op in _DIRECT and s.result.type is INT64:
            return self.formula(_DIRECT[s.op], *(self.of(arg, frame) for arg in s.args))
        return None

    # Accesses

    def origins(self, buffer: Value, frame: _Frame) -> Origins:
        """Where a buffer may come from, other than from this iteration."""
        found = frame.aliases.origins(buffer)
        if frame.arguments is None:
            return found - self.private
        passed = (frame.arguments[origin] for origin in found if isinstance(origin, int))
        return (found & {KEPT}).union(*passed)

    def touch(self, buffer: Value, frame: _Frame, addresses: int, *, writes: bool) -> None:
        source = frame.invariants.sources.get(buffer)
        if source is not None and source.op is heap.STAGE:
            return  # It is either new or the destination of the copy that follows, which accounts for it.
        if origins := self.origins(buffer, frame):
            if writes and addresses not in self.moving:
                raise Conflict
            self.accesses[Access(origins, addresses, writes)] = None

    def view(self, view: View, frame: _Frame, *, writes: bool) -> None:
        if not view.itemsize or not self.origins(view.buffer, frame):
            return
        zero, itemsize = self.number(0), self.number(view.itemsize)
        first = self.displaced(self.of(view.buffer, frame), self.of(view.offset, frame), itemsize)
        addresses = self.formula(Kind.ADD, first, self.below(zero, itemsize))
        for length, stride in zip(view.shape, view.strides, strict=True):
            step = self.formula(Kind.MUL, self.of(stride, frame), itemsize)
            addresses = self.displaced(addresses, self.below(zero, self.of(length, frame)), step)
        self.touch(view.buffer, frame, addresses, writes=writes)

    def anywhere(self, buffers: Sequence[Value], written: Sequence[Value], frame: _Frame) -> None:
        for buffer in buffers:
            self.touch(buffer, frame, self.formula(Kind.ANY), writes=buffer in written)

    def visit(self, region: Region, frame: _Frame) -> None:
        for s in region.body:
            op = s.op
            if op.call:
                self._call(s, frame)
            elif _is_unknown(s):
                raise Conflict
            elif op.reads or op.writes:
                self._accesses(s, frame)
            if op.loop and op.counters:
                for index, (start, stop) in zip(s.regions[0].params, op.counters(s.args), strict=False):
                    frame.formulas[index] = self.below(self.of(start, frame), self.of(stop, frame))
            for inner in s.regions:
                self.visit(inner, frame)

    def _accesses(self, s: Statement, frame: _Frame) -> None:
        written = s.buffers(s.op.writes)
        undescribed = [*s.buffers(s.op.reads), *written]
        for view in s.op.touches(s) if s.op.touches else ():
            self.view(view, frame, writes=view.buffer in written)
            if view.buffer in undescribed:
                undescribed.remove(view.buffer)
        self.anywhere(undescribed, written, frame)

    def _call(self, s: Statement, frame: _Frame) -> None:
        callee = s.detail
        self.calls += 1
        if not callee.recursive and self.calls <= _MAX_CALLS:
            formulas = {param: self.of(arg, frame) for param, arg in zip(callee.region.params, s.rest, strict=True)}
            origins = [self.origins(arg, frame) for arg in s.rest]
            return self.visit(
                callee.region, _Frame(self.aliases[callee], frame.invariants.called(s), formulas, origins)
            )

        written = self.aliases[callee].summary().written
        statements = [inner for procedure in callee.reachable() for inner in procedure.region.walk()]
        if KEPT in written or any(_is_unknown(inner) and not inner.op.call for inner in statements):
            raise Conflict
        changed = [arg for position, arg in enumerate(s.rest) if position in written]
        self.anywhere([arg for arg in s.rest if arg.type is BUFFER], changed, frame)
        fetching = [inner for inner in statements if inner.op.effects.fetches and not inner.op.call]
        if any(result.type is BUFFER for inner in fetching for result in inner.results):
            self.accesses[Access(frozenset([KEPT]), self.formula(Kind.ANY), writes=False)] = None

    # The runtime's form

    def encoded(self) -> tuple[bytes, list[Value]]:
        pairs = {
            tuple(sorted((write.addresses, other.addresses)))
            for write in self.accesses
            for other in self.accesses
            if write.writes and may_overlap(write.origins, other.origins)
        }
        needed = {self.formula(Kind.APART, *pair) for pair in sorted(pairs)}
        formulas = list(self.numbers)
        for number in reversed(range(len(formulas))):
            needed.update(formulas[number].operands if number in needed else ())
        if len(needed) > _MAX_FORMULAS:
            raise Conflict

        places = {number: place for place, number in enumerate(sorted(needed))}
        code, given = b"", []
        for kind, operands, value in map(formulas.__getitem__, places):
            code += FORMULA.pack(kind, *(places[operand] for operand in operands), *[0] * (3 - len(operands)))
            if value is not None:
                given.append(value if value.type is BUFFER else arith.FREEZE(value))
        return code + FORMULA.pack(Kind.END, 0, 0, 0), given


def _is_unknown(s: Statement) -> bool:
    """Whether it may change something other than the buffers that it writes or allocates."""
    op = s.op
    kept_elsewhere = op.keeps and not (op.writes or op.allocates)
    return op.opaque or bool(kept_elsewhere or (op.writes and op.effects.fetches))
