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

from kernelyard.tasks.dialects import arith, array, flow, heap
from kernelyard.tasks.dialects.aliasing import LISTED, PROTECTED, Aliases, Origins
from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value, integer
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, DTYPES, INT64, LIMITS, UINT64
from kernelyard.tasks.optimize.threads.invariants import Invariants, settled

#: The runtime takes an integer beyond this for `ANY`.
_LARGEST = 2**61
_MAX_FORMULAS, _MAX_CALLS = 2000, 64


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
#: These touch no memory that another iteration can reach. A list that is read is one that nothing may change.
_HARMLESS = frozenset((flow.CHECK, heap.ALLOCATE, heap.STAGE, heap.RELEASE, heap.NEW_LIST, heap.LENGTH, heap.GET))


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


def _may_meet(first: Origins, second: Origins) -> bool:
    arguments = all(any(isinstance(origin, int) for origin in side) for side in (first, second))
    return arguments or LISTED in first or LISTED in second or not first.isdisjoint(second)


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
        if not s.op.pure or not s.args:
            return None
        first, last, types = s.args[0], s.args[-1], {s.result.type, s.args[0].type}
        if s.op is array.PROTECT:
            return self.of(first, frame)
        if s.op is array.ADVANCE:
            return self.displaced(self.of(first, frame), self.of(last, frame), self.number(s.detail.itemsize))
        if s.op is arith.MIN and last.low >= _LARGEST:
            return self.of(first, frame)
        if s.op is arith.CONVERT and types <= {INT64, UINT64}:
            return self._natural(self.of(first, frame))
        if s.op is arith.LESS and first.type is INT64:
            return self.formula(Kind.LESS, self.of(first, frame), self.of(last, frame))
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
        return (found & {LISTED}).union(*passed)

    def touch(self, buffer: Value, frame: _Frame, addresses: int, *, writes: bool) -> None:
        source = frame.invariants.sources.get(buffer)
        if source is not None and source.op is heap.STAGE:
            return  # It is either new or the destination of the copy that follows, which accounts for it.
        if origins := self.origins(buffer, frame):
            if writes and addresses not in self.moving:
                raise Conflict
            self.accesses[Access(origins, addresses, writes)] = None

    def view(self, frame: _Frame, shape: Sequence[Value], described: Sequence[Value], *, writes: bool) -> None:
        """Touch all of a view, given by its buffer, its item size and its strides."""
        buffer, size, *strides = described
        zero, itemsize = self.number(0), self.of(size, frame)
        addresses = self.formula(Kind.ADD, self.of(buffer, frame), self.below(zero, itemsize))
        for length, stride in zip(shape, strides, strict=True):
            step = self.formula(Kind.MUL, self.of(stride, frame), itemsize)
            addresses = self.displaced(addresses, self.below(zero, self.of(length, frame)), step)
        self.touch(buffer, frame, addresses, writes=writes)

    def anywhere(self, args: Sequence[Value], written: Sequence[Value], frame: _Frame) -> None:
        for arg in args:
            if arg.type is BUFFER:
                self.touch(arg, frame, self.formula(Kind.ANY), writes=arg in written)

    def visit(self, region: Region, frame: _Frame) -> None:
        for s in region.body:
            op = s.op
            if op is array.LOAD or op is array.STORE:
                self._element(s, frame)
            elif op is flow.CALL:
                self._call(s, frame)
            elif op is heap.ROUTINE:
                self._routine(s, frame)
            elif op in (heap.PUT, heap.INSERT, heap.RESERVE, heap.DELETE):
                self.anywhere(s.args[:1], s.args[:1], frame)
            elif op in (flow.IF, flow.LOOP, flow.FOR, array.SWEEP):
                if op is flow.FOR:
                    frame.formulas[s.regions[0].params[0]] = self.below(*(self.of(end, frame) for end in s.args[:2]))
                for inner in s.regions:
                    self.visit(inner, frame)
            elif not (op.pure or op.terminator or op in _HARMLESS):
                raise Conflict

    def _element(self, s: Statement, frame: _Frame) -> None:
        buffer, offset = s.args[:2]
        if self.origins(buffer, frame):
            size = self.number(s.detail.dtype.itemsize)
            first = self.displaced(self.of(buffer, frame), self.of(offset, frame), size)
            addresses = self.formula(Kind.ADD, first, self.below(self.number(0), size))
            self.touch(buffer, frame, addresses, writes=s.op is array.STORE)

    def _routine(self, s: Statement, frame: _Frame) -> None:
        first, *args = s.args
        if s.detail.name == "ky_copy" and isinstance(first, Constant):
            shape, views = args[: first.value], args[first.value :]
            self.view(frame, shape, views[: len(views) // 2], writes=True)
            self.view(frame, shape, views[len(views) // 2 :], writes=False)
        elif s.detail.name in ("ky_count", "ky_offsets", "ky_compress") and isinstance(args[0], Constant):
            ndim = args[0].value
            shape, mask, source = args[1 : 1 + ndim], args[1 + ndim : 3 + 2 * ndim], args[3 + 2 * ndim :]
            for described in (mask, source) if s.detail.name == "ky_compress" else (mask,):
                self.view(frame, shape, described, writes=False)
            self.anywhere([first], [first], frame)
        elif s.detail.name in ("ky_numpy_matmul", "ky_small_matmul") and isinstance(first, Constant):
            size = integer(DTYPES[first.value].itemsize)
            self.view(frame, args[0:2], (args[3], size, *args[4:6]), writes=False)
            self.view(frame, args[1:3], (args[6], size, *args[7:9]), writes=False)
            self.anywhere(args[9:], args[9:], frame)
        else:
            self.anywhere(s.args, s.op.written(s), frame)

    def _call(self, s: Statement, frame: _Frame) -> None:
        callee = s.detail
        self.calls += 1
        if not callee.recursive and self.calls <= _MAX_CALLS:
            formulas = {param: self.of(arg, frame) for param, arg in zip(callee.region.params, s.args, strict=True)}
            origins = [self.origins(arg, frame) for arg in s.args]
            return self.visit(
                callee.region, _Frame(self.aliases[callee], frame.invariants.called(s), formulas, origins)
            )

        written = self.aliases[callee].summary().written
        statements = [inner for procedure in callee.reachable() for inner in procedure.region.walk()]
        if LISTED in written or not all(map(_has_known_effects, statements)):
            raise Conflict
        self.anywhere(s.args, [arg for position, arg in enumerate(s.args) if position in written], frame)
        if any(inner.op is heap.GET and inner.result.type is BUFFER for inner in statements):
            self.accesses[Access(frozenset([LISTED]), self.formula(Kind.ANY), writes=False)] = None

    # The runtime's form

    def encoded(self) -> tuple[bytes, list[Value]]:
        pairs = {
            tuple(sorted((write.addresses, other.addresses)))
            for write in self.accesses
            for other in self.accesses
            if write.writes and _may_meet(write.origins, other.origins)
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
            code += struct.pack("<4i", kind, *(places[operand] for operand in operands), *[0] * (3 - len(operands)))
            if value is not None:
                given.append(value if value.type is BUFFER else settled(value))
        return code + struct.pack("<4i", Kind.END, 0, 0, 0), given


def _has_known_effects(s: Statement) -> bool:
    """Whether it changes nothing but the buffers that it says it writes."""
    return s.op.pure or s.op.dialect in (flow.dialect, array.dialect, heap.dialect)
