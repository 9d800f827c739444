"""The procedure that runs a loop's iterations in blocks, and the loop that calls it.

    loop { i:
        i = run_blocks i                    as many as it can
        for i, min(i + run, stop) { ... }   the original, for what is left or where a block gave up
    }

Each time that no block succeeds, the original takes twice as many iterations, so a loop that never suits loses little.
Where it is harmless, the last block overlaps the one before, and no iterations are left.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernelyard.tasks.codegen.nests.cost import Estimate
from kernelyard.tasks.codegen.nests.memory import Memory
from kernelyard.tasks.codegen.nests.operations import AGREE, ASSUME, RAMP, READ, WRITE
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.codegen.nests.slices import Slices
from kernelyard.tasks.codegen.nests.tiles import Tiles
from kernelyard.tasks.codegen.nests.widen import Widener
from kernelyard.tasks.codegen.opt_level import CALL_APART
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import FREEZE, minimum, select
from kernelyard.tasks.dialects.array import LOOK_UP
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ONE, TRUE, ZERO, Procedure, Region, Statement, Value, integer
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.model.types import BOOLEAN, INT64
from kernelyard.tasks.rewrite.dead import remove_dead

#: Reading part of a vector that was just stored stalls the CPU. A few iterations of fewer cycles than this cost less.
_MIN_OVERLAPPED = 8


@dataclass(frozen=True)
class Plan:
    #: What the flattened body needs, and no iteration changes.
    prologue: Sequence[Statement]
    shapes: Shapes
    slices: Slices
    tiles: Tiles
    estimate: Estimate


@dataclass(eq=False)
class Blocks(Procedure):
    width: int = 0
    lane_bits: int = 0


def run_in_blocks(loop: Statement, plan: Plan, target: Target, name: str) -> None:
    """Emit what stands for the loop."""
    builder, width = current(), plan.estimate.width
    start, stop, types = loop["start"], loop["stop"], [value.type for value in loop.results]
    writer = _Writer(plan, target)
    region, shared = writer.procedure()
    blocks = Blocks(f"{name}.blocks", region, results=(INT64, *types), width=width, lane_bits=plan.estimate.lane_bits)

    def step(first: Value, run: Value, *carried: Value) -> Sequence[Value]:
        def call() -> Sequence[Value]:
            operands = first, stop, *carried, *shared
            done, *values, status = builder.append(CALL_APART, operands, [*blocks.results, BOOLEAN], blocks)
            builder.append(flow.PROPAGATE, (status,))
            longer = select(first < done, integer(max(width // 8, 1)), minimum(run, 2**40) * 2)
            return done, select(stop - done > longer, done + longer, stop), longer, *values

        fits = (first < stop) & (stop - (start if writer.overlaps else first) >= width)
        done, until, following, *values = flow.choose(fits, call, lambda: (first, stop, run, *carried))
        results = builder.append(flow.FOR, (done, until, *values), types, loop.detail, loop.regions)
        flow.break_if(stop <= until, until, following, *results)
        return until, following, *results

    builder.site = None  # A check in the blocks has its whole site already.
    flow.repeat_forever(step, start, ONE, *loop.rest)
    whole = builder.body[-1]
    whole.results = [*whole.results[:2], *loop.results]


def _may_be_provisional(store: Statement, stores: Sequence[Statement], looped: set[Statement]) -> bool:
    """Whether its iteration may overwrite it. A block that gave up in between would spoil a lane that had finished."""
    return store in looped or any(s["buffer"] is store["buffer"] and s["value"] is not store["value"] for s in stores)


class _Writer:
    def __init__(self, plan: Plan, target: Target) -> None:
        self.plan, self.slices, self.shapes, self.width = plan, plan.slices, plan.shapes, plan.estimate.width
        self.memory = Memory(target, self.width)
        self.slots: dict[Value, Value] = {}
        self.widener = Widener(plan.shapes, plan.slices, plan.tiles, self.memory, self.slots)

        slices, shapes = self.slices, self.shapes
        parallel, serial = slices.accesses(serial=False), slices.accesses(serial=True)
        stores = [s for s in parallel if s.op is WRITE]
        written = {s["buffer"] for s in (*parallel, *serial) if s.op is WRITE}
        looped = {k for s in slices.statements if s.op.loop for k in s.regions[0].walk()}
        #: Whether a lane that has run before computes and stores the same again.
        self.repeatable = not (
            any(s.op is READ and s["buffer"] in written for s in parallel)
            or (stores and any(s.op is WRITE for s in serial))
            or any(_may_be_provisional(s, stores, looped) and not slices.is_final(s) for s in stores)
        )
        # Otherwise it computes from what it has stored, which must not lead it to an address or keep it in a loop.
        self.overlaps = self.repeatable or (
            looped.isdisjoint(stores)
            and plan.estimate.scalar > _MIN_OVERLAPPED
            and shapes.divergent <= slices.serial
            and all(shapes.is_scalar(s["offset"]) for s in parallel)
            and not any(s.op is LOOK_UP for s in slices.statements)
        )

    def procedure(self) -> tuple[Region, list[Value]]:
        """Its region, and the values from around the loop that are its last parameters."""
        builder, widener, width = current(), self.widener, self.width
        first, stop = Value(INT64), Value(INT64)
        region = Region([first, stop, *(Value(value.type) for value in self.slices.body.params[1:])])
        with builder.resume(region.body):
            widener.fallback = first, *region.params[2:]
            for s in self.plan.prologue:
                if s.op is ASSUME:
                    widener.assume(s["condition"])
                else:
                    builder.body.append(Statement(FREEZE, s.args, results=s.results) if s.op is AGREE else s)
            pairs = dict.fromkeys(pair for _, _, pair in self.slices.pairs())
            widener.assume(self.slices.dependences.test(pairs, minimum(first, stop - width), stop, width))
            needed = [value for value in self.slices.handed_over() if not self._is_recomputed(value)]
            self.slots.update({value: self.memory.slot(value.type) for value in needed})
            builder.append(flow.RETURN, flow.repeat_forever(lambda *state: self._run(stop, *state), *widener.fallback))
        region = remove_dead(region)
        shared = region.captured()
        return Region([*region.params, *shared], region.body), shared

    def _run(self, stop: Value, first: Value, *carried: Value) -> Sequence[Value]:
        """As many whole blocks as there are or, if there is none, one that overlaps the iterations before it."""
        widener, width = self.widener, self.width
        start = minimum(first, stop - width) if self.overlaps else first
        count, skipped = (stop - start) >> (width.bit_length() - 1), first - start
        if self.overlaps and not self.repeatable:
            widener.fresh, widener.is_overlapping = RAMP(ZERO, ONE) >= skipped, skipped > 0

        def block(number: Value, *values: Value) -> Sequence[Value]:
            base = widener.values[self.shapes.lane] = start + number * width
            widener.fallback = base + skipped, *values
            widener.block(self.slices.body.body)

            def serial(lane: Value, *values: Value) -> Sequence[Value]:
                copies = dict(zip(self.slices.body.params, (base + lane, *values), strict=True))
                return _Tail(self, lane, copies).block(self.slices.body.body)

            return flow.repeat(skipped, integer(width), serial, *values)

        following, done = flow.repeat(ZERO, count, block, *carried), start + count * width
        flow.break_if(stop <= done if self.overlaps else TRUE, done, *following)
        return done, *following

    def _is_recomputed(self, value: Value) -> bool:
        """Whether it is quicker for the serial statements to work it out again."""
        algebra = self.shapes.algebra
        atoms = (algebra.values[atom] for atom in algebra.of(value).atoms) if value.type is INT64 else (value,)
        return all(atom is self.shapes.lane or atom not in algebra.sources for atom in atoms)


class _Tail:
    """Copies the serial statements for one lane."""

    def __init__(self, writer: _Writer, lane: Value, copies: dict[Value, Value]) -> None:
        self.writer, self.slices, self.lane, self.copies = writer, writer.slices, lane, copies

    def _value(self, value: Value) -> Value:
        writer, algebra = self.writer, self.writer.shapes.algebra
        if value in self.copies or value in self.slices.serial_values or value not in algebra.sources:
            return self.copies.get(value, value)
        if value in writer.slots:
            return writer.memory.spilled(writer.slots[value], value.type, self.lane)
        return algebra.emit(algebra.of(value), self._value)

    def block(self, statements: Sequence[Statement], wanted: Sequence[int] | None = None) -> list[Value]:
        """Gives the terminator's operands, or those at some positions."""
        *body, last = statements
        for s in body:
            if s in self.slices.serial:
                self._copy(s)
            elif s.op is flow.IF and self.slices.is_partly_serial(s):
                self._branch(s)
        return [self._value(arg) for k, arg in enumerate(last.args) if wanted is None or k in wanted]

    def _branch(self, s: Statement) -> None:
        wanted = [k for k, result in enumerate(s.results) if result in self.slices.serial_values]
        then, otherwise = (region.body for region in s.regions)
        results = flow.choose(
            self._value(s["condition"]), lambda: self.block(then, wanted), lambda: self.block(otherwise, wanted)
        )
        self.copies.update(zip((s.results[k] for k in wanted), results, strict=True))

    def _copy(self, s: Statement) -> None:
        """Its results are the same values, since it is written only this once."""
        builder, regions = current(), [Region(region.params) for region in s.regions]
        args = [*map(self._value, s.args)]
        for old, new in zip(s.regions, regions, strict=True):
            with builder.inside(new):
                for inner in old.body:
                    self._copy(inner)
        builder.body.append(Statement(s.op, args, s.detail, regions, s.site, s.results))
