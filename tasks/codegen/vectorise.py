"""Vectorise the straight-line loops that the compiler generated, leaving a scalar loop for the remainder.

    t = for a, b, t0 { i, t:                    c = what does not change
        c = ...                                 n, t1 = vectors (b - a if k == 1 else 0), t0
        x = load v, i * k         becomes       t = for a + n, b, t1 { i, t:
        continue (add t, (mul x, c)) }              the rest of the body }

What is left of the loop takes the last few elements, or all of them if a stride is not the expected one. LLVM would
find the same vectors, but it takes longer over that than over everything else.
An `if` around all the stores becomes their mask.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.codegen.lanes import VECTORS, Plan, Run
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import DIVIDE, QUOTIENT, REMAINDER, WITHIN, equals, select
from kernelyard.tasks.dialects.array import LOAD, STORE
from kernelyard.tasks.dialects.libm import COMPLEX_PART, ELEMENTARY, INTRINSIC
from kernelyard.tasks.ir.builder import Builder, building, current
from kernelyard.tasks.ir.core import FALSE, TRUE, ZERO, Constant, Region, Statement, Value, integer
from kernelyard.tasks.lowerings.numpy.arrays import all_of, sweep
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, UINT64, ScalarType
from kernelyard.tasks.optimize.strides import Strides, ignores_repeats, is_straight
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements

#: The most statements that a loop may spend on lanes that it takes one by one.
_MAX_SCALARISED = 64
#: With more operands that may be broadcast than this, their addresses would not fit in registers.
_MAX_BROADCAST = 3
_MAX_BITS = 1024
_MAX_UNROLLED_TRIPS, _MAX_UNROLLED = 4, 160


def vectorise(region: Region, vector_bits: int) -> Region:
    def replacement(s: Statement) -> Sequence[Statement] | None:
        if s.op is not flow.FOR or (hints := flow.hints_of(s)).authored or hints.cold:
            return None
        if not is_straight(s):
            found = _without_mask(s)
            return None if found is None else rebuilt(lambda: _replace(s, *found, vector_bits))
        start, stop = s["start"], s["stop"]
        known = isinstance(start, Constant) and isinstance(stop, Constant)
        if known and stop.high - start.low <= min(_MAX_UNROLLED_TRIPS, _MAX_UNROLLED // len(s.regions[0].body)):
            return rebuilt(lambda: _unroll(s))
        return rebuilt(lambda: _replace(s, s, TRUE, vector_bits))

    with building(Builder()):
        return replace_statements(region, replacement)


def _unroll(loop: Statement) -> None:
    """With every offset a constant, an array in the frame can become registers."""
    start, stop, initial, (*body, last) = loop["start"], loop["stop"], loop.rest, loop.regions[0].body
    iteration = Region(loop.regions[0].params, [*body, Statement(flow.YIELD, last.args)])

    def iterations() -> Sequence[Value]:
        carried: Sequence[Value] = initial
        for k in range(start.low, stop.high):
            carried = Cloner().inline(iteration, [integer(k), *carried])
        return carried

    sweep((), iterations)
    current().body[-1].results = loop.results


def _without_mask(loop: Statement) -> tuple[Statement, Value] | None:
    """For a loop that is straight but for a last `if` around all its stores: the loop without that, and the mask."""
    region = loop.regions[0]
    if not flow.hints_of(loop).independent or [s.op for s in region.body[-2:]] != [flow.IF, flow.CONTINUE]:
        return None
    *before, branch, last = region.body
    stores, others = ([s for s in side.body if s.op is not flow.YIELD] for side in branch.regions)
    if branch.results or others or any(s.op is not STORE for s in stores) or any(s.op is STORE for s in before):
        return None
    straight = loop.with_regions([Region(region.params, [*before, *stores, last])])
    return (straight, branch["condition"]) if is_straight(straight) else None


def _replace(loop: Statement, straight: Statement, mask: Value, vector_bits: int) -> None:
    builder, strides, hints, region = current(), Strides(straight), flow.hints_of(loop), loop.regions[0]
    start, stop, initial = loop["start"], loop["stop"], loop.rest
    types = [result.type for result in loop.results]
    rest = Region(region.params, [s for s in region.body if s not in strides.unchanging])

    def entered() -> Sequence[Value]:
        builder.body += strides.unchanging
        done, totals, count = ZERO, list(initial), stop - start
        if made := _plan(strides, mask, hints, vector_bits, count):
            metrics.add("loops_vectorised")
            plan, expected = made
            done, *totals = builder.append(VECTORS, (select(expected, count, 0), *initial), [INT64, *types], plan)
        return builder.append(flow.FOR, (start + done, stop, *totals), types, hints, (rest,))

    if (entering := start < stop) is FALSE:
        builder.body.append(loop)
    else:
        flow.choose(entering, entered, lambda: initial)
        builder.body[-1].results = loop.results


def _plan(
    strides: Strides, mask: Value, hints: flow.Hints, vector_bits: int, count: Value
) -> tuple[Plan, Value] | None:
    """How to run the loop in vectors, and the condition on its strides. None if that is unsound or would not pay."""
    folds = strides.folds()
    if folds is None or not strides.independent or not all(strides.is_affine(s["offset"]) for s in strides.stores):
        return None
    body = _needed(strides, mask)
    if any(s.op is COMPLEX_PART or any(value.type is BUFFER for value in s.results) for s in body):
        return None
    steps = {s: strides.stride(s["offset"]) for s in body if _is_access(s) and strides.is_affine(s["offset"])}
    scalarised = {s for s in body if (_expected(steps[s]) is None if s in steps else not _is_lanewise(s))}
    if mask is not TRUE and not scalarised.isdisjoint(strides.stores):
        return None
    work = sum(_cost(s) for s in body if s not in scalarised)
    widths = _widths(body, vector_bits, work, folding=bool(folds), all_vector=not scalarised)
    repeatable = not strides.stores and all(map(ignores_repeats, folds))
    if repeatable and all(fold.result.type in (INT64, UINT64) for fold in folds):
        widths = [min(widths[0], 2 * vector_bits // 64)]  # As for checking indices, which are often few.
    widths = [n for n in widths if n <= count.high]
    if not widths or work < 4 * len(scalarised) or widths[0] * len(scalarised) > _MAX_SCALARISED:
        return None

    stored = {steps[s] for s in strides.stores}
    broadcast = {step for step in steps.values() if (step.low, step.high) == (0, 1)} - stored if hints.rows else set()
    # The many slices of a stencil have one stride, and are never a broadcast column.
    broadcast = {step for step in broadcast if len({s["offset"] for s in steps if steps[s] is step}) <= _MAX_BROADCAST}
    if len(broadcast) > _MAX_BROADCAST or any(steps[s] in broadcast and s.detail.dtype.kind == "c" for s in steps):
        broadcast = set()
    runs, conditions = {}, []
    for s, step in steps.items():
        direction = None if step in broadcast else _expected(step)
        runs[s["offset"]] = Run(strides.first(s["offset"]), step, direction, step in broadcast)
        conditions += [] if direction is None else [equals(step, direction)]
    first = strides.first(strides.index)
    plan = Plan(
        widths, strides.index, first, strides.carried, folds, body, runs, frozenset(scalarised), repeatable, mask
    )
    return plan, all_of(list(dict.fromkeys(conditions)))


def _is_access(s: Statement) -> bool:
    return s.op is LOAD or s.op is STORE


def _needed(strides: Strides, mask: Value) -> list[Statement]:
    """The loop's statements, less those that only compute affine addresses."""
    wanted, body = {*strides.following, mask}, []
    for s in strides.changing[::-1]:
        if s.op is STORE or s.result in wanted:
            body.append(s)
            if _is_access(s) and strides.is_affine(s["offset"]):
                wanted.update([s["buffer"], s["value"]] if s.op is STORE else [s["buffer"]])
            else:
                wanted.update([s["x"]] if s.op is WITHIN else s.args)
    return body[::-1]


def _is_lanewise(s: Statement) -> bool:
    """No CPU divides vectors of integers. LLVM multiplies instead for a constant, and floats serve for the rest."""
    if s.op is QUOTIENT or s.op is REMAINDER:
        if isinstance(s["y"], Constant):
            return _bits(s.result) <= 32
        return s.op is QUOTIENT and s.result.type is not UINT64
    return s.op.lanewise


def _expected(step: Value) -> int | None:
    """The stride of a run of neighbours that this one is likely to be. One that is a length is a column's."""
    if step.low >= 0:
        return 1 if step.high == 1 else None
    if step.high <= 0:
        return -1 if step.low == -1 else None
    return 1


def _cost(s: Statement) -> int:
    if s.op is ELEMENTARY or (s.op is QUOTIENT and not isinstance(s["y"], Constant)):
        return 24
    return 6 if s.op is DIVIDE or (s.op is INTRINSIC and s.detail == "sqrt") else 0 if s.op is WITHIN else 1


def _bits(value: Value) -> int:
    assert isinstance(value.type, ScalarType)
    return value.type.bits


def _widths(body: Sequence[Statement], vector_bits: int, work: int, *, folding: bool, all_vector: bool) -> list[int]:
    """The lanes of each vector loop, widest first. A vector may be several registers, which are then independent."""
    sizes = [_bits(s["value"] if s.op is STORE else s.result) for s in body]
    stored = [_bits(s["value"]) for s in body if s.op is STORE]
    widest = max([8, *sizes])
    registers = 1
    if all_vector and (
        folding or min(stored, default=widest) < widest
    ):  # To hide a latency, or to fill a narrow store.
        registers = min(
            4 if work <= 6 else 2 if work <= 16 or (folding and work <= 40) else 1, _MAX_BITS // vector_bits
        )
    lanes = registers * vector_bits // widest
    if any(value.type is BOOLEAN for s in body for value in s.results):
        lanes = min(lanes, vector_bits // 8)  # LLVM takes more than a register of booleans apart.
    return [lanes, lanes // 4] if lanes >= 16 and all_vector else [lanes]
