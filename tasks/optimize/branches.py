"""Say which way a loop's branches go, or remove those that only a check keeps from being a `select`.

    n = if c {                                  m = add k, 1
        check no overflow in k + 1              if rarely (overflow in k + 1) { check not c }
        yield (add k, 1) }          becomes     n = select c, m, k
      else { yield k }

A branch on the data is often mispredicted. LLVM removes a short one itself, but not if it may raise.

An index that is checked is seldom negative, so one unsigned test comes first, and only what fails that is wrapped.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import (
    ADD,
    EQUAL,
    FREEZE,
    MUL,
    OVERFLOWS,
    SELECT,
    SUB,
    XOR,
    is_float,
    within,
)
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import TRUE, Region, Statement, Value
from kernelyard.tasks.model.types import BUFFER, INT64
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements

_MAX_WORK = 4


def shape_branches(region: Region) -> Region:
    def loop(s: Statement) -> Sequence[Statement] | None:
        if not (s.op.loop and flow.hints_of(s).authored):
            return None
        return [s] if s.detail.cold else [s.with_regions([replace_statements(_test_first(s.regions[0]), _branch)])]

    return replace_statements(region, loop)


def _test_first(region: Region) -> Region:
    body: list[Statement] = []
    for s in region.body:
        if s.op is flow.CHECK and len(body) > 1 and _checks_wrapped(body[-2], body[-1], s):
            body[-2:] = rebuilt(partial(_wrap_rarely, body[-2], body[-1], s))
        else:
            body.append(s if flow.hints_of(s).cold or not s.regions else s.with_regions([*map(_test_first, s.regions)]))
    return Region(region.params, body)


def _checks_wrapped(wrap: Statement, inside: Statement, check: Statement) -> bool:
    if wrap.op is not WRAP or inside.op is not INSIDE or check["condition"] is not inside.result:
        return False
    return list(inside.args) == [wrap.result, wrap["length"]] and wrap.result not in check.rest


def _wrap_rarely(wrap: Statement, inside: Statement, check: Statement) -> None:
    index, length = wrap.args

    def wrapped() -> Sequence[Value]:
        current().site = check.site
        flow.CHECK(INSIDE(position := WRAP(index, length), length), *check.rest, detail=check.detail)
        return (position,)

    (chosen,) = flow.choose(INSIDE(index, length), lambda: (within(index, 0, length - 1),), wrapped, flow.USUALLY)
    current().body += [Statement(FREEZE, (chosen,), results=wrap.results), inside]


def _branch(s: Statement) -> Sequence[Statement] | None:
    if s.op.loop and flow.hints_of(s).cold:
        return [s]
    if s.op is not flow.IF or s.detail is not None:
        return None
    if _can_run_both(s):
        return rebuilt(lambda: _run_both(s))
    if (likelihood := _passes_over_nan(s)) is not None:
        regions = [replace_statements(region, _branch) for region in s.regions]
        return [Statement(s.op, s.args, likelihood, regions, s.site, s.results)]
    return None


def _can_run_both(s: Statement) -> bool:
    if not s.results or any(result.type is BUFFER for result in s.results):
        return False
    if any(region.body[-1].op is not flow.YIELD for region in s.regions):
        return False
    body = [inner for region in s.regions for inner in region.body[:-1]]
    return (
        all(inner.op.trivial or (inner.op is flow.CHECK and not inner.rest) for inner in body)
        and any(inner.op is flow.CHECK for inner in body)
        and sum(inner.op not in (flow.CHECK, OVERFLOWS, XOR) for inner in body) <= _MAX_WORK
    )


def _run_both(s: Statement) -> None:
    def wrapping(cloner: Cloner, inner: Statement, args: Sequence[Value]) -> Sequence[Value]:
        return (inner.op(*args),) if inner.result.type is INT64 else cloner.copy(inner, args)

    def side(region: Region, taken: Value) -> Sequence[Value]:
        def check(cloner: Cloner, inner: Statement, args: Sequence[Value]) -> Sequence[Value]:
            flow.rarely(~args[0], lambda: flow.CHECK(~taken, detail=inner.detail))
            return ()

        return Cloner({flow.CHECK: check, ADD: wrapping, SUB: wrapping, MUL: wrapping}).inline(region)

    condition = s["condition"]
    sides = side(s.regions[0], condition), side(s.regions[1], ~condition)
    for result, x, y in zip(s.results, *sides, strict=True):
        current().body.append(Statement(SELECT, (condition, x, y), None, (), s.site, (result,)))


def _passes_over_nan(s: Statement) -> str | None:
    """A NaN is the exception, and a predicted branch keeps its test out of a chain of dependent arithmetic."""
    negated = s["condition"].operands_if(XOR)
    tested = (negated[0] if negated and negated[1] is TRUE else s["condition"]).operands_if(EQUAL)
    if tested is None or tested[0] is not tested[1] or not is_float(tested[0].type):
        return None
    work = sum(inner.op in (ADD, SUB, MUL) and is_float(inner.result.type) for inner in s.regions[bool(negated)].walk())
    return None if work < 3 else flow.RARELY if negated else flow.USUALLY
