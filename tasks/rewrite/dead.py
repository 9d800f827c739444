"""Remove statements and carried values that nothing observable depends on.

i, s = for 0, n, 0, 0.0 { k, i, s:              s = for 0, n, 0.0 { k, s:
    t = mul k, k                    becomes         continue (add s, 1.0) }
    continue k, (add s, 1.0) }                  return s
return s
"""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.tasks.dialects.flow import BREAK, CONTINUE, JUMPS, YIELD
from kernelyard.tasks.ir.core import Region, Statement, Value


def remove_dead(region: Region) -> Region:
    liveness = _Liveness()
    liveness.scan(region, None, None)
    liveness.propagate()
    return Region(region.params, liveness.sweep(region, (), ()))


class _Liveness:
    """A position among a loop's carried values lives or dies as a whole, and its result stands for it."""

    def __init__(self) -> None:
        self.live: set[Value] = set()
        self.pending: list[Value] = []
        self.needs: dict[Value, list[Value]] = {}
        self.optional: dict[Value, Statement] = {}

    def scan(self, region: Region, branch: Statement | None, loop: Statement | None) -> None:
        for statement in region.body:
            op = statement.op
            if op.removable:
                for result in statement.results:
                    self.optional[result] = statement
            elif op.branch:
                self.pending += statement.args
                for inner in statement.regions:
                    self.scan(inner, statement, loop)
            elif op.loop:
                self.pending += statement.args[: op.fixed]
                self._feed(statement, statement.rest)
                for param, result in zip(statement.carried, statement.results, strict=True):
                    self.needs[param] = [result]
                self.scan(statement.regions[0], None, statement)
            elif op is YIELD and branch is not None:
                self._feed(branch, statement.args)
            elif (op is BREAK or op is CONTINUE) and loop is not None:
                self._feed(loop, statement.args)
            else:
                self._keep(statement)

    def _feed(self, statement: Statement, values: Sequence[Value]) -> None:
        for result, value in zip(statement.results, values, strict=True):
            self.needs.setdefault(result, []).append(value)

    def _keep(self, statement: Statement) -> None:
        self.pending += statement.args
        for inner in statement.regions:
            self.scan(inner, None, None)

    def propagate(self) -> None:
        while self.pending:
            value = self.pending.pop()
            if value not in self.live:
                self.live.add(value)
                if value in self.optional:
                    self._keep(self.optional[value])
                else:
                    self.pending += self.needs.get(value, ())

    def _filter(self, values: Sequence[Value], results: Sequence[Value]) -> list[Value]:
        fixed = len(values) - len(results)
        return [*values[:fixed], *(v for v, result in zip(values[fixed:], results, strict=True) if result in self.live)]

    def sweep(self, region: Region, yielded: Sequence[Value], carried: Sequence[Value]) -> list[Statement]:
        body = []
        for s in region.body:
            op = s.op
            if op.removable and self.live.isdisjoint(s.results):
                continue
            if op.branch:
                regions = [Region((), self.sweep(inner, s.results, carried)) for inner in s.regions]
                s = Statement(op, s.args, s.detail, regions, s.site, self._filter(s.results, s.results))
                if not s.results and all(inner.body[0].op is YIELD for inner in regions):
                    continue
            elif op.loop:
                inner = s.regions[0]
                inner = Region(self._filter(inner.params, s.results), self.sweep(inner, (), s.results))
                args, results = self._filter(s.args, s.results), self._filter(s.results, s.results)
                s = Statement(op, args, s.detail, (inner,), s.site, results)
                if op.counters and not results and inner.body[0].op is CONTINUE:
                    continue
            elif op in JUMPS:
                s = Statement(op, self._filter(s.args, yielded if op is YIELD else carried))
            elif s.regions:
                s = s.with_regions([Region(inner.params, self.sweep(inner, (), ())) for inner in s.regions])
            body.append(s)
        return body
