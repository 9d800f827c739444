"""Where each buffer may come from, and so which buffers may share memory and which arguments may be written.

All of it follows from the operations' declared effects.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from kernelyard.tasks.dialects.flow import BREAK, CONTINUE, RETURN, YIELD
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.model.types import BUFFER

#: An origin is a parameter's position, the statement that gave the buffer, or one of these.
KEPT, PROTECTED = "taken from a container", "a read-only view"
Origins = frozenset[Hashable]


def may_overlap(first: Origins, second: Origins) -> bool:
    arguments = all(any(isinstance(origin, int) for origin in side) for side in (first, second))
    return arguments or KEPT in first or KEPT in second or not first.isdisjoint(second)


@dataclass(frozen=True)
class Summary:
    """What a caller needs to know, as origins other than statements."""

    written: Origins = frozenset()
    returned: Origins = frozenset()
    kept: Origins = frozenset()


class Aliases:
    """One region's buffers, whatever the order of its statements. Without summaries, a call may do anything."""

    def __init__(self, region: Region, summaries: dict[Procedure, Summary] | None = None) -> None:
        self.summaries = summaries
        #: For each buffer, the origins and the other buffers that it comes straight from.
        self.direct: dict[Value, list[Hashable]] = {p: [k] for k, p in enumerate(region.params) if p.type is BUFFER}
        self.writes: list[tuple[Statement, list[Hashable]]] = []
        self.returned: list[Hashable] = []
        self.kept: list[Hashable] = []
        self._origins: dict[Value, Origins] = {}
        self._scan(region, (), None)

    def _flow(self, targets: Iterable[Value], sources: Iterable[Value]) -> None:
        for target, source in zip(targets, sources, strict=True):
            if target.type is BUFFER:
                self.direct.setdefault(target, []).append(source)

    def _scan(self, region: Region, yielded: Iterable[Value] | None, loop: Statement | None) -> None:
        for s in region.body:
            op = s.op
            if op.pure:
                if s.results[0].type is BUFFER:
                    self.direct[s.result] = [*s.buffers(op.aliases), *([PROTECTED] if op.read_only else [])]
            elif op.branch:
                for inner in s.regions:
                    self._scan(inner, s.results, loop)
            elif op.loop:
                self._flow(s.results, s.rest)
                self._flow(s.carried, s.results)
                self._scan(s.regions[0], None, s)
            elif op is YIELD and yielded is not None:
                self._flow(yielded, s.args)
            elif (op is BREAK or op is CONTINUE) and loop is not None:
                self._flow(loop.results, s.args)
            elif op is RETURN:
                self.returned += s.args
            elif op.call and self.summaries is not None:
                self._call(s, self.summaries.get(s.detail, Summary()))
            elif not op.call or any(value.type is BUFFER for value in (*s.args, *s.results)):
                self._effects(s)
                for inner in s.regions:
                    self._scan(inner, None, None)

    def _effects(self, s: Statement) -> None:
        op = s.op
        inside: list[Hashable] = [KEPT] if s.reaches_kept else []
        if op.writes:
            self.writes.append((s, [*s.buffers(op.writes), *inside]))
        if op.keeps:
            self.kept += s.buffers(op.keeps)
        for result in s.results:
            if result.type is BUFFER:
                if not op.counted:
                    self.direct[result] = [s, *inside] if op.effects.fetches and not op.call else [s]
                elif s.has_unknown_origin:
                    self.direct[result] = [s, *s.args, KEPT]
                else:
                    self.direct[result] = [s, *s.buffers(op.aliases), *inside]
                self.direct[result] += [PROTECTED] * op.read_only

    def _call(self, s: Statement, summary: Summary) -> None:
        def here(origins: Origins) -> list[Hashable]:
            return [s.rest[origin] if isinstance(origin, int) else origin for origin in origins]

        self.writes.append((s, here(summary.written)))
        self.kept += here(summary.kept)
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
        return may_overlap(self.origins(x), self.origins(y))

    def is_counted(self, buffer: Value) -> bool:
        """Whether it may need a reference of its own. An argument or a constant outlives the call."""
        return any(isinstance(origin, Statement) and origin.op.counted for origin in self.origins(buffer))

    def is_unseen(self, sources: Iterable[Hashable]) -> bool:
        """Whether they were allocated here, and no other thread can see them, nor anyone after an exception."""
        kept = self.trace(self.kept)
        return all(
            isinstance(each, Statement) and each.op.allocates and each not in kept for each in self.trace(sources)
        )

    def caller_origins(self, sources: Iterable[Hashable]) -> Origins:
        """The origins that mean something to a caller."""
        origins = self.trace(sources)
        origins |= self.trace(self.kept) if KEPT in origins else frozenset()
        return frozenset(origin for origin in origins if not isinstance(origin, Statement))

    def summary(self) -> Summary:
        written = [buffer for _, buffers in self.writes for buffer in buffers]
        return Summary(self.caller_origins(written), self.caller_origins(self.returned), self.caller_origins(self.kept))


def analyze_aliases(entry: Procedure) -> dict[Procedure, Aliases]:
    """For every procedure that the entry reaches, knowing what each callee does."""
    summaries: dict[Procedure, Summary] = {}
    found: dict[Procedure, Aliases] = {}

    def visit(procedure: Procedure, seen: set[Procedure]) -> bool:
        seen.add(procedure)
        callees = [s.detail for s in procedure.region.walk() if s.op.call]
        changed = [visit(callee, seen) for callee in callees if callee not in seen]
        found[procedure] = Aliases(procedure.region, summaries)
        before, summaries[procedure] = summaries.get(procedure), found[procedure].summary()
        return any(changed) or before != summaries[procedure]

    while visit(entry, set()) and any(procedure.recursive for procedure in found):
        pass
    return found
