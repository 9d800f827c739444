"""Refuse the programs that no GPU launch can run, whatever their loops."""

from __future__ import annotations

from kernelyard.tasks.dialects import catching
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.ir.operations import load_dialect
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.diagnostics import CompileError, Site, raise_all, subject_at
from kernelyard.tasks.model.groups import GROUPS, Group
from kernelyard.tasks.model.object_types import is_plain
from kernelyard.tasks.model.targets import Target


def call_sites(entry: Procedure) -> dict[Procedure, Site | None]:
    """Every procedure that the entry reaches, with the chain of calls that first leads to it. Refuses a cycle."""
    sites: dict[Procedure, Site | None] = {}

    def visit(procedure: Procedure, call: Site | None, callers: tuple[Procedure, ...]) -> None:
        if procedure in callers:
            # A GPU thread has a small stack, and no way to notice that it has run out.
            raise CompileError("this call is recursive, and a GPU does not allow that", "write it as a loop", call)
        if procedure not in sites:
            sites[procedure] = call
            for s in procedure.region.walk():
                if s.op.call:
                    visit(s.detail, s.site_under(call), (*callers, procedure))

    visit(entry, None, ())
    return sites


def require_launchable(program: Program, target: Target, group: Group) -> None:
    # Of a user's dialect, the emitter checks what it calls.
    lacking = set(group.dialects).intersection(GROUPS["numpy"].dialects).difference(target.dialects or group.dialects)
    dialects = set(map(load_dialect, lacking))
    raise_all(
        CompileError(
            f"{subject_at(s.site_under(call))} {s.op.dialect.as_refused.refusal}, "
            f"and target `{target.name}` does not allow that",
            "pass the array in and use group `loops`, or give the kernel only CPU `targets`",
            s.site_under(call),
        )
        for procedure, call in call_sites(program.entry).items()
        for s in procedure.region.walk()
        if s.op.dialect.listed_as in dialects and not s.op.pure
    )
    for procedure, call in call_sites(program.entry).items():
        if first := next((s for s in procedure.region.body if s.op is catching.CATCH), None):
            raise CompileError("a GPU does not allow `try`", "test for the condition instead", first.site_under(call))
    if lacking:
        raise CompileError(
            f"target `{target.name}` takes kernels of group `loops`, not of group `{group.name}`",
            'set `groups = ["loops"]` for this kernel, or give it only CPU `targets`',
        )
    if held := [kind for kind in program.parameters if not is_plain(kind)]:
        raise CompileError(f"the kernel takes a `{held[0]}`, and a GPU takes only numbers, arrays and tuples of them")
