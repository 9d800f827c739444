"""Write the statements of a flattened loop for a whole block of lanes.

    d = if x < y { a } else { b }                   m = x < y
                                        becomes     d = select m, a (under mask m), b (under mask not m)

Control flow stays as it is where its condition is uniform. Elsewhere a *mask* says which lanes are active, and at least
one always is, so a uniform statement runs only where some iteration would have run it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from kernelyard.tasks.codegen.nests.conditions import Conditions
from kernelyard.tasks.codegen.nests.cost import is_lanewise
from kernelyard.tasks.codegen.nests.memory import Addresses, Memory
from kernelyard.tasks.codegen.nests.operations import AGREE, ANY, ASSUME, RAMP, READ, REDUCE, SPLAT, WRITE, Iteration
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.codegen.nests.slices import Slices
from kernelyard.tasks.codegen.nests.tiles import Tiles
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import CONVERT, DIVIDE, EXACT, REINTERPRET, WITHIN, cast, is_float, select
from kernelyard.tasks.dialects.libm import ELEMENTARY
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, ONE, TRUE, ZERO, Constant, Region, Statement, Unused, Value, integer, unused
from kernelyard.tasks.model.types import FLOAT64, INT32, INT64

#: A side of a branch with no more statements than this is cheaper to run than to skip.
_MAX_UNGUARDED = 16
#: A lane may never end its loop where an earlier iteration would have raised first. So the block gives up at last.
_MAX_TRIPS = 2**24


class Widener:
    def __init__(
        self, shapes: Shapes, slices: Slices, tiles: Tiles, memory: Memory, slots: Mapping[Value, Value]
    ) -> None:
        self.shapes, self.slices, self.memory = shapes, slices, memory
        self.tiles = tiles
        #: Where the values that the serial statements need are put.
        self.slots = slots
        #: A uniform value, the first lane of a linear one, or a vector.
        self.values: dict[Value, Value] = {}
        self.mask = TRUE
        #: What the procedure returns if it gives up here.
        self.fallback: Sequence[Value] = ()
        #: The lanes that may store, and whether there are others, which have run before.
        self.fresh, self.is_overlapping = TRUE, FALSE
        self.may_give_up = True
        self._looped = {
            k for s in slices.statements if s.op.loop and s not in slices.serial for k in s.regions[0].walk()
        }
        self._conditions = Conditions(self)
        #: For a vector, another that it equals in the lanes that are inactive.
        self._keeps: dict[Value, Value] = {}

    def scalar(self, value: Value) -> Value:
        return self.values.get(value, value)

    def stride(self, value: Value) -> Value | None:
        found = self.shapes.stride(value)
        return None if found is None else self.shapes.algebra.emit(found, self.scalar)

    def lanes(self, value: Value) -> Value:
        stride = None if self.shapes.is_uniform(value) else self.stride(value)
        return self.scalar(value) if stride is None else RAMP(self.scalar(value), stride)

    def _at_join(self, target: Value, value: Value) -> Value:
        return self.scalar(value) if self.shapes.is_uniform(target) else SPLAT(self.lanes(value))

    def assume(self, condition: Value) -> None:
        if condition is not TRUE:
            ASSUME(condition, *self.fallback)

    @contextmanager
    def _under(self, mask: Value) -> Iterator[None]:
        outer, self.mask = self.mask, mask
        yield
        self.mask = outer

    def block(self, statements: Sequence[Statement]) -> None:
        for s in statements:
            if s in self.slices.serial or s.op.terminator:
                continue
            stores = (k for k in (s.regions[0].walk() if s.op.loop else [s]) if k.op is WRITE)
            self.may_give_up &= not any(map(self.slices.is_final, stores))
            results = [result for result in s.results if result not in self.slices.serial_values]
            self.values.update(zip(results, self._statement(s), strict=False))
            for result in results:
                if result in self.slots:
                    self.memory.spill(self.slots[result], self.lanes(result))

    def _statement(self, s: Statement) -> Sequence[Value]:
        op, shapes = s.op, self.shapes
        if op is flow.IF:
            return self._if(s)
        if op.loop:
            if self.mask is TRUE:
                self.tiles.fill(s, self.memory, self.scalar)
            return self._divergent_loop(s) if s in shapes.divergent else self._loop(s)
        if op is flow.CHECK or op is ASSUME:
            self.assume(self._conditions.holds(s["condition"]))
            return ()
        if op is AGREE:
            return (self._conditions.agreed(s["condition"]),)
        if op is WRITE or (op is READ and not shapes.is_uniform(s["offset"])):
            return self._access(s)
        # What is known of a value holds only in the active lanes, so `within` and `exact` are dropped.
        if op is WITHIN:
            return (self.scalar(s["x"]),)
        detail = None if s.detail == EXACT else s.detail
        if shapes.is_scalar(s.result):
            if all(map(shapes.is_scalar, s.args)):
                return (op(*map(self.scalar, s.args), detail=detail),)
            # Its operands are vectors that cancel, as in `(x[i] + i) - x[i]`. Its polynomial is free of them.
            return (shapes.algebra.emit(shapes.algebra.of(s.result), self.scalar),)
        args = [*map(self.lanes, s.args)]
        if op is CONVERT and s["x"].type is INT64 and is_float(s.detail):
            return (_to_float(args[0], s),)
        if is_lanewise(s):
            return (op(*self._harmless(s, args), detail=detail),)
        return self.memory.lane_by_lane(self.mask, args, s.result.type, lambda *each: op(*each, detail=detail))

    def _harmless(self, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        """An `if` often guards against a zero or a negative number, which must not reach the caller's `np.errstate`."""
        if s.op is not DIVIDE and s.op is not ELEMENTARY and s.detail != "sqrt":
            return args
        mask, filler = self.mask & self.fresh, 1.5 if s.detail == "acosh" else 0.5
        first = s.op is DIVIDE
        return [
            *args[:first],
            *(arg if isinstance(arg, Constant) else select(mask, arg, filler) for arg in args[first:]),
        ]

    def _access(self, s: Statement) -> Sequence[Value]:
        offset = s["offset"]
        adjacent = self.shapes.is_likely_adjacent(s)
        at = Addresses(self.scalar(s["buffer"]), s.detail, self.scalar(offset), self.stride(offset), adjacent)
        at = at._replace(seldom=bool(self._looped) and s not in self._looped)
        if s.op is READ:
            return self.tiles.read(s, self.scalar, lambda: self.memory.access(at, self.mask))
        value = self.lanes(s["value"])
        if self.mask is not TRUE or not self.shapes.is_adjacent(s):
            mask = self.mask & self.fresh
            # Every active lane may have run before, and an access needs one lane at least.
            storing = TRUE if self.mask is TRUE or self.fresh is TRUE else ANY(mask)
            return flow.choose(storing, lambda: self.memory.access(at, mask, value))
        # Some CPUs are slow at masked stores, and these elements are this loop's own to write again.
        merged = flow.choose(
            self.is_overlapping,
            lambda: (SPLAT(select(self.fresh, value, self.memory.access(at, TRUE)[0])),),
            lambda: (SPLAT(value),),
            flow.RARELY,
        )
        return self.memory.access(at, TRUE, *merged)

    # Branches

    def _if(self, s: Statement) -> Sequence[Value]:
        positions = [k for k, result in enumerate(s.results) if result not in self.slices.serial_values]
        yields = [[region.body[-1].args[k] for k in positions] for region in s.regions]
        results = [s.results[k] for k in positions]

        def side(number: int) -> list[Value]:
            self.block(s.regions[number].body)
            return [*map(self._at_join, results, yields[number])]

        condition = self.scalar(s["condition"])
        if self.shapes.is_uniform(s["condition"]):
            return flow.choose(condition, lambda: side(0), lambda: side(1))

        def masked(number: int) -> Sequence[Value]:
            body = [k for k in s.regions[number].walk() if k not in self.slices.serial and not k.op.terminator]
            plain = len(body) <= _MAX_UNGUARDED and all(map(_is_harmless, body))
            with self._under(masks[number]):
                if plain:
                    return side(number)
                inner = s.regions[number].definitions()
                fillers = [
                    self._at_join(r, unused(r.type) if v in inner else v)
                    for r, v in zip(results, yields[number], strict=True)
                ]
                return flow.choose(ANY(self.mask), lambda: side(number), lambda: fillers)

        masks = self.mask & condition, self.mask & ~condition
        if self.may_give_up and s in self.slices.body.body:
            gathers = [*map(self._gathers_in_a_loop, s.regions)]
            if gathers[0] != gathers[1]:
                self._assume_dense(masks[gathers[1]])
        sides = masked(0), masked(1)
        # An inactive lane gets the side that was there before, which spares a loop another `select`.
        merged = []
        for k, (x, y) in enumerate(zip(*yields, strict=True)):
            new = isinstance(x, Unused) or (not isinstance(y, Unused) and y in s.regions[1].definitions())
            if isinstance(x, Unused) or isinstance(y, Unused):
                merged.append(sides[new][k])
                continue
            if y is s["condition"] or x is s["condition"]:  # `and` or `or`
                merged.append(condition & sides[0][k] if y is s["condition"] else condition | sides[1][k])
                continue
            merged.append(select(masks[new], sides[new][k], sides[not new][k]))
            if not (new and x in s.regions[0].definitions()):
                old = self.scalar(x if new else y)
                self._keeps[merged[-1]] = self._keeps.get(old, old)
        return merged

    def _gathers_in_a_loop(self, region: Region) -> bool:
        loops = (s for s in region.walk() if s.op.loop and s not in self.slices.serial)
        accesses = (k for s in loops for k in s.regions[0].walk() if k.op is READ or k.op is WRITE)
        return any(not self.shapes.is_uniform(k["offset"]) and not self.shapes.is_adjacent(k) for k in accesses)

    def _assume_dense(self, mask: Value) -> None:
        """Gathering costs as much for one active lane as for all, so the scalar loop is quicker where few are."""
        active = REDUCE(select(mask, ONE, ZERO), detail="add")
        self.assume(~ANY(mask) | (active > self.memory.width // 2))

    # Loops

    def _loop(self, s: Statement) -> Sequence[Value]:
        iteration, params = Iteration.of(s.regions[0]), s.regions[0].params

        def step(*values: Value) -> Sequence[Value]:
            self.values.update(zip(params, values, strict=True))
            self.block(iteration.statements)
            if (going := self.scalar(iteration.going)) is not TRUE:
                _break_unless(going, [*map(self._at_join, s.results, iteration.leaving)])
            return [*map(self._at_join, s.results, iteration.following)]

        return _repeat([*map(self.scalar, s.args[: s.op.fixed])], step, [*map(self._at_join, s.results, s.rest)])

    def _divergent_loop(self, s: Statement) -> Sequence[Value]:
        """The counter runs over every active lane's range. A lane that is outside its own, or has left, is masked."""
        iteration, shapes, outer = Iteration.of(s.regions[0]), self.shapes, self.mask
        ends = [*map(self.lanes, s.args[: s.op.fixed])]
        ragged = [not shapes.is_uniform(end) for end in s.args[: s.op.fixed]]
        breaks = iteration.going is not TRUE
        initial = [*map(self._at_join, s.results, s.rest), *([SPLAT(outer)] if breaks else [])]

        def active_step(index: Sequence[Value], carried: Sequence[Value]) -> list[Value]:
            self.values.update(zip(s.regions[0].params, [*index, *carried], strict=False))
            self._keeps.clear()
            self.block(iteration.statements)
            mask, following = self.mask, []
            for old, given, left in zip(carried, iteration.following, iteration.leaving, strict=False):
                new = self.lanes(left if isinstance(given, Constant) and not isinstance(left, Unused) else given)
                following.append(SPLAT(new if self._keeps.get(new) is old else select(mask, new, old)))
            self._keeps.clear()
            if not breaks:
                return following
            going = self.scalar(iteration.going)
            return [*following, SPLAT(carried[-1] & (going | ~mask) if any(ragged) else mask & going)]

        def step(*values: Value) -> Sequence[Value]:
            index, carried = values[:1] if ends else (), values[len(values) - len(initial) :]
            mask = carried[-1] if breaks else outer
            if any(ragged):
                mask &= (ends[0] <= index[0] if ragged[0] else TRUE) & (index[0] < ends[1] if ragged[1] else TRUE)
            with self._under(mask):
                may_be_idle = all(ragged) or (any(ragged) and breaks)
                busy = ANY(mask) if ends and may_be_idle else TRUE
                following = flow.choose(busy, lambda: active_step(index, carried), lambda: carried)
            if breaks:
                _break_unless(ANY(following[-1]), following)
            return following

        if ends:
            first, stop = map(self._furthest, ends, ragged, (-1, 1))
            if any(ragged) and not breaks and self.may_give_up:
                self.assume(stop - first <= _MAX_TRIPS)
            return _repeat([first, stop], step, initial)
        if not self.may_give_up:
            return _repeat([], step, initial)
        *results, active = _repeat([ZERO, integer(_MAX_TRIPS)], step, initial)
        self.assume(~ANY(active))
        return results

    def _furthest(self, end: Value, is_ragged: bool, side: int) -> Value:
        if not is_ragged:
            return end
        return REDUCE(select(self.mask, end, -side * (2**63 - 1)), detail="smax" if side > 0 else "smin")


def _is_harmless(s: Statement) -> bool:
    """Whether it may run with no lane active, and is quick."""
    return s.op is flow.IF or (s.op.pure and not s.op.guarded and not s.op.cost)


def _repeat(ends: Sequence[Value], step: Callable[..., Sequence[Value]], initial: Sequence[Value]) -> Sequence[Value]:
    return flow.repeat(ends[0], ends[1], step, *initial) if ends else flow.repeat_forever(step, *initial)


def _break_unless(going: Value, results: Sequence[Value]) -> None:
    leave = Region((), [Statement(flow.BREAK, results)])
    current().append(flow.IF, (going,), (), None, (Region((), [Statement(flow.YIELD, ())]), leave))


def _to_float(x: Value, s: Statement) -> Value:
    """Few CPUs convert a vector of 64-bit integers, but a small one can be laid in the last bits of a float."""
    size = max(-s["x"].low, s["x"].high)
    if size < 2**31:
        return cast(cast(x, INT32), s.detail)
    if size >= 2**51:
        return cast(x, s.detail)
    return cast(REINTERPRET(x + 0x4338000000000000, detail=FLOAT64) - 1.5 * 2**52, s.detail)
