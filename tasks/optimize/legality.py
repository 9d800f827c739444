"""Refuse what a group does not allow. This comes after fusion, which decides what really allocates."""

from __future__ import annotations

from collections.abc import Iterator

from kernelyard.tasks.dialects import threads
from kernelyard.tasks.dialects.aliasing import PROTECTED, analyze_aliases
from kernelyard.tasks.dialects.array import PROTECT
from kernelyard.tasks.dialects.flow import CALL
from kernelyard.tasks.dialects.heap import RELEASE
from kernelyard.tasks.ir.core import Procedure, Statement
from kernelyard.tasks.ir.operations import tables
from kernelyard.tasks.model.diagnostics import CompileError, Site
from kernelyard.tasks.model.groups import Group


def _statements(
    procedure: Procedure, call: Site | None, seen: set[Procedure]
) -> Iterator[tuple[Statement, Site | None]]:
    """Every statement that a procedure reaches, with the call that first leads to it."""
    seen.add(procedure)
    for s in procedure.region.walk():
        yield s, call
        if s.op is CALL and s.detail not in seen:
            yield from _statements(s.detail, _site(s, call), seen)


def _site(s: Statement, call: Site | None) -> Site | None:
    return s.site.called_from(call) if s.site else call


def require_legal(entry: Procedure, group: Group) -> None:
    allowed = tables(group).dialects | {threads.dialect}
    statements = dict(_statements(entry, None, set()))
    for s, call in statements.items():
        dialect = s.op.dialect
        if dialect not in allowed and not s.op.pure and s.op is not RELEASE:
            site = _site(s, call)
            subject = f"`{site.label}`" if site and site.label else "this"
            raise CompileError(
                f"{subject} {dialect.refusal}, and group `{group.name}` does not allow that", dialect.hint, site
            )

    if any(s.op is PROTECT for s in statements):
        for aliases in analyze_aliases(entry).values():
            for s, buffers in aliases.writes:
                if PROTECTED in aliases.outward(buffers):
                    message = "this may write to a view that NumPy makes read-only"
                    raise CompileError(
                        message, "copy the diagonal or the broadcast array first", _site(s, statements[s])
                    )
