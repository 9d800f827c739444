"""Run four short folds side by side.

    for i {                                         for g {     with i0..i3 = 4g..4g+3, but at most the last i
        t = for k, 0 { add t, a[i, k] }                 t0..t3 = for k, 0..0 { add t0, a[i0, k] ... add t3, a[i3, k] }
        store out[i], t }               becomes         store out[i0], t0 ... store out[i3], t3 }

Along an axis of a few items, one fold spends its time on the loop and on waiting for its own last step. Each result
still takes its items in order. The last group may repeat an iteration, so the outer loop must store only what it does
not read. A long body is left alone, since it would gain little and take four times as long to compile.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import minimum
from kernelyard.tasks.dialects.array import ADVANCE, LOAD, STORE, SWEEP
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import ZERO, Region, Statement, Value
from kernelyard.tasks.model.types import INT64
from kernelyard.tasks.optimize.strides import Strides, is_straight
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements

_COPIES = 4
#: The most statements in a fold's body, apart from those for addresses.
_MAX_WORK = 12


def jam_short_folds(region: Region) -> Region:
    def sweep(s: Statement) -> Sequence[Statement] | None:
        return [s.with_regions([replace_statements(s.regions[0], _jammed)])] if s.op is SWEEP else None

    return replace_statements(region, sweep)


def _jammed(outer: Statement) -> Sequence[Statement] | None:
    if outer.op is not flow.FOR or outer.results or not flow.hints_of(outer).independent:
        return None
    others = [s for s in outer.regions[0].body[:-1] if not s.op.pure and s.op is not STORE]
    if len(others) != 1 or (inner := others[0]).op is not flow.FOR or not flow.hints_of(inner).cold:
        return None
    body, defined = inner.regions[0].body, outer.regions[0].definitions()
    if not is_straight(inner) or inner["start"] is not ZERO or inner["stop"] in defined:
        return None
    if any(s.op is STORE or s.op.cost for s in body):
        return None
    if sum(s.op is LOAD or s.result.type is not INT64 for s in body[:-1]) > _MAX_WORK or len(body) > 5 * _MAX_WORK:
        return None
    current().site = outer.site
    return rebuilt(lambda: _jam(outer, inner))


def _run(cloner: Cloner, statements: Sequence[Statement], results: Sequence[Value] = ()) -> Sequence[Value]:
    return cloner.inline(Region((), [*statements, Statement(flow.YIELD, results)]))


def _jam(outer: Statement, inner: Statement) -> None:
    (counter,), body, strides = outer.regions[0].params, outer.regions[0].body, Strides(inner)
    start, stop, place, width = outer["start"], outer["stop"], body.index(inner), len(inner.results)
    # Each address is split into a row's start and a step, so that the copies share the steps.
    moving = [s for s in strides.changing if s.op is LOAD and strides.is_affine(s["offset"])]
    rows: dict[Statement, tuple[Value, Value]] = {}

    def find_rows() -> None:
        for s in moving:
            rows[s] = (
                ADVANCE(s["buffer"], strides.first(s["offset"]), detail=s.detail.dtype),
                strides.stride(s["offset"]),
            )

    before = [*body[:place], *strides.unchanging, *rebuilt(find_rows)]

    def load(cloner: Cloner, s: Statement, args: Sequence[Value]) -> Sequence[Value]:
        if s in rows:
            row, step = (cloner.values.get(value, value) for value in rows[s])
            args = row, cloner.values[strides.index] * step
        known, key = current().known, (LOAD, s.detail, *args)
        if key not in known:
            known[key] = LOAD(*args, detail=s.detail)
        return (known[key],)

    def group(number: Value) -> None:
        copies = [Cloner({LOAD: load}) for _ in range(_COPIES)]
        for k, cloner in enumerate(copies):
            index = start + number * _COPIES + k
            cloner.values[counter] = minimum(index, stop - 1) if k else index
        initial = [_run(cloner, before, inner.rest) for cloner in copies]

        def step(index: Value, *totals: Value) -> Sequence[Value]:
            for k, cloner in enumerate(copies):
                cloner.values.update(zip(inner.regions[0].params, (index, *totals[k * width :]), strict=False))
            return [*chain.from_iterable(_run(cloner, strides.changing, strides.following) for cloner in copies)]

        totals = flow.repeat(ZERO, inner["stop"], step, *chain.from_iterable(initial), hints=flow.Hints(cold=True))
        for k, cloner in enumerate(copies):
            cloner.values.update(zip(inner.results, totals[k * width :], strict=False))
            _run(cloner, body[place + 1 : -1])

    flow.repeat(ZERO, (stop - start + (_COPIES - 1)) >> _COPIES.bit_length() - 1, group)
