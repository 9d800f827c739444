"""Where a kernel or its caller can tell how an array is stored.

    out = np.zeros_like(a)          follows out, a
    flat = out.ravel()              flat = may_share ..., out
    flat[i] = 1                     store flat
    return out                      return out

`ravel` gives a view or a copy, and here that shows, since one side is written and the other then read. So the order of
`out` must be NumPy's, and `a` cannot be replaced by a copy in another order. The lowerings leave the marks of
`dialects.orders`, and this module follows them back through views, joins, calls and lists. Calls of one procedure are
not told apart, nor are the items of lists.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import KEPT, Aliases, analyze_aliases
from kernelyard.tasks.dialects.orders import FOLLOWS, INSPECTS, MAY_OVERLAP, MAY_SHARE, TURNS
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.interface import Visible
from kernelyard.tasks.model.types import BUFFER, ArrayType, ListType, Type
from kernelyard.tasks.rewrite import run_passes

_MARKS = frozenset((FOLLOWS, INSPECTS, MAY_OVERLAP, MAY_SHARE, TURNS))


def place_of(site: Site | None) -> Hashable:
    """What names the making of an array from one analysis of a kernel to the next."""
    return site.place if site else None


class Orders(NamedTuple):
    """The places where a new array's memory order must not be a guess."""

    #: Where it is worked out.
    exact: frozenset[Hashable] = frozenset()
    #: Where it is guessed, and a wrong guess raises.
    checked: frozenset[Hashable] = frozenset()


@dataclass
class Findings:
    #: The places that make arrays whose order the kernel can tell, and those whose order its result shows.
    told: set[Hashable] = field(default_factory=set)
    returned: set[Hashable] = field(default_factory=set)
    #: Those among them where the order was a guess.
    guessed: set[Hashable] = field(default_factory=set)
    #: What the kernel can tell of each parameter, by its position among the leaves.
    parameters: dict[int, Visible] = field(default_factory=lambda: defaultdict(lambda: Visible.NOTHING))
    #: Whether it can tell some array's byte order. That may be any parameter's: new arrays inherit it with the dtype.
    byte_order: bool = False


def examine(entry: Procedure, result: Type) -> tuple[Procedure, Findings]:
    """The procedure without its marks, and what they showed."""
    marks = [(procedure, s) for procedure in entry.reachable() for s in procedure.region.walk() if s.op in _MARKS]
    if not marks:
        return entry, Findings()
    if all(s.op is FOLLOWS and not s.detail.guessed for _, s in marks):
        return run_passes(entry, [("marks", _without_marks)]), Findings()

    kernel = _Kernel(entry, any(isinstance(part, ListType) for part in result.walk()))
    for procedure, s in marks:
        if s.op is INSPECTS:
            kernel.trace(s["buffer"], s.detail)
        elif s.op is MAY_OVERLAP:
            # Two arguments that overlap are never copied, so only what both come from counts.
            for buffer in kernel.ancestors(s["buffer"]) & kernel.ancestors(s["source"]):
                kernel.trace(buffer, s.detail)
        elif s.op is MAY_SHARE and (told := kernel.who_tells(procedure, s, s.result, [s["source"]], set())):
            # Whether the result is a view of an argument is seen after the call, which is exact.
            later = told == _Teller.CALLER and s.detail.certain and s.detail.depends_on == Visible.STRIDES
            kernel.trace(s["source"], Visible.IDENTITY if later else s.detail.depends_on)
    if any(_rank(part) > 1 for part in result.walk()):
        for buffer in [*kernel.aliases[entry].returned, *[KEPT] * kernel.returns_list]:
            kernel.trace(buffer, Visible.NOTHING)
    return run_passes(entry, [("marks", _without_marks)]), kernel.findings


def _rank(kind: Type) -> int:
    array = getattr(kind, "carrier", kind)
    return array.ndim if isinstance(array, ArrayType) else 0


def _without_marks(region: Region) -> Region:
    same: dict[Value, Value] = {}

    def stripped(region: Region) -> Region:
        body = []
        for s in region.body:
            if s.op is MAY_SHARE:
                same[s.result] = same.get(s["buffer"], s["buffer"])
            elif s.op not in _MARKS:
                if s.regions or (same and not same.keys().isdisjoint(s.args)):
                    args, regions = [*map(same.get, s.args, s.args)], [*map(stripped, s.regions)]
                    s = Statement(s.op, args, s.detail, regions, s.site, s.results)
                body.append(s)
        return Region(region.params, body)

    return stripped(region)


class _Teller(enum.IntEnum):
    """Who can tell a view from a copy."""

    NOBODY = 0
    #: Only the caller, by whether the result shares memory with an argument.
    CALLER = 1
    ANYBODY = 2


class _Kernel:
    def __init__(self, entry: Procedure, returns_list: bool) -> None:
        self.entry, self.returns_list = entry, returns_list
        self.aliases = analyze_aliases(entry)
        self.findings = Findings()
        self.bodies = {procedure: _Body(procedure, aliases) for procedure, aliases in self.aliases.items()}
        self.callers: dict[Procedure, list[tuple[Procedure, Statement]]] = defaultdict(list)
        #: For each buffer, the others that it may be, in any procedure.
        self.sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.followed: dict[Hashable, list[Statement]] = defaultdict(list)
        self.turned: dict[Hashable, set[Visible]] = defaultdict(set)
        self.seen: set[tuple[Hashable, Visible, bool]] = set()
        for procedure, aliases in self.aliases.items():
            self.sources[KEPT] += aliases.kept
            for buffer, sources in aliases.direct.items():
                self.sources[buffer] += (source for source in sources if isinstance(source, Value) or source == KEPT)
            for s in procedure.region.walk():
                if s.op is FOLLOWS:
                    self.followed[s["buffer"]].append(s)
                elif s.op is TURNS:
                    self.turned[s["buffer"]].add(s.detail)
                elif s.op.call:
                    self._link(procedure, s)

    def _link(self, caller: Procedure, call: Statement) -> None:
        callee: Procedure = call.detail
        self.callers[callee].append((caller, call))
        pairs = [*zip(callee.region.params, call.rest, strict=True)]
        for s in self.bodies[callee].returns:
            pairs += zip(call.results, s.args, strict=True)
        for target, source in pairs:
            if target.type is BUFFER:
                self.sources[target].append(source)

    def ancestors(self, buffer: Hashable) -> set[Hashable]:
        """A buffer, and all that it may be or be a view of."""
        found = set(pending := [buffer])
        while pending:
            pending += (new := set(self.sources.get(pending.pop(), ())) - found)
            found |= new
        return found

    def trace(self, start: Hashable, seen: Visible) -> None:
        """Note all that decides how a buffer is stored. With nothing seen, only the kernel's caller sees its order."""
        findings, params = self.findings, self.entry.region.params
        findings.byte_order |= Visible.BYTES in seen
        if seen == Visible.BYTES:
            return
        # Where the flag is false, only the parameters are noted, and the orders that were guessed stay guesses.
        pending: list[tuple[Hashable, Visible, bool]] = [(start, seen & ~Visible.BYTES, True)]
        while pending:
            if (item := pending.pop()) in self.seen:
                continue
            self.seen.add(item)
            buffer, seen, exact = item
            if Visible.DIRECTION in seen:
                pending += ((buffer, more, False) for more in self.turned.get(buffer, ()))
            # A new array runs forwards, whatever its models do.
            for s in self.followed.get(buffer, ()) if seen not in (Visible.DIRECTION, Visible.IDENTITY) else ():
                if exact:
                    (findings.told if seen else findings.returned).add(place_of(s.site))
                    if s.detail.guessed:
                        findings.guessed.add(place_of(s.site))
                pending += ((model, s.detail.depends_on if seen else seen, exact) for model in s.rest)
            if (
                isinstance(buffer, Value)
                and (mark := buffer.source)
                and mark.op is MAY_SHARE
                and mark.detail.contiguous
            ):
                continue
            if buffer in params:
                findings.parameters[params.index(buffer)] |= seen
            pending += ((source, seen, exact) for source in self.sources.get(buffer, ()))

    def who_tells(
        self, procedure: Procedure, at: Statement, result: Hashable, sources: Sequence[Hashable], tried: set[Hashable]
    ) -> _Teller:
        """To whom it matters whether the result of a statement shares memory with its sources."""
        if (at, result) in tried:
            return _Teller.NOBODY
        tried.add((at, result))
        body = self.bodies[procedure]
        origins = body.aliases.trace([*sources, *(body.aliases.kept if KEPT in body.aliases.trace(sources) else ())])
        ours, theirs = body.spread([result]), body.spread(origins, result)
        outside = [
            origin for origin in origins if isinstance(origin, int) or (origin == KEPT and procedure is not self.entry)
        ]
        if (outside and body.writes_to(ours)) or body.shows(at, ours, theirs):
            return _Teller.ANYBODY

        leaving = {*body.aliases.returned, *[KEPT] * (procedure is not self.entry or self.returns_list)}
        if ours.isdisjoint(leaving):
            return _Teller.NOBODY
        if not body.spread(origins.difference(outside), result).isdisjoint(leaving):
            return _Teller.ANYBODY
        if procedure is self.entry:
            return _Teller.CALLER if outside else _Teller.NOBODY
        told = _Teller.NOBODY
        for caller, call in self.callers[procedure] if outside else ():
            given = [call.rest[origin] if isinstance(origin, int) else origin for origin in outside]
            results = {call.results[k] for s in body.returns for k, arg in enumerate(s.args) if arg in ours}
            for each in (*results, *({KEPT} & ours)):
                told = max(told, self.who_tells(caller, call, each, given, tried))
        return told


class _Body:
    """The order in which one procedure uses its buffers."""

    def __init__(self, procedure: Procedure, aliases: Aliases) -> None:
        self.region, self.aliases = procedure.region, aliases

    @cached_property
    def returns(self) -> list[Statement]:
        return [s for s in self.region.walk() if s.op is flow.RETURN]

    @cached_property
    def places(self) -> dict[Statement, tuple[int, frozenset[Statement]]]:
        """The position of each statement that takes a buffer or calls, and the loops around it."""
        found: dict[Statement, tuple[int, frozenset[Statement]]] = {}

        def scan(region: Region, loops: frozenset[Statement]) -> None:
            for s in region.body:
                for inner in s.regions:
                    scan(inner, loops | {s} if flow.repeats(s) else loops)
                if s.takes_buffer or s.op.call or s.op.writes:
                    found[s] = len(found), loops

        scan(self.region, frozenset())
        return found

    @cached_property
    def derived(self) -> dict[Hashable, list[Hashable]]:
        found: dict[Hashable, list[Hashable]] = defaultdict(list)
        for buffer, sources in [*self.aliases.direct.items(), (KEPT, self.aliases.kept)]:
            for source in sources:
                found[source].append(buffer)
        return found

    def spread(self, starts: Iterable[Hashable], avoiding: Hashable = None) -> set[Hashable]:
        """These buffers or origins, and every buffer that comes from them."""
        found = set(pending := list(starts))
        while pending:
            pending += (new := set(self.derived.get(pending.pop(), ())) - found - {avoiding})
            found |= new
        return found

    def writes_to(self, buffers: set[Hashable]) -> list[Statement]:
        return [s for s, written in self.aliases.writes if not buffers.isdisjoint(written)]

    def _reads(self, buffers: set[Hashable]) -> list[Statement]:
        return [
            s
            for s in self.places
            if (s.op.reads or s.op is flow.RETURN) and s.op not in _MARKS
            if not buffers.isdisjoint(s.buffers(s.op.reads or [slice(None)]))
            or (KEPT in buffers and (s.op.call or s.op is flow.RETURN))
        ]

    def shows(self, made: Statement, ours: set[Hashable], theirs: set[Hashable]) -> bool:
        """Whether, after a statement, one of two sets of buffers may be written and the other then read."""
        start, around = self.places[made]
        carried = KEPT in ours or any(s.op is flow.CONTINUE and not ours.isdisjoint(s.args) for s in self.places)
        # Unless the result is carried round a loop that makes it, each iteration starts afresh.
        afresh = frozenset() if carried else around

        def may_follow(first: Statement, second: Statement, but_for: frozenset[Statement]) -> bool:
            (before, loops), (after, others) = self.places[first], self.places[second]
            return before < after or (first is second and first.op.call) or bool(loops & others - but_for)

        if any(may_follow(write, read, frozenset()) for write in self.writes_to(ours) for read in self._reads(theirs)):
            return True
        later = [s for s in self.writes_to(theirs) if self.places[s][0] >= start or self.places[s][1] & around - afresh]
        return any(may_follow(write, read, afresh) for write in later for read in self._reads(ours))
