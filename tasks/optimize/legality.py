"""Refuse what a group does not allow. This comes after fusion, which decides what really allocates."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from kernelyard.tasks.dialects.aliasing import PROTECTED, analyze_aliases
from kernelyard.tasks.ir.core import Procedure, Statement
from kernelyard.tasks.ir.operations import tables
from kernelyard.tasks.model.diagnostics import CompileError, Site, raise_all, subject_at
from kernelyard.tasks.model.groups import Group


def _statements(
    procedure: Procedure, call: Site | None, seen: set[Procedure]
) -> Iterator[tuple[Statement, Site | None]]:
    """Every statement that a procedure reaches, with the call that first leads to it."""
    seen.add(procedure)
    for s in procedure.region.walk():
        yield s, call
        if s.op.call and s.detail not in seen:
            yield from _statements(s.detail, s.site_under(call), seen)


def require_legal(entry: Procedure, group: Group) -> None:
    calls = dict(_statements(entry, None, set()))
    raise_all([*_foreign_statements(calls, group), *_protected_writes(entry, calls)])


def _foreign_statements(calls: Mapping[Statement, Site | None], group: Group) -> Iterator[CompileError]:
    allowed = tables(group).dialects
    for s, call in calls.items():
        dialect = s.op.dialect.as_refused
        if dialect.listed_as not in allowed and not s.op.pure:
            site = s.site_under(call)
            message = f"{subject_at(site)} {dialect.refusal}, and group `{group.name}` does not allow that"
            yield CompileError(message, dialect.hint, site)


def _protected_writes(entry: Procedure, calls: Mapping[Statement, Site | None]) -> Iterator[CompileError]:
    if not any(s.op.read_only for s in calls):
        return
    for aliases in analyze_aliases(entry).values():
        for s, buffers in aliases.writes:
            if PROTECTED in aliases.caller_origins(buffers):
                message = "this may write to a view that NumPy makes read-only"
                yield CompileError(message, "copy the diagonal or the broadcast array first", s.site_under(calls[s]))
