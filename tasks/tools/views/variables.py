"""Each variable's type, and where paths with different types join.

The functions are parsed again, with a `note` statement at each assignment and on both sides of each join. Analysis
turns those into statements that hold types, so only its last round over a loop leaves any.
"""

from __future__ import annotations

import ast
import enum
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.terms import UNBOUND_TYPE, Iteration, Term, type_of
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Region, Statement, Value
from kernelyard.tasks.ir.operations import Dialect, Operation
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.parse import parse
from kernelyard.tasks.rewrite import run_passes
from kernelyard.tasks.rewrite.dead import remove_dead
from kernelyard.tasks.tools.views.subject import Note, Subject

dialect = Dialect("notes")

#: The detail is a role, a variable's name and, after analysis, its type.
NOTE = dialect.define("note", "*value")


class _Role(enum.Enum):
    ASSIGNED = enum.auto()
    ARRIVING = enum.auto()
    JOINED = enum.auto()


@dialect.lowers(NOTE)
def _lower(s: Statement, term: Term) -> Sequence[Term]:
    kind = "an iterator" if isinstance(term, Iteration) else type_of(term)
    if kind is not UNBOUND_TYPE:
        analysis().append(NOTE, (), (), (*s.detail, str(kind)))
    return ()


class _Observer:
    """Notes assignments, and remembers which variable each joined value is."""

    def __init__(self, function: Function) -> None:
        self._key = function.key
        self.names: dict[Value, str] = {}

    def assigned(self, target: ast.Name | ast.arg, value: Value) -> None:
        name = target.id if isinstance(target, ast.Name) else target.arg
        site = Site(self._key, target.lineno, target.col_offset, target.lineno, target.end_col_offset or 0)
        current().body.append(Statement(NOTE, (value,), (_Role.ASSIGNED, name), (), site))

    def joined(self, name: str, result: Value) -> None:
        self.names[result] = name


class _Noted(Region):
    """Analysis inlines and unrolls by counting what this walks over, and the notes must not sway it."""

    def walk(self) -> list[Statement]:
        return [s for s in super().walk() if s.op is not NOTE]


def _with_joins(region: Region, names: Mapping[Value, str], exits: Mapping[Operation, Statement]) -> Region:
    def notes(role: _Role, join: Statement, values: Sequence[Value]) -> list[Statement]:
        # Some results are no variable's, such as those that say how a `try` was left.
        pairs = [pair for pair in zip(join.results[::-1], values[::-1], strict=False) if pair[0] in names]
        return [Statement(NOTE, (value,), (role, names[result]), (), join.site) for result, value in pairs][::-1]

    body: list[Statement] = []
    for s in region.body:
        if s.op.loop:
            inner = _with_joins(s.regions[0], names, {flow.BREAK: s, flow.CONTINUE: s})
            inner.body[:0] = notes(_Role.JOINED, s, inner.params)
            body += [*notes(_Role.ARRIVING, s, s.args), s.with_regions([inner])]
        elif s.regions:
            branches = [_with_joins(inner, names, {**exits, flow.YIELD: s}) for inner in s.regions]
            body += [s.with_regions(branches), *notes(_Role.JOINED, s, s.results)]
        else:
            body += [*(notes(_Role.ARRIVING, exits[s.op], s.args) if s.op in exits else ()), s]
    return _Noted(region.params, body)


def _noted(function: Function) -> Unit:
    observer = _Observer(function)
    procedure = parse(function, observer).entry
    # A variable that nothing reads after a join is not joined there.
    procedure = run_passes(procedure, [("dead", remove_dead)])
    for each in procedure.reachable():
        each.region = _with_joins(each.region, observer.names, {})
    return Unit(procedure, function.key, function.defaults, function.options)


def variables(subject: Subject) -> Iterator[Note]:
    group = replace(subject.group, dialects=(*subject.group.dialects, f"{__name__}:dialect"))
    units = {key: _noted(function) for key, function in subject.functions.items()}
    for procedure in analyze(units, subject.entry, subject.signature, group).entry.reachable():
        joins: dict[tuple[Site, str], dict[_Role, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        for s in procedure.region.walk():
            if s.op is NOTE and s.site is not None:
                role, name, kind = s.detail
                if role is _Role.ASSIGNED:
                    yield Note(s.site, kind, name)
                else:
                    joins[s.site, name][role][kind] = None
        for (site, name), kinds in joins.items():
            joined = kinds[_Role.JOINED]
            if joined and any(kind not in joined for kind in kinds[_Role.ARRIVING]):
                what = f"`{name}`" if name.isidentifier() else "the value"
                yield Note(site, f"{what} joins as {' or '.join(joined)}")
