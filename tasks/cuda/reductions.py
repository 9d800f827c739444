"""Reduce over a parallel loop in several launches, so that the result has the same bits for any launch and on any run.

The iterations are dealt out to at most `LANES` lanes, each of which leaves its partial results in the scratch area.
Each further launch merges those `FAN_IN` to one, until few enough remain for the one thread that runs the serial code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from kernelyard.tasks.cuda.grid import dialect, grid, share
from kernelyard.tasks.cuda.int_sums import with_plain_checks
from kernelyard.tasks.cuda.tags import recognize_with_tags
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import QUOTIENT, cast, minimum
from kernelyard.tasks.dialects.array import ADVANCE, LOAD, STORE, Access
from kernelyard.tasks.dialects.llvm_syntax import ABSENT_OWNER
from kernelyard.tasks.ir.core import Statement, Value, constant, integer
from kernelyard.tasks.ir.effects import Effects
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.types import BUFFER, INT64, UINT64, ScalarType
from kernelyard.tasks.optimize.threads.reductions import Extreme, Reduction

FAN_IN, _MERGES = 64, 2
#: About as many threads as the largest GPUs hold at once.
LANES = FAN_IN ** (_MERGES + 1)

#: The state, as a buffer.
STATE = dialect.define(
    "state",
    "",
    Effects(opaque=True),
    infer=lambda detail: BUFFER,
    emit=lambda out, s: out.bind(s.results, iter(("%call", ABSENT_OWNER))),
)


def depends_on_order(reduction: Reduction) -> bool:
    """As `max(x, best)` does, which takes a NaN and then forgets it, with all that came before."""
    return isinstance(reduction, Extreme) and reduction.nan and reduction.after_nan


def reductions_of(loop: Statement, site: Site | None) -> Sequence[Reduction]:
    if flow.exits_early(loop.regions[0]):
        raise CompileError(
            "this `prange` loop can end early, by `break` or `return`, and a GPU runs all its iterations at once",
            "use `continue` to skip an iteration, or set a flag",
            site,
        )
    if (reductions := recognize_with_tags(with_plain_checks(loop))) is None:
        raise CompileError(
            "this `prange` loop carries a variable from one iteration to the next or out of the loop, and it is not "
            "a sum, a product, a minimum, a maximum or a flag that nothing else in the loop reads",
            "start a reduction from a value of its items' type, or store each iteration's value in an array",
            site,
        )
    if any(map(depends_on_order, reductions)):
        raise CompileError(
            "with a NaN, the minimum or maximum in this `prange` loop depends on the order of the iterations",
            "put the running value first, as in `best = max(best, x)`, or use `np.maximum`",
            site,
        )
    return reductions


def reduce(
    trips: Value,
    run: Callable[[Value, Value, Sequence[Value]], Sequence[Value]],
    reductions: Sequence[Reduction],
    initial: Sequence[Value],
    scratch: int,
) -> Sequence[Value]:
    """Emit the launches. `run` emits a lane's share of the loop. `scratch` is the first free word of the state."""
    kinds = [value.type for value in initial if isinstance(value.type, ScalarType)]

    def column(k: int) -> Value:
        return ADVANCE(STATE(), integer(scratch + k * LANES), detail=INT64)

    def partials(lane: Value) -> list[Value]:
        return [LOAD(column(k), cast(lane, INT64), detail=Access(kind)) for k, kind in enumerate(kinds)]

    def merge(lane: Value, *totals: Value) -> Sequence[Value]:
        return [each.merge(*values) for each, *values in zip(reductions, initial, totals, partials(lane), strict=True)]

    def launch(lanes: Value, compute: Callable[[Value], Sequence[Value]]) -> Value:
        def leave(lane: Value) -> Sequence[Value]:
            for k, (kind, value) in enumerate(zip(kinds, compute(lane), strict=True)):
                STORE(column(k), cast(lane, INT64), value, detail=Access(kind))
            return ()

        grid(lanes, lambda thread, threads: share(lanes, thread, threads, leave))
        return lanes

    def shrink(count: Value) -> Sequence[Value]:
        # Only its own lane reads the place that a lane writes.
        fewer = QUOTIENT(count + (FAN_IN - 1), constant(UINT64, FAN_IN))
        return [launch(fewer, lambda lane: share(count, lane + fewer, fewer, merge, *partials(lane)))]

    seeds = [each.seed(value) for each, value in zip(reductions, initial, strict=True)]
    lanes = minimum(trips, LANES)
    count = launch(lanes, lambda lane: run(lane, lanes, seeds))
    for _ in range(_MERGES):
        (count,) = flow.choose(count > FAN_IN, partial(shrink, count), partial(list, [count]))
    return share(count, constant(UINT64, 0), constant(UINT64, 1), merge, *initial)
