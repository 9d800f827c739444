"""Put a kernel's outermost `prange` loops on grids, and decide whether one launch can run it.

In one launch every thread runs the whole kernel. That is right if a call passes through one parallel loop at most,
nothing comes out of that loop or the kernel, and the code around the loop neither writes to an array nor reads one that
the loop writes. Any other kernel runs in steps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelyard.tasks.cuda.accesses import Accesses, Touch, touches
from kernelyard.tasks.cuda.grid import GRID, grid
from kernelyard.tasks.cuda.kernel import Kernel, is_parallel
from kernelyard.tasks.cuda.nests import WARP, Nest, find_levels
from kernelyard.tasks.cuda.races import Races
from kernelyard.tasks.cuda.reductions import LANES, reduce, reductions_of
from kernelyard.tasks.dialects import arith, flow
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.types import LIMITS
from kernelyard.tasks.rewrite.clone import rebuilt

_FORMULAS = {
    arith.ADD: "({} + {})",
    arith.SUB: "({} - {})",
    arith.MUL: "({} * {})",
    arith.MIN: "min({}, {})",
    arith.MAX: "max({}, {})",
    arith.CONVERT: "{}",
}


@dataclass(frozen=True)
class Plan:
    #: Whether one launch can run the kernel, if it has no result.
    is_single: bool
    #: The most grids that a call passes through, if it enters each loop once.
    rounds: int
    scratch_words: int
    #: As in a `Launch`.
    trips: str | None
    #: The positions of the parameters that are touched only at the counters of parallel loops.
    elementwise: frozenset[int]
    #: What may make the grids wrong, depending on the data.
    doubts: Sequence[CompileError]


def map_to_grids(kernel: Kernel, scratch: int) -> Plan:
    """It changes the kernel in place. `scratch` is the first free word of the state."""
    serial = list(_serial(kernel, kernel.entry.region, None))
    places = [(region, s, call) for region, s, call in serial if is_parallel(s)]
    if not places:
        raise CompileError(
            "a GPU kernel needs a `prange` loop to share among its threads, and this one has none",
            "make its outer loop a `prange`, or give the kernel only CPU `targets`",
            next((s.site for s in kernel.entry.region.walk() if flow.repeats(s)), None),
        )
    loops = [Accesses(kernel, s, call) for _, s, call in places]
    outside = [touch for _, s, _ in serial for touch in touches(kernel, s, None)]
    elementwise = _elementwise(loops, outside)
    written = frozenset().union(*(loop.written for loop in loops))
    is_single = not any(touch.arrays if touch.writes else touch.arrays & written for touch in outside)
    variables = max(len(loop.loop.results) for loop in loops)

    doubts, formulas = list[CompileError](), list[str | None]()
    for (region, s, call), loop in zip(places, loops, strict=True):
        position, current().site = region.body.index(s), s.site
        region.body[position : position + 1] = _mapped(loop, s.site_under(call), scratch, doubts, formulas)

    def has_grid(s: Statement) -> bool:
        return any(k.op is GRID for region in s.regions for k, _ in kernel.walk(region))

    rounds = max(_rounds(kernel, kernel.entry.region))
    is_single &= rounds <= 1 and not variables and not any(flow.repeats(s) and has_grid(s) for _, s, _ in serial)
    known = list(dict.fromkeys(filter(None, formulas)))
    trips = None if None in formulas else known[0] if len(known) == 1 else f"max({', '.join(known)})"
    return Plan(is_single, max(rounds, 1), variables * LANES, trips, elementwise, doubts)


def _serial(kernel: Kernel, region: Region, call: Site | None) -> Iterator[tuple[Region, Statement, Site | None]]:
    """The statements that are inside no parallel loop."""
    for s in region.body:
        yield region, s, call
        for inner in () if is_parallel(s) else kernel.regions(s):
            yield from _serial(kernel, inner, s.site_under(call) if s.op.call else call)


def _mapped(
    loop: Accesses, site: Site | None, scratch: int, doubts: list[CompileError], formulas: list[str | None]
) -> list[Statement]:
    s, races = loop.loop, Races(loop)
    reductions = reductions_of(s, site)
    doubts += races.doubts()
    levels = find_levels(loop, races.may_split)
    for update in races.contended([each for level in levels for each in level]):
        update.make_atomic()

    def build() -> None:
        nest = Nest.of(levels)
        formula = _trips(loop.kernel, nest)
        formulas.append(f"min({formula}, {LANES})" if formula and reductions else formula)
        if reductions:
            reduce(nest.trips, nest.run, reductions, s.rest, scratch)
            last = current().body[-1]
            last.results = s.results
            for result in s.results:
                result.source = last
        else:
            grid(nest.trips, lambda thread, threads: nest.run(thread, threads, ()))

    return rebuilt(build)


def _rounds(kernel: Kernel, region: Region) -> tuple[int, int]:
    """The most grids on a path that goes on after the region, and on one that leaves the procedure. -1 is no path."""
    onward, leaving = 0, -1
    for s in region.body:
        if s.op is GRID:
            onward += 1
        elif regions := kernel.regions(s):
            stays, leaves = map(max, zip(*(_rounds(kernel, inner) for inner in regions), strict=True))
            if leaves >= 0:
                leaving = max(leaving, onward + leaves)
            onward += max(stays, leaves if s.op.call else 0, 0)
    return (onward, leaving) if region.body[-1].op in flow.JUMPS else (-1, max(onward, leaving))


def _elementwise(loops: Sequence[Accesses], outside: Sequence[Touch]) -> frozenset[int]:
    inside = [(touch, loop.is_at_counter(touch)) for loop in loops for touch in loop.touches]
    others = (*outside, *(touch for touch, at_counter in inside if not at_counter))
    return frozenset(array for touch, _ in inside for array in touch.arrays).difference(*(x.arrays for x in others))


def _trips(kernel: Kernel, nest: Nest) -> str | None:
    positions = {param: k for k, param in enumerate(kernel.entry.region.params)}

    def formula(value: Value) -> str | None:
        value = kernel.plain(value)
        if value.type not in LIMITS:
            return None
        if isinstance(value, Constant) or value in positions:
            return str(value.value) if isinstance(value, Constant) else f"p[{positions[value]}]"
        if value.source is None or value.source.op not in _FORMULAS:
            return None
        operands = list(map(formula, value.source.args))
        return None if None in operands else _FORMULAS[value.source.op].format(*operands)

    factors = []
    for span in nest.spans:
        start, stop = map(formula, span) if span else ("0", str(WARP))
        if start is None or stop is None:
            return None
        factors.append(f"max({stop if start == '0' else f'{stop} - {start}'}, 1)")
    return " * ".join(factors)
