"""Estimating a flattened loop's time in cycles, one iteration at a time and in blocks, and so a block's width.

An inner loop takes the longer of two times: that to issue its statements, and that of the chain from one trip to the
next. Lanes hide the second, which is most of the gain. The numbers are those of recent x86 and Arm cores, rounded.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kernelyard.tasks.codegen.nests.operations import GIVING_UP, READ, WRITE, Iteration
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.codegen.nests.slices import Slices
from kernelyard.tasks.codegen.nests.tiles import Tiles
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import (
    ADD,
    DIVIDE,
    FREEZE,
    MUL,
    OVERFLOWS,
    QUOTIENT,
    RELAXED,
    REMAINDER,
    SUB,
    WITHIN,
    XOR,
    is_float,
)
from kernelyard.tasks.dialects.libm import ELEMENTARY, INTRINSIC
from kernelyard.tasks.ir.core import TRUE, Constant, Statement, Value
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import BOOLEAN, ScalarType

#: The trips of a loop that is not known to be shorter.
_TRIPS = 24
_SIMPLE = 0.35
#: Of calling the blocks, and testing their addresses.
_CALL = 20
_MAX_WIDTH = 32
#: The estimates are rough, so a smaller gain is not worth the code.
MIN_GAIN = 1.3


class Estimate(NamedTuple):
    width: int
    #: The size of the numbers that fill the vectors.
    lane_bits: int
    #: For one iteration.
    scalar: float
    in_blocks: float
    #: Whether the scalar loop, which takes over from the blocks, has something for LLVM to vectorise.
    suits_llvm: bool


def trips(loop: Statement) -> int:
    known = loop.op is flow.FOR and loop["stop"].high - loop["start"].low
    return max(1, min(known or _TRIPS, _TRIPS))


def is_lanewise(s: Statement) -> bool:
    """No CPU divides vectors of integers, but LLVM multiplies instead where the divisor is a constant."""
    return isinstance(s["y"], Constant) if s.op in (QUOTIENT, REMAINDER) else s.op.lanewise or s.op is OVERFLOWS


def estimate(shapes: Shapes, slices: Slices, tiles: Tiles, target: Target) -> Estimate:
    body, parallel = slices.body, [s for s in slices.statements if s not in slices.serial]
    innermost = [s for s in parallel if s.op.loop and not any(k.op.loop for k in s.regions[0].walk())]
    hot = [k for s in innermost for k in s.regions[0].walk()] or parallel
    vectors = [r.type for s in hot for r in s.results if not shapes.is_scalar(r) and r.type is not BOOLEAN]
    sizes = {kind.bits for kind in vectors if isinstance(kind, ScalarType)} or {64}
    bits = max(sizes)
    one = _Model(shapes, slices, tiles, target, 1, bits)
    # Where every access is adjacent already, a short inner loop would gain less by LLVM's vectors than it may seem to.
    one.trusts_llvm = not innermost or not all(
        shapes.is_uniform(s["offset"]) or shapes.is_adjacent(s) for s in hot if s.op is READ or s.op is WRITE
    )
    scalar = one.loop_body(body.body, shapes.lane, body.params[1:], body.body[-1].args)
    options = []
    for registers in 1, 2, 4:
        if (width := registers * target.vector_bits // bits) <= _MAX_WIDTH or registers == 1:
            cycles = _Model(shapes, slices, tiles, target, width, bits).block(body.body) / width
            # A wider block is more code, and suits fewer trip counts.
            options.append((cycles * (1 + 0.04 * registers + len(hot) * registers / 600), width))
    in_blocks, width = min(options[: 2 if one.meets_llvm and not innermost else None])
    stored = {s["buffer"] for s in parallel if s.op is WRITE}
    is_plain = not any(s.op is flow.IF or (s.op is READ and s["buffer"] in stored) for s in parallel)
    if one.meets_llvm and is_plain and not innermost and not slices.serial and len(sizes) == 1:
        # LLVM would write the same vectors, and take much longer over it. It does better by the ends of an update.
        return Estimate(width, bits, max(scalar, in_blocks * MIN_GAIN * (in_blocks < 2.5 * scalar)), in_blocks, False)
    return Estimate(width, bits, scalar, in_blocks + _CALL / _TRIPS, one.meets_llvm)


class _Model:
    """With a width of one it is the scalar loop, as LLVM would optimise it."""

    def __init__(self, shapes: Shapes, slices: Slices, tiles: Tiles, target: Target, width: int, bits: int) -> None:
        self.shapes, self.slices, self.target, self.width, self.bits = shapes, slices, target, width, bits
        self.registers = width * bits / target.vector_bits
        self.tiles = tiles
        self.masked = False
        #: Whether it counts on LLVM's vectoriser, and whether that would take any of the loops.
        self.trusts_llvm, self.meets_llvm = True, False

    def block(self, statements: Sequence[Statement]) -> float:
        slices, one = self.slices, _Model(self.shapes, self.slices, self.tiles, self.target, 1, self.bits)
        outermost = {k for s in slices.serial for region in s.regions for k in region.walk()}
        serial = [s for s in slices.statements if s in slices.serial and s not in outermost]
        body = slices.body
        tail = one.issue(serial) + 0.5 * len(slices.handed_over()) + 0.5 if serial else 0
        chain = one.chain(serial, body.params[1:], body.body[-1].args)
        return 3 + self.issue(statements) + self.width * max(tail, chain)

    def issue(self, statements: Sequence[Statement]) -> float:
        return sum(self._statement(s) for s in statements if self.width == 1 or s not in self.slices.serial)

    def _statement(self, s: Statement) -> float:
        shapes, op = self.shapes, s.op
        if op is flow.IF:
            return self._branch(s)
        if op.loop:
            return self._loop(s)
        if op.terminator or op in (WITHIN, FREEZE) or (op is XOR and s["y"] is TRUE):
            return 0
        own = _cycles(s)[0]
        if self.width == 1 or all(map(shapes.is_uniform, s.args)) or (op.pure and shapes.is_scalar(s.result)):
            return own / 3 if op.pure and shapes.stride(s.result) is not None else own
        if op is READ or op is WRITE:
            return self._access(s)
        if op in GIVING_UP or (all(map(shapes.is_scalar, s.args)) and s.result.type is BOOLEAN):
            return 0.5 + self.registers * _SIMPLE / 2
        if op is ELEMENTARY:
            return own * 1.3 * self.registers
        if op in (QUOTIENT, REMAINDER) or not is_lanewise(s):
            return self.width * (own + 1.5)
        is_wide_product = op in (MUL, OVERFLOWS) and not is_float(s.args[0].type)
        return self.registers * own * (3 if is_wide_product else 1)

    def _access(self, s: Statement) -> float:
        stride, kind = self.shapes.stride(s["offset"]), s.detail.type
        if s in self.tiles.reads:
            return self.registers * 0.5 + self.width * 0.1
        if self.shapes.is_adjacent(s):
            # AMD's CPUs take as long over a masked store of AVX2 as over its lanes one by one.
            is_quick = self.target.has_masks(kind.itemsize) and (s.op is READ or self.target.vector_bits >= 512)
            return self.registers * 0.5 + (self.width * 1.5 if self.masked and not is_quick else 0)
        # More rows at once than the cache has ways may evict each other.
        crowded = 1.3 if self.width > 8 else 1
        return self.width * ((0.6 if stride is not None else 1) + 0.3 * (s.op is WRITE) + 1.2 * self.masked) * crowded

    def _branch(self, s: Statement) -> float:
        diverges, outer = not self.shapes.is_uniform(s["condition"]), self.masked
        self.masked |= diverges
        sides = [self.issue(region.body) for region in s.regions]
        self.masked = outer
        if self.width > 1 and diverges:
            return sum(sides) + 1 + self.registers * _SIMPLE * (1 + len(s.results))
        test = self.shapes.sources.get(s["condition"])
        on_data = diverges and not (test is not None and all(map(self.shapes.is_scalar, test.args)))
        return (0.75 * max(sides) + 0.25 * min(sides)) + (2 if on_data else _SIMPLE)

    def _loop(self, s: Statement) -> float:
        iteration, diverges, outer = Iteration.of(s.regions[0]), s in self.shapes.divergent, self.masked
        self.masked |= diverges
        counter = s.regions[0].params[0] if s.op is flow.FOR and iteration.going is TRUE else None
        each = self.loop_body(iteration.statements, counter, s.carried, iteration.following)
        self.masked = outer
        if not diverges:
            return 2 + trips(s) * each
        if self.width == 1:
            return 8 + trips(s) * each
        is_triangular = iteration.going is TRUE and all(map(self.shapes.is_scalar, s.args[:2]))
        waste = 1.1 if is_triangular else 1 + self.width**0.5 / 6
        return 12 + trips(s) * waste * (each + self.registers * _SIMPLE * (2 + len(s.results)))

    def loop_body(
        self,
        statements: Sequence[Statement],
        counter: Value | None,
        carried: Sequence[Value],
        following: Sequence[Value],
    ) -> float:
        issue = 0.5 + self.issue(statements)
        if self.width == 1 and counter is not None and self._llvm_vectorises(statements, counter, carried, following):
            self.meets_llvm = True
            return issue * (1.2 * self.bits / self.target.vector_bits if self.trusts_llvm else 0.5)
        if self.width > 1:
            live = sum(not self.shapes.is_uniform(value) for value in carried) + 1.5
            spare = 14 if self.target.architecture == "x86_64" and self.target.vector_bits < 512 else 28
            issue += 0.5 * max(0, live * self.registers - spare)
        return max(issue, self.chain(statements, carried, following))

    def chain(self, statements: Sequence[Statement], carried: Sequence[Value], following: Sequence[Value]) -> float:
        """The longest time from a carried value to its successor, or from a read to a write of the same buffer."""
        times = dict.fromkeys(carried, 0.0)
        flat = [k for s in statements for k in ([*(k for r in s.regions for k in r.walk()), s] if s.regions else [s])]
        written, ends = {s["buffer"] for s in flat if s.op is WRITE}, list(following)
        for s in flat:
            given = [*s.args[s.op is flow.IF :], *(arg for region in s.regions for arg in region.body[-1].args)]
            if s.op is READ and s["buffer"] in written and self._is_recurrence(s, flat):
                times[s.result] = 4
            elif s.op is WRITE:
                ends.append(s["value"])
            elif reached := [times[arg] for arg in given if arg in times]:
                times.update(dict.fromkeys(s.results, max(reached) + _cycles(s)[1]))
        return max((times.get(value, 0) for value in ends), default=0)

    def _is_recurrence(self, read: Statement, statements: Sequence[Statement]) -> bool:
        """Whether it takes what a recent trip wrote."""
        algebra = self.shapes.algebra
        offset = algebra.of(read["offset"])
        stores = (algebra.of(s["offset"]) for s in statements if s.op is WRITE and s["buffer"] is read["buffer"])
        return any((other - offset).constant for other in stores)

    def _llvm_vectorises(
        self, statements: Sequence[Statement], counter: Value, carried: Sequence[Value], following: Sequence[Value]
    ) -> bool:
        algebra, flat = (
            self.shapes.algebra,
            [k for s in statements for k in (s, *(k for r in s.regions for k in r.walk()))],
        )
        for total, given in zip(carried, following, strict=True):
            fold = self.shapes.sources.get(given)
            if is_float(total.type) and not (fold and fold.op in (ADD, SUB, MUL) and fold.detail == RELAXED):
                return False
        relaxed = any(s.detail == RELAXED for s in flat)  # Otherwise the scalar loop calls the C library.
        for s in flat:
            if s.op.loop or s.op in GIVING_UP or s.op.guarded or (s.op.cost and not relaxed):
                return False
            if s.op is READ or s.op is WRITE:
                step, rest = algebra.of(s["offset"]).split(algebra.atom(counter))
                inner = {result for k in flat for result in k.results}
                if step.constant not in (0, s.detail.type.itemsize) and not self.shapes.is_likely_adjacent(s, counter):
                    return False
                if any(algebra.values[atom] in inner for atom in rest.atoms) or self._is_recurrence(s, flat):
                    return False
        return True


def _cycles(s: Statement) -> tuple[float, float]:
    """A scalar statement's share of the core's time, and its latency."""
    op = s.op
    if op.cost:
        return (18, 50) if op is ELEMENTARY else (min(op.cost, 200) / 3, min(op.cost, 200))
    if op is DIVIDE or op in (QUOTIENT, REMAINDER):
        return (1.5, 5) if op is not DIVIDE and isinstance(s["y"], Constant) else (4.5, 13)
    if op is INTRINSIC and s.detail == "sqrt":
        return 8, 20
    if op is READ or op is WRITE:
        return 0.5, 4
    return _SIMPLE, 3.5 if op.pure and is_float(s.result.type) and op in (ADD, SUB, MUL) else 1
