"""Copying statements through the builder, which simplifies each again in the light of its new operands."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from kernelyard.tasks.dialects.flow import IF, UNREACHABLE, YIELD, Hints
from kernelyard.tasks.ir.builder import counter, current
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation

#: Emits what stands for a statement, given its new operands, and returns the new results.
Rule = Callable[["Cloner", Statement, Sequence[Value]], Sequence[Value]]


class Cloner:
    """Values that it has not been given or seen defined stand for themselves."""

    def __init__(self, rules: Mapping[Operation, Rule] | None = None) -> None:
        self.rules = rules or {}
        self.values: dict[Value, Value] = {}

    def inline(self, region: Region, params: Sequence[Value] = ()) -> Sequence[Value]:
        """Emit a region's statements here, and return what it yields."""
        builder, values, rules = current(), self.values, self.rules
        values.update(zip(region.params, params, strict=True))
        for statement in region.body:
            op, args = statement.op, [*map(values.get, statement.args, statement.args)]
            if op is YIELD:
                return args
            builder.site = statement.site
            if op.pure and op not in rules:
                values[statement.results[0]] = builder.emit(op, args, statement.detail)
            else:
                values.update(zip(statement.results, rules.get(op, Cloner.copy)(self, statement, args), strict=False))
        raise AssertionError("a region has no terminator")

    def copy(self, statement: Statement, args: Sequence[Value]) -> Sequence[Value]:
        builder, op = current(), statement.op
        if op.terminator:
            builder.terminate(op, args, statement.detail)
        if op is IF and isinstance(args[0], Constant):
            return self.inline(statement.regions[0 if args[0].value else 1])
        if op.simplify is not None or op.pure:
            return (builder.emit(op, args, statement.detail),)

        counters = [counter(*span) for span in op.counters(args)] if op.counters else []
        regions = [self.region(region, counters) for region in statement.regions]
        results = builder.append(op, args, [result.type for result in statement.results], statement.detail, regions)
        if op is IF and all(region.body[-1].op is not YIELD for region in regions):
            builder.terminate(UNREACHABLE)
        return results

    def region(self, region: Region, counters: Sequence[Value] = ()) -> Region:
        copied = Region([*counters, *(Value(param.type) for param in region.params[len(counters) :])])
        builder = current()
        with builder.inside(copied):
            builder.append(YIELD, self.inline(region, copied.params))
        return copied


def replace_statements(region: Region, replacement: Callable[[Statement], Sequence[Statement] | None]) -> Region:
    """A region in which, outermost first, each statement that has a replacement is replaced. The rest is shared."""
    body: list[Statement] = []
    for statement in region.body:
        replaced = replacement(statement)
        if replaced is not None:
            body += replaced
        elif statement.regions:
            regions = [replace_statements(inner, replacement) for inner in statement.regions]
            body.append(statement if regions == statement.regions else statement.with_regions(regions))
        else:
            body.append(statement)
    return region if body == region.body else Region(region.params, body)


def rebuilt(build: Callable[[], object]) -> list[Statement]:
    """The statements that a function emits, for a pass to put in the place of another."""
    builder, body = current(), list[Statement]()
    with builder.resume(body):
        build()
    return body


def made_cold(s: Statement) -> Statement:
    """A loop, and those inside it, with the hint that they seldom run."""
    regions = [replace_statements(region, lambda k: [made_cold(k)] if k.op.loop else None) for region in s.regions]
    detail = s.detail._replace(cold=True) if isinstance(s.detail, Hints) else s.detail
    return Statement(s.op, s.args, detail, regions, s.site, s.results)
