"""Test before a loop what would otherwise be checked inside it.

    for a, b { i:                           if inside(a + k, n) and inside(b - 1 + k, n):
        j = wrap (i + k), n                     for a, b { i: store x, i + k, 0.0 }
        check inside(j, n)      becomes     else:
        store x, j, 0.0 }                       the loop as it was, compiled small

An index that is affine in the counter is at its extremes in the first and last iterations. The second copy runs only
if some index is negative or out of range, so that the writes before an IndexError still happen.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks import metrics
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.arith import (
    ADD,
    AND,
    FREEZE,
    LESS,
    LESS_EQUAL,
    MUL,
    OVERFLOWS,
    QUOTIENT,
    REMAINDER,
    RING,
    SUB,
    WITHIN,
    XOR,
)
from kernelyard.tasks.dialects.array import INSIDE, WRAP, WRITABLE, base
from kernelyard.tasks.dialects.numpy.arrays import all_of
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import TRUE, Region, Statement, Value
from kernelyard.tasks.ir.types import INT64
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements

_NAMES = {op: name for name, op in RING.items()}
_MAX_STATEMENTS = 1500


def _defined_in(loop: Statement) -> set[Value]:
    statements = list(Region((), [loop]).walk())
    return {value for s in statements for values in (s.results, *(r.params for r in s.regions)) for value in values}


class _Loop:
    """Which values of an innermost loop never change, and which move one way as it counts."""

    def __init__(self, loop: Statement) -> None:
        self.start, self.stop = loop.args[:2]
        self.index = loop.regions[0].params[0]
        self.affine = {self.index}
        self.varying = set(loop.regions[0].params)
        self.sources: dict[Value, Statement] = {}
        #: Conditions that hold throughout if they hold at both ends.
        self.convex: set[Value] = set()
        self.conditions: list[Value] = []
        self._copies: dict[tuple[Value, Value | None], Value] = {}
        for s in loop.regions[0].walk():
            self._classify(s)

    def _classify(self, s: Statement) -> None:
        op, varying = s.op, self.varying
        if not op.pure or op is QUOTIENT or op is REMAINDER:  # A divisor may be safe only after some check.
            varying.update(s.results, *(region.params for region in s.regions))
            return
        result, moving = s.result, [arg for arg in s.args if arg in varying]
        self.sources[result] = s
        if not moving:
            return
        varying.add(result)
        if op is AND and self.convex.issuperset(moving):
            self.convex.add(result)
        elif op is XOR and s.args[1] is TRUE and (inner := self.sources.get(s.args[0])) and inner.op is OVERFLOWS:
            moving = [arg for arg in inner.args if arg in varying]
            if self.affine.issuperset(moving) and (inner.detail != "mul" or len(moving) == 1):
                self.convex.add(result)
        elif op is WITHIN:
            self.affine.update([result] if s.args[0] in self.affine else ())
        elif self.affine.issuperset(moving):
            if op is ADD or op is SUB or (op is MUL and len(moving) == 1) or (op is WRAP and moving == [s.args[0]]):
                self.affine.add(result)
            elif op is LESS or op is LESS_EQUAL or op is INSIDE:
                self.convex.add(result)

    def can_test(self, condition: Value) -> bool:
        return condition not in self.varying or condition in self.convex

    def at(self, value: Value, end: Value | None) -> Value:
        """A value in the iteration that counts `end`. Whatever keeps it affine is added to the conditions."""
        s = self.sources.get(value)
        if s is None:
            return end if value is self.index and end is not None else value
        key = value, end if value in self.varying else None
        if key not in self._copies:
            self._copies[key] = self._copy(s, key[1])
        return self._copies[key]

    def _copy(self, s: Statement, end: Value | None) -> Value:
        if s.op is WITHIN:
            return self.at(s.args[0], end)
        args = [self.at(arg, end) for arg in s.args]
        if s.op is WRAP and end is not None:
            self.conditions.append(args[0] >= 0)
            return args[0]
        if s.op in _NAMES and s.result.type is INT64:
            if end is not None:
                self.conditions.append(~OVERFLOWS(*args, detail=_NAMES[s.op]))
            return s.op(*args)
        return s.op(*args, detail=None if s.op in _NAMES else s.detail)


def _unguarded(region: Region, loop: _Loop) -> list[Statement]:
    """A loop's statements, less those under a test of the counter, which is likely there to keep them in range."""
    found = []
    for s in region.body:
        found.append(s)
        if not (s.op is flow.IF and s.args[0] in loop.varying and _tests_counter(s.args[0], loop)):
            found += (inner for region in s.regions for inner in _unguarded(region, loop))
    return found


def _tests_counter(condition: Value, loop: _Loop) -> bool:
    s = loop.sources.get(condition)
    return s is not None and (s.op is LESS or s.op is LESS_EQUAL) and condition in loop.convex


def _version(s: Statement) -> Sequence[Statement] | None:
    body = s.regions[0]
    statements = list(body.walk())
    if len(statements) > _MAX_STATEMENTS or any(
        (inner.op.loop and inner.detail != flow.ONCE) or inner.op is flow.CALL or inner.op.allocates
        for inner in statements
    ):
        return None
    checks = [inner for inner in statements if inner.op is flow.CHECK]
    if not checks and not any(inner.op is WRAP for inner in statements):
        return None

    loop = _Loop(s)
    reached = _unguarded(body, loop)
    hoisted = [inner for inner in reached if inner.op is flow.CHECK and loop.can_test(inner.args[0])]
    wraps = [inner for inner in reached if inner.op is WRAP and inner.result in loop.affine]
    leaves_early = any(inner.op.terminator and inner.op not in (flow.YIELD, flow.CONTINUE) for inner in statements)
    # The second copy pays only if the first can then be vectorised.
    if len(hoisted) < len(checks) or leaves_early or not (wraps or _stays_inside(body, hoisted, loop)):
        return None
    metrics.add("loops_versioned")

    def without(cloner: Cloner, inner: Statement, args: Sequence[Value]) -> Sequence[Value]:
        return args[:1] if inner.op is flow.CHECK or inner in wraps else cloner.copy(inner, args)

    def build() -> None:
        builder = current()
        builder.site = s.site
        for end in (loop.start, loop.stop - 1):
            tests = [loop.at(check.args[0], end) for check in hoisted]
            loop.conditions += tests
            for wrap in wraps:
                loop.at(wrap.result, end)
        # In a loop of no trips these may be poison, and then either copy will do.
        safe = FREEZE(all_of(list(dict.fromkeys(loop.conditions))))
        types = [result.type for result in s.results]
        results = flow.choose(
            safe,
            lambda: Cloner({flow.CHECK: without, WRAP: without}).copy(s, s.args),
            lambda: builder.append(flow.FOR, s.args, types, (s.detail or flow.Hints())._replace(cold=True), s.regions),
        )
        assert len(results) == len(s.results)
        builder.body[-1].results = s.results

    return rebuilt(build)


def _stays_inside(body: Region, checks: Sequence[Statement], loop: _Loop) -> bool:
    """Whether a check is one that LLVM cannot move out itself: it varies, or something observable comes before it."""
    leading = set()
    for s in body.body:
        if s.op is flow.CHECK and s.args[0] not in loop.varying:
            leading.add(s)
        elif not s.op.removable:
            break
    return not leading.issuperset(checks)


def version_loops(region: Region) -> Region:
    return replace_statements(region, lambda s: _version(s) if s.op is flow.FOR else None)


def hoist_write_checks(region: Region) -> Region:
    """For group `fast`: an array that a loop may write is tested for being read-only once, before that loop."""

    def replacement(loop: Statement) -> Sequence[Statement] | None:
        if not loop.op.loop or loop.detail == flow.ONCE:
            return None
        inside = _defined_in(loop)
        moved: dict[Value, Statement] = {}

        def take(s: Statement) -> Sequence[Statement] | None:
            if s.op is flow.IF and s.args[0] not in inside:
                return [s]
            operands = s.args[0].operands_if(WRITABLE) if s.op is flow.CHECK else None
            if operands is None or base(operands[0]) in inside:
                return None
            moved.setdefault(base(operands[0]), s)
            return ()

        rest = loop.with_regions([hoist_write_checks(replace_statements(loop.regions[0], take))])

        def check() -> None:
            for buffer, s in moved.items():
                idle = loop.args[1] <= loop.args[0] if loop.op is flow.FOR else ~TRUE
                flow.CHECK(WRITABLE(buffer) | idle, detail=s.detail)

        return [*rebuilt(check), rest]

    return replace_statements(region, replacement)
