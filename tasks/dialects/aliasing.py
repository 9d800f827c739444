"""Where each buffer may come from, and so which buffers may share memory and which arguments may be written."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from kernelyard.tasks.dialects.array import ADVANCE, PROTECT
from kernelyard.tasks.dialects.flow import BREAK, CALL, CONTINUE, RETURN, YIELD
from kernelyard.tasks.dialects.heap import GET, PUT, STAGE
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.model.types import BUFFER

#: An origin is a parameter's position, the statement that made the buffer, or one of these.
LISTED, PROTECTED = "taken from a list", "a read-only view"
Origins = frozenset[Hashable]


@dataclass(frozen=True)
class Summary:
    """What a caller needs to know, as origins other than statements."""

    written: Origins = frozenset()
    returned: Origins = frozenset()
    listed: Origins = frozenset()


class Aliases:
    """One region's buffers, whatever the order of its statements. Without summaries, a call may return any argument."""

    def __init__(self, region: Region, summaries: dict[Procedure, Summary] | None = None) -> None:
        self.summaries = summaries
        self.direct: dict[Value, list[Hashable]] = {p: [k] for k, p in enumerate(region.params) if p.type is BUFFER}
        self.writes: list[tuple[Statement, list[Hashable]]] = []
        self.returned: list[Hashable] = []
        self.listed: list[Hashable] = []
        self._origins: dict[Value, Origins] = {}
        self._scan(region, (), None)

    def _flow(self, targets: Iterable[Value], sources: Iterable[Value]) -> None:
        for target, source in zip(targets, sources, strict=True):
            if target.type is BUFFER:
                self.direct.setdefault(target, []).append(source)

    def _scan(self, region: Region, yielded: Iterable[Value], loop: Statement | None) -> None:
        for s in region.body:
            op = s.op
            if op.pure:
                if op is ADVANCE or op is PROTECT:
                    self.direct[s.result] = [s.args[0], PROTECTED] if op is PROTECT else [s.args[0]]
            elif op is CALL:
                self._call(s)
            elif op.allocates or op is GET or op is STAGE:
                self.direct[s.result] = [s.args[1]] if op is STAGE else [LISTED if op is GET else s]
            elif op.writes:
                self.writes.append((s, list(op.written(s))))
                self.listed += s.args[2:] if op is PUT else ()
            elif op.loop:
                count = len(s.results)
                self._flow(s.results, s.args[len(s.args) - count :])
                self._flow(s.regions[0].params[len(s.regions[0].params) - count :], s.results)
                self._scan(s.regions[0], (), s)
            elif op is YIELD:
                self._flow(yielded, s.args)
            elif (op is BREAK or op is CONTINUE) and loop is not None:
                self._flow(loop.results, s.args)
            elif op is RETURN:
                self.returned += s.args
            else:
                for inner in s.regions:
                    self._scan(inner, s.results, loop)

    def _call(self, s: Statement) -> None:
        anything = frozenset([LISTED] if any(arg.type is BUFFER for arg in s.args) else [])
        summary = Summary(anything, anything) if self.summaries is None else self.summaries.get(s.detail, Summary())

        def here(origins: Origins) -> list[Hashable]:
            return [s.args[origin] if isinstance(origin, int) else origin for origin in origins]

        self.writes.append((s, here(summary.written)))
        self.listed += here(summary.listed)
        self.direct.update({result: [s, *here(summary.returned)] for result in s.results if result.type is BUFFER})

    def trace(self, sources: Iterable[Hashable]) -> Origins:
        seen = set(pending := list(sources))
        while pending:
            source = pending.pop()
            if isinstance(source, Value):
                pending += (new := set(self.direct.get(source, ())) - seen)
                seen |= new
        return frozenset(origin for origin in seen if not isinstance(origin, Value))

    def origins(self, buffer: Value) -> Origins:
        if buffer not in self._origins:
            self._origins[buffer] = self.trace([buffer])
        return self._origins[buffer]

    def may_share(self, x: Value, y: Value) -> bool:
        first, second = self.origins(x), self.origins(y)
        arguments = all(any(isinstance(origin, int) for origin in side) for side in (first, second))
        return arguments or LISTED in first or LISTED in second or not first.isdisjoint(second)

    def is_counted(self, buffer: Value) -> bool:
        """Whether it may need a reference of its own. An argument or a constant outlives the call."""
        return any(origin is LISTED or isinstance(origin, Statement) for origin in self.origins(buffer))

    def outward(self, sources: Iterable[Hashable]) -> Origins:
        origins = self.trace(sources)
        origins |= self.trace(self.listed) if LISTED in origins else frozenset()
        return frozenset(origin for origin in origins if not isinstance(origin, Statement))

    def summary(self) -> Summary:
        written = [buffer for _, buffers in self.writes for buffer in buffers]
        return Summary(self.outward(written), self.outward(self.returned), self.outward(self.listed))


def analyze_aliases(entry: Procedure) -> dict[Procedure, Aliases]:
    """For every procedure that the entry reaches, knowing what each callee does."""
    summaries: dict[Procedure, Summary] = {}
    found: dict[Procedure, Aliases] = {}

    def visit(procedure: Procedure, seen: set[Procedure]) -> bool:
        seen.add(procedure)
        callees = [s.detail for s in procedure.region.walk() if s.op is CALL]
        changed = [visit(callee, seen) for callee in callees if callee not in seen]
        found[procedure] = Aliases(procedure.region, summaries)
        before, summaries[procedure] = summaries.get(procedure), found[procedure].summary()
        return any(changed) or before != summaries[procedure]

    while visit(entry, set()) and any(procedure.recursive for procedure in found):
        pass
    return found
