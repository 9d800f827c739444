"""Undo the two ways in which the optimiser moves the overflow check of `if c: total += k`, for a Python int.

Each makes a branch depend on the running total, and then it would not be recognised as a reduction.

    if usually (total has room) { loop without checks }
    else { loop }                                           becomes     loop

    if rarely (overflow in total + k) { check not c }       becomes     check no overflow in total + k
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import OVERFLOWS, XOR
from kernelyard.tasks.ir.core import TRUE, Constant, Region, Statement, Value
from kernelyard.tasks.model.types import BOOLEAN
from kernelyard.tasks.rewrite.clone import replace_statements
from kernelyard.tasks.rewrite.dead import remove_dead


def without_room_tests(region: Region) -> Region:
    """The first of the two, inside each parallel loop that carries a value."""

    def in_reduction(s: Statement) -> Sequence[Statement] | None:
        if s.op is not flow.FOR or not flow.hints_of(s).parallel or not s.results:
            return None
        return [s.with_regions([replace_statements(s.regions[0], _checked_copy)])]

    changed = replace_statements(region, in_reduction)
    return region if changed is region else remove_dead(changed)


def _checked_copy(s: Statement) -> Sequence[Statement] | None:
    if s.op is not flow.IF or s.detail != flow.USUALLY or len(s.regions[1].body) != 2:
        return None
    loop, last = s.regions[1].body
    if not flow.hints_of(loop).cold or last.op is not flow.YIELD or [*last.args] != [*loop.results]:
        return None
    if _inputs(s["condition"]).isdisjoint(loop.rest):
        return None
    return [Statement(loop.op, loop.args, loop.detail, loop.regions, loop.site, s.results)]


def _inputs(condition: Value) -> set[Value]:
    found, pending = set[Value](), [condition]
    while pending:
        value = pending.pop()
        if value not in found and not isinstance(value, Constant):
            found.add(value)
            pending += value.source.args if value.source else ()
    return found


def with_plain_checks(loop: Statement) -> Statement:
    """The second. The result would raise too often, so it serves only to recognise the loop's reductions."""

    def plain(s: Statement) -> Sequence[Statement] | None:
        if s.op is not flow.IF or s.results or not s["condition"].operands_if(OVERFLOWS):
            return None
        inner = [k for region in s.regions for k in region.body if k.op is not flow.YIELD]
        if any(k.op not in (XOR, flow.CHECK) for k in inner):
            return None
        fits = Statement(XOR, (s["condition"], TRUE), results=[Value(BOOLEAN)])
        return [fits, Statement(flow.CHECK, fits.results), *inner]

    return loop.with_regions([replace_statements(loop.regions[0], plain)])
