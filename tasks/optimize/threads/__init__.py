"""Share `prange` loops, independent nests and the loops of large array expressions among threads.

    s = for a, b, s0 { i, s:            size = plan work, a, b, footprints     if there is enough work, else 0
        x = load v, i                   if size > 0:
        store w, i, x       becomes         parts = parallel_for body, size, a, b, 0.0, v, w
        continue (add s, x) }               s = s0 plus each of the parts
                                        else:
                                            s = call body, a, b, s0, v, w

where `body` is a new procedure that holds the loop. A loop stays as it is if it can be left early or carries a value
that is no reduction. `plan` gives zero unless the iterations turn out to touch separate memory.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases, analyze_aliases
from kernelyard.tasks.dialects.arith import QUOTIENT, maximum, select
from kernelyard.tasks.dialects.array import SWEEP
from kernelyard.tasks.dialects.threads import PARALLEL_FOR, PARTIAL, PLAN
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ZERO, Constant, Procedure, Region, Statement, Value, integer
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.types import BUFFER, INT64
from kernelyard.tasks.optimize.threads.footprints import Conflict, conditions
from kernelyard.tasks.optimize.threads.plain_loops import called_in_loops, is_plain_nest, keeps_results
from kernelyard.tasks.optimize.threads.reductions import Reduction, recognize
from kernelyard.tasks.optimize.threads.work import WORTH_THREADS, estimate
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements


def split_loops(entry: Procedure) -> None:
    """Change the procedures in place, so they must be the caller's own copies."""
    with metrics.timed("pass_threads"):
        aliases = analyze_aliases(entry)
        inner = called_in_loops(entry)
        regions = {each: _Splitter(each, aliases, each not in inner).region(each.region) for each in aliases}
        for procedure, region in regions.items():  # Only now, because each loop's analysis reads its callees.
            procedure.region = region


def _is_array_loop_nest(s: Statement) -> bool:
    """Whether it is an independent loop, or one of those that do nothing but lead to one."""
    loops = [inner for inner in s.regions[0].body if inner.regions]
    straight = all(inner.op.removable or inner.op.terminator or inner.regions for inner in s.regions[0].body)
    return flow.hints_of(s).independent or (
        straight and len(loops) == 1 and loops[0].op is flow.FOR and _is_array_loop_nest(loops[0])
    )


class _Splitter:
    def __init__(self, procedure: Procedure, aliases: dict[Procedure, Aliases], takes_plain: bool) -> None:
        self.procedure, self.aliases, self.takes_plain = procedure, aliases, takes_plain

    def region(self, region: Region, *, sweeping: bool = False) -> Region:
        def replacement(s: Statement) -> Sequence[Statement] | None:
            if s.op is SWEEP:
                return [s.with_regions([self.region(s.regions[0], sweeping=True)])]
            if s.op is flow.FOR and flow.hints_of(s).parallel:
                return self.split(s, s)
            if flow.hints_of(s).cold and flow.hints_of(s).authored:
                return [s]
            if self.takes_plain and is_plain_nest(s):
                return self.split(s, s)
            if s.op is flow.FOR and (sweeping or (not s.results and _is_array_loop_nest(s))):
                # The outer loop runs once when the arrays are contiguous, and leaves everything to the innermost.
                body = replace_statements(
                    s.regions[0], lambda k: self.split(k, k) if flow.hints_of(k).independent else None
                )
                return self.split(s, s.with_regions([body]))
            return None

        return replace_statements(region, replacement)

    def split(self, loop: Statement, to_run: Statement) -> Sequence[Statement] | None:
        """`to_run` does what `loop` does, but may have loops inside it that are split already."""
        reductions = None if flow.exits_early(loop.regions[0]) else recognize(loop)
        if reductions is None:
            return None
        hints = flow.hints_of(loop)
        if hints.authored and not hints.parallel and not keeps_results(loop, reductions, self.aliases[self.procedure]):
            return None
        current().site = None  # An error inside the loop must not mention a call that its author never wrote.
        try:
            replaced = rebuilt(lambda: self._replace(loop, to_run, reductions))
        except Conflict:
            return None
        metrics.add("loops_split")
        return replaced

    def _replace(self, loop: Statement, to_run: Statement, reductions: Sequence[Reduction]) -> None:
        builder, work = current(), estimate(loop)
        start, stop, initial = loop["start"], loop["stop"], loop.rest
        if isinstance(work, Constant) and work.value < WORTH_THREADS:
            raise Conflict  # Nothing would ever be gained.

        def plan() -> Sequence[Value]:
            formulas, given = conditions(loop, self.procedure, self.aliases)
            return (_in_whole_blocks(PLAN(work, start, stop, *given, detail=formulas), loop),)

        (size,) = flow.choose(work >= WORTH_THREADS, plan, lambda: (ZERO,))
        body, shared = _outline(to_run, self.procedure.name)

        def in_chunks() -> Sequence[Value]:
            seeds = [reduction.seed(value) for reduction, value in zip(reductions, initial, strict=True)]
            (parts,) = builder.append(PARALLEL_FOR, (work, size, start, stop, *seeds, *shared), (BUFFER,), body)

            def merge(chunk: Value, *totals: Value) -> Sequence[Value]:
                builder.site = loop.site  # The total may overflow.
                return [
                    reduction.merge(first, total, PARTIAL(parts, chunk * len(totals) + k, detail=total.type))
                    for k, (reduction, first, total) in enumerate(zip(reductions, initial, totals, strict=True))
                ]

            chunks = QUOTIENT(stop - start - 1, maximum(size, 1)) + 1
            return flow.repeat(ZERO, chunks, merge, *initial, hints=flow.Hints(cold=True))

        flow.choose(size > 0, in_chunks, lambda: builder.append(flow.CALL, (*loop.args, *shared), body.results, body))
        builder.body[-1].results = loop.results


def _in_whole_blocks(size: Value, loop: Statement) -> Value:
    """A piece of a nest is made long enough for its iterations to run side by side, where enough pieces remain."""
    hints = flow.hints_of(loop)
    if not hints.authored or not any(s.op.call or flow.repeats(s) for s in loop.regions[0].walk()):
        return size
    trip_count = loop["stop"] - loop["start"]
    grain = select(
        trip_count >= 2048, integer(32), select(trip_count >= (512 if hints.parallel else 32), integer(16), 1)
    )
    return (size + grain - 1) & -grain


def _outline(loop: Statement, name: str) -> tuple[Procedure, list[Value]]:
    """A procedure that runs the loop. It takes the loop's operands, and then the values that the body uses."""
    shared = loop.regions[0].captured()
    ends, carried = [Value(INT64), Value(INT64)], [Value(value.type) for value in loop.results]
    ends[0].low, ends[1].high = loop["start"].low, loop["stop"].high
    cloner = Cloner()
    for value in shared:
        cloner.values[value] = copy = Value(value.type)
        copy.low, copy.high = value.low, value.high

    builder, region = current(), Region([*ends, *carried, *cloner.values.values()])
    with builder.resume(region.body):
        results = cloner.copy(loop, [*ends, *carried])
        region.body[-1].site = loop.site
        builder.append(flow.RETURN, results)
    return Procedure(f"{name}.loop", region, results=tuple(value.type for value in carried)), shared
