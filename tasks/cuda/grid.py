"""The operations by which the threads of a launch share a loop.

    for 0, n { i: body }    becomes     grid { thread, threads:
                                            share 0, n, thread, threads { i: body } }

Thread `t` of `T` takes iterations `t`, `t + T` and so on, so a launch of any shape is right. Threads never wait for one
another.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import cast, select
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ZERO, Region, Statement, Value
from kernelyard.tasks.ir.effects import PURE, Trait
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import INT64, UINT64

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("cuda")


class _Grid:
    """Runs its region in every thread, given the thread's number and their count. Its operand is how many have work."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        def register(name: str) -> str:
            return out.temporary(f"zext i32 {out.call(f'llvm.nvvm.read.ptx.sreg.{name}', 'i32')} to i64")

        thread, count = "0", "1"
        for level in ("tid", "ctaid"):
            for axis in "xyz":
                before = out.temporary(f"mul i64 {register(f'{level}.{axis}')}, {count}")
                thread = out.temporary(f"add i64 {thread}, {before}")
                count = out.temporary(f"mul i64 {count}, {register(f'n{level}.{axis}')}")
        out.bind(s.regions[0].params, iter((thread, count)))
        out.run_once(s)


GRID = dialect.define("grid", "trips", PURE, _Grid, traits=Trait.BRANCH)


class _Share:
    """A `for` that skips `first` iterations, and then runs one in every `stride`. Both are unsigned."""

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        # It counts iterations, unsigned: a step as large as the grid could take the counter itself past int64.
        start, stop, first, body = out[s["start"]], out[s["stop"]], s["first"], s.regions[0]
        iteration, following, carried = Value(UINT64), Value(UINT64), [Value(value.type) for value in s.results]
        some, span = out.temporary(f"icmp slt i64 {start}, {stop}"), out.temporary(f"sub i64 {stop}, {start}")
        trips = out.temporary(f"select i1 {some}, i64 {span}, i64 0")

        head, latch, end = out.join(), out.join(), out.join()
        out.fork(out.temporary(f"icmp ult {out.typed(first)}, {trips}"), (head, [first, *s.rest]), (end, s.rest))
        out.arrive(head, [iteration, *s.carried])
        out.define(body.params[0], f"add i64 {start}, {out[iteration]}")
        out.region(body, continues=latch)
        out.arrive(latch, carried)
        out.define(following, f"add i64 {out[iteration]}, {out[s['stride']]}")
        more = out.temporary(f"icmp ult i64 {out[following]}, {trips}")
        # Most threads run one iteration or a few, so unrolling would only add code.
        metadata = out.back_edge(flow.Hints(cold=True))
        out.fork(more, (head, [following, *carried]), (end, carried), metadata)
        out.arrive(end, s.results)


SHARE = dialect.define("share", "start stop first stride *initial", PURE, _Share, traits=Trait.LOOP)


def trip_count(start: Value, stop: Value) -> Value:
    return select(start < stop, cast(stop, UINT64) - cast(start, UINT64), 0)


def grid(trips: Value, body: Callable[[Value, Value], object]) -> None:
    """Emit a `grid`. `body` takes the thread's number and their count."""
    builder, region = current(), Region([Value(UINT64), Value(UINT64)])
    with builder.inside(region):
        body(*region.params)
        builder.append(flow.YIELD, ())
    builder.append(GRID, [trips], (), None, [region])


def share(
    count: Value, first: Value, stride: Value, step: Callable[..., Sequence[Value]], *carried: Value
) -> Sequence[Value]:
    """Emit a `share` from zero. `step` takes the unsigned counter and the carried values, and gives their next."""
    builder, types = current(), [value.type for value in carried]
    region = Region([Value(UINT64), *map(Value, types)])
    with builder.inside(region):
        builder.append(flow.CONTINUE, step(*region.params))
    return builder.append(SHARE, (ZERO, cast(count, INT64), first, stride, *carried), types, None, [region])
