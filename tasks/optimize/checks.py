"""Test before a loop what would otherwise be checked inside it.

    for a, b { i:                           if inside(a + k, n) and inside(b - 1 + k, n):
        j = wrap (i + k), n                     for a, b { i: store x, i + k, 0.0 }
        check inside(j, n)      becomes     else:
        store x, j, 0.0 }                       the loop as it was, compiled small

An index that is affine in the counter is at its extremes in the first and last iterations. The second copy runs only
if some index is negative or out of range, so that the writes before an IndexError still happen. A branch that
nearly always goes one way, such as that around an int's overflow, is tested in the same way.

A check that depends on the data, such as that of `math.log`, cannot be tested before. If nothing that the loop writes
is seen after an exception, the first copy only notes a failure, and the second then runs to raise it.
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import FREEZE, LESS, LESS_EQUAL, OVERFLOWS, is_float
from kernelyard.tasks.dialects.array import INSIDE, LOAD, STORE, WRAP, WRITABLE
from kernelyard.tasks.dialects.guards import may_guard_access
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, TRUE, Region, Statement, Value
from kernelyard.tasks.lowerings.numpy.arrays import all_of
from kernelyard.tasks.model import metrics
from kernelyard.tasks.optimize.induction import MAX_STATEMENTS, Induction, is_small
from kernelyard.tasks.rewrite.clone import Cloner, rebuilt, replace_statements

_STRAIGHT = flow.CHECK, flow.IF, flow.YIELD, flow.CONTINUE, LOAD, STORE


def version_loops(region: Region) -> Region:
    aliases = Aliases(region)
    return replace_statements(region, lambda s: _version(s, aliases) if s.op is flow.FOR else None)


def _is_usual(s: Statement) -> bool:
    return s.op is flow.IF and s.detail == flow.USUALLY


def _version(s: Statement, aliases: Aliases) -> Sequence[Statement] | None:
    """The second copy pays only if the first can then be vectorised."""
    if flow.hints_of(s).cold and flow.hints_of(s).authored:
        return [s]
    body = s.regions[0]
    statements = body.walk()
    if len(statements) > MAX_STATEMENTS or not all(inner.op.pure or inner.op in _STRAIGHT for inner in statements):
        return None
    checks = [inner for inner in statements if inner.op is flow.CHECK]
    if not checks and not any(inner.op is WRAP or _is_usual(inner) for inner in statements):
        return None

    loop = Induction(s)
    reached = _unguarded(body, loop)
    wraps = [inner for inner in reached if inner.op is WRAP and inner.result in loop.affine]
    usual = [inner for inner in reached if _is_usual(inner) and loop.can_test(inner["condition"])]
    bypassed = {inner for branch in usual for inner in branch.regions[1].walk()}
    statements, checks, reached = ([s for s in each if s not in bypassed] for each in (statements, checks, reached))
    tested = [c for c in reached if c.op is flow.CHECK and loop.can_test(c["condition"])]
    counts = loop.counts() if len(tested) < len(checks) else {}
    counted = {
        check: counts[step["x"]]
        for check in checks
        if (step := loop.overflow_in(check["condition"]))
        and step.detail != "mul"
        and step["x"] in counts
        and is_small(step["y"])
    }
    deferred = [check for check in checks if check not in tested and check not in counted]
    if not (
        _can_defer(deferred, statements, loop, aliases)
        if deferred
        else wraps or usual or _stays_inside(body, checks, loop)
    ):
        return None
    metrics.add("loops_versioned")

    def build() -> None:
        builder = current()
        builder.site = s.site
        for end in (loop.start, loop.stop - 1):
            tests = [loop.at(check["condition"], end) for check in (*tested, *usual)]
            loop.conditions += tests
            for wrap in wraps:
                loop.at(wrap.result, end)
        for first in counted.values():
            loop.require_room(first)
        if deferred:  # The exception may be all that ends the loop.
            loop.require_few_trips()
        # In a loop of no iterations these may be poison, and then either copy will do.
        safe = FREEZE(all_of(list(dict.fromkeys(loop.conditions))))
        if safe is FALSE:
            builder.body.append(s)
        else:
            _emit_copies(s, safe, [*wraps, *usual], deferred)

    return rebuilt(build)


def _emit_copies(s: Statement, safe: Value, decided: Sequence[Statement], deferred: Sequence[Statement]) -> None:
    """`decided` has the `wrap`s that do nothing where `safe` holds, and the `if`s that then go their usual way."""
    builder, body = current(), s.regions[0]
    start, stop, initial, hints = s["start"], s["stop"], s.rest, flow.hints_of(s)

    def step(index: Value, *carried: Value) -> Sequence[Value]:
        passed = list(carried[len(initial) :])

        def unchecked(cloner: Cloner, inner: Statement, args: Sequence[Value]) -> Sequence[Value]:
            if inner in deferred:
                passed[0] &= args[0]
            return args[:1] if inner.op is flow.CHECK or inner in decided else cloner.copy(inner, args)

        def branch(cloner: Cloner, inner: Statement, args: Sequence[Value]) -> Sequence[Value]:
            return cloner.copy(inner, [TRUE] if inner in decided else args)

        def go_on(cloner: Cloner, inner: Statement, args: Sequence[Value]) -> Sequence[Value]:
            builder.terminate(flow.CONTINUE, [*args, *passed])

        rules = {flow.CHECK: unchecked, WRAP: unchecked, flow.IF: branch, flow.CONTINUE: go_on}
        return Cloner(rules).inline(body, [index, *carried[: len(initial)]])

    def fast() -> Sequence[Value]:
        return flow.repeat(start, stop, step, *initial, *([TRUE] if deferred else []), hints=s.detail)

    def cold() -> Sequence[Value]:
        return builder.append(flow.FOR, s.args, [r.type for r in s.results], hints._replace(cold=True), s.regions)

    if deferred:
        *results, passed = flow.choose(safe, fast, lambda: [*initial, FALSE], flow.USUALLY)
        flow.choose(passed, lambda: results, cold, flow.USUALLY)
    else:
        flow.choose(safe, fast, cold, flow.USUALLY)
    builder.body[-1].results = s.results


def _can_defer(
    deferred: Sequence[Statement], statements: Sequence[Statement], loop: Induction, aliases: Aliases
) -> bool:
    """Whether the loop can harmlessly go on past these checks, can then be run again, and would gain by it."""
    body = loop.loop.regions[0]
    if flow.hints_of(loop.loop).parallel or any(check not in body.body for check in deferred):
        return False
    if not current().reassociate and any(is_float(param.type) for param in body.params):
        return False
    is_guarded = False
    for s in statements:
        is_guarded = is_guarded or (s in deferred and may_guard_access(s))
        if is_guarded and s.op in (LOAD, STORE):
            return False
        if (s.op.guarded or (s.op.cost and not s.op.lanewise)) and s.result in loop.varying:
            return False
        if s.op in (OVERFLOWS, INSIDE) and any(arg in loop.varying and arg not in loop.affine for arg in s.args):
            return False
        if s.op in (LOAD, STORE) and (
            s["buffer"] in loop.varying or (s["offset"] in loop.varying and s["offset"] not in loop.affine)
        ):
            return False
    read = [buffer for s in statements for buffer in s.buffers(s.op.reads)]
    kept = aliases.trace(aliases.kept)
    return all(
        all(isinstance(origin, Statement) and origin not in kept for origin in aliases.origins(written))
        and not any(aliases.may_share(written, buffer) for buffer in read)
        for s in statements
        for written in s.buffers(s.op.writes)
    )


def _unguarded(region: Region, loop: Induction) -> list[Statement]:
    """A loop's statements, less those under a test of the counter, which is likely there to keep them in range."""
    found = []
    for s in region.body:
        found.append(s)
        test = loop.sources.get(s["condition"]) if s.op is flow.IF and s["condition"] in loop.convex else None
        if test is None or test.op not in (LESS, LESS_EQUAL):
            found += (inner for region in s.regions for inner in _unguarded(region, loop))
    return found


def _stays_inside(body: Region, checks: Sequence[Statement], loop: Induction) -> bool:
    """Whether a check is one that LLVM cannot move out itself: it varies, or something observable comes before it."""
    leading = set()
    for s in body.body:
        if s.op is flow.CHECK and s["condition"] not in loop.varying:
            leading.add(s)
        elif not s.op.removable:
            break
    return not leading.issuperset(checks)


def hoist_write_checks(region: Region) -> Region:
    """For group `fast`: an array that a loop may write is tested for being read-only once, before that loop."""

    def replacement(loop: Statement) -> Sequence[Statement] | None:
        if not flow.repeats(loop):
            return None
        inside = loop.regions[0].definitions()
        moved: dict[Value, Statement] = {}

        def take(s: Statement) -> Sequence[Statement] | None:
            if s.op is flow.IF and s["condition"] not in inside:
                return [s]
            operands = s["condition"].operands_if(WRITABLE) if s.op is flow.CHECK else None
            if operands is None or operands[0].base() in inside:
                return None
            moved.setdefault(operands[0].base(), s)
            return ()

        rest = loop.with_regions([hoist_write_checks(replace_statements(loop.regions[0], take))])

        def check() -> None:
            for buffer, s in moved.items():
                current().site = s.site
                idle = loop["stop"] <= loop["start"] if loop.op is flow.FOR else FALSE
                flow.CHECK(WRITABLE(buffer) | idle, detail=s.detail)

        return [*rebuilt(check), rest]

    return replace_statements(region, replacement)
