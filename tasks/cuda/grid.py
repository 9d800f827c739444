"""Share the iterations of a kernel's outermost `prange` among the threads of a launch.

    n = ...                             n = ...                     in every thread
    for 0, n { i: body }    becomes     grid 0, n { i: body }       i = thread, thread + threads, ...

Threads never wait for one another. So a call may pass through one such loop at most, and that loop may neither hand a
value on nor stop early. Loops inside it stay as they are.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.ir.effects import PURE, Trait
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.types import INT64

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("cuda")


def _thread_and_count(out: Emitter) -> tuple[str, str]:
    """Numbered through all three axes of the blocks and of the grid, so that a launch of any shape is right."""

    def register(name: str) -> str:
        return out.temporary(f"zext i32 {out.call(f'llvm.nvvm.read.ptx.sreg.{name}', 'i32')} to i64")

    thread, count = "0", "1"
    for level in ("tid", "ctaid"):
        for axis in "xyz":
            before = out.temporary(f"mul i64 {register(f'{level}.{axis}')}, {count}")
            thread = out.temporary(f"add i64 {thread}, {before}")
            count = out.temporary(f"mul i64 {count}, {register(f'n{level}.{axis}')}")
    return thread, count


class _Grid:
    """This thread's share of a `for` that carries nothing."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        # It counts iterations, unsigned: a step as large as the grid could take the counter itself past int64.
        start, stop = out[s["start"]], out[s["stop"]]
        first, iteration, following = Value(INT64), Value(INT64), Value(INT64)
        thread, threads = _thread_and_count(out)
        out.alias(first, thread)
        some, span = out.temporary(f"icmp slt i64 {start}, {stop}"), out.temporary(f"sub i64 {stop}, {start}")
        trip_count = out.temporary(f"select i1 {some}, i64 {span}, i64 0")

        head, latch, end = out.join(), out.join(), out.join()
        out.fork(out.temporary(f"icmp ult i64 {thread}, {trip_count}"), (head, [first]), (end, ()))
        out.arrive(head, [iteration])
        out.define(s.regions[0].params[0], f"add i64 {start}, {out[iteration]}")
        out.region(s.regions[0], continues=latch)
        out.arrive(latch, ())
        out.define(following, f"add i64 {out[iteration]}, {threads}")
        more = out.temporary(f"icmp ult i64 {out[following]}, {trip_count}")
        # Most threads run one iteration or a few, so unrolling would only add code.
        metadata = out.back_edge(flow.Hints(cold=True))
        out.fork(more, (head, [following]), (end, ()), metadata)
        out.arrive(end, ())


GRID = dialect.define("grid", "start stop", PURE, _Grid, traits=Trait.LOOP)


def map_to_grid(entry: Procedure) -> Procedure:
    """The kernel as each thread runs it. It must not be recursive."""
    mapped = _GridMapper().procedure(entry, None)
    if mapped is entry:
        loops = (s.site for s in entry.region.walk() if flow.repeats(s))
        raise CompileError(
            "a GPU kernel needs a `prange` loop to share among its threads, and this one has none",
            "make its outer loop a `prange`, or give the kernel only CPU `targets`",
            next(loops, None),
        )
    return mapped


class _GridMapper:
    def __init__(self) -> None:
        #: A procedure with a `prange` is copied, since it may also be called inside another.
        self._copies: dict[Procedure, Procedure] = {}

    def procedure(self, procedure: Procedure, call: Site | None) -> Procedure:
        if procedure not in self._copies:
            region, _ = self._region(procedure.region, call, False)
            self._copies[procedure] = procedure if region is procedure.region else replace(procedure, region=region)
        return self._copies[procedure]

    def _region(self, region: Region, call: Site | None, passed: bool) -> tuple[Region, bool]:
        """`passed` says whether a path to here, and in the result a path on from here, has been through the grid."""
        body = []
        for s in region.body:
            site, made = s.site_under(call), s
            if s.op is flow.FOR and flow.hints_of(s).parallel:
                _require_independent(s, site)
                made = Statement(GRID, s.args, None, s.regions, s.site)
            elif s.op is flow.CALL and (callee := self.procedure(s.detail, site)) is not s.detail:
                made = Statement(s.op, s.args, callee, (), s.site, s.results)

            if made is not s:
                if passed:
                    raise CompileError(
                        "this is the kernel's second `prange` loop, and a GPU's threads cannot wait for the first",
                        "make each loop a kernel of its own, and launch them in turn",
                        site,
                    )
                passed = True
            elif s.regions:
                made, passed = self._compound(s, call, passed)
            body.append(made)
        changed = any(new is not old for new, old in zip(body, region.body, strict=True))
        leaves = region.body[-1].op not in flow.JUMPS
        return Region(region.params, body) if changed else region, passed and not leaves

    def _compound(self, s: Statement, call: Site | None, passed: bool) -> tuple[Statement, bool]:
        regions, onward = zip(*(self._region(region, call, passed) for region in s.regions), strict=True)
        if all(new is old for new, old in zip(regions, s.regions, strict=True)):
            return s, passed
        if flow.repeats(s):
            raise CompileError(
                "this loop repeats a `prange` loop, and a GPU's threads cannot wait for each other between rounds",
                "launch the kernel once a round, or make the outer loop the `prange`",
                s.site_under(call),
            )
        return s.with_regions(regions), any(onward) or not s.op.branch


def _require_independent(loop: Statement, site: Site | None) -> None:
    if flow.exits_early(loop.regions[0]):
        raise CompileError(
            "this `prange` loop can end early, by `break` or `return`, and a GPU runs all its iterations at once",
            "use `continue` to skip an iteration",
            site,
        )
    if loop.results:
        raise CompileError(
            "this `prange` loop carries a variable from one iteration to the next or out of the loop, "
            "and reductions are not supported on a GPU",
            "store one value for each iteration in an array, and reduce that after the launch",
            site,
        )
