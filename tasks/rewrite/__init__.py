"""The rewrite stage: what is sound without types, done once for all of a function's signatures."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.core import Procedure, Region, Statement
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.rewrite.clone import Cloner, replace_statements
from kernelyard.tasks.rewrite.dead import remove_dead

#: A name for its timing, and a function from one procedure's body to a new one.
Pass = tuple[str, Callable[[Region], Region]]


def rewrite(unit: Unit, group: Group) -> Unit:
    """Fold constants, drop the branches that they decide, and remove what is dead."""

    def fold(region: Region) -> Region:
        with building(Builder(group)):
            return Cloner().region(region)

    metrics.add("statements_before", unit.size)
    with deep_recursion():
        rewritten = replace(unit, entry=run_passes(unit.entry, [("fold", fold), ("dead", remove_dead)]))
    metrics.add("statements_after", rewritten.size)
    return rewritten


def run_passes(entry: Procedure, passes: Sequence[Pass]) -> Procedure:
    """Copies of a procedure and of all that it reaches, with each body put through the passes in turn."""
    copies = {procedure: replace(procedure) for procedure in entry.reachable()}

    def redirect(s: Statement) -> list[Statement] | None:
        if isinstance(s.detail, Procedure):
            return [Statement(s.op, s.args, copies[s.detail], (), s.site, s.results)]
        return None

    for name, run in passes:
        with metrics.timed(f"pass_{name}"):
            for copy in copies.values():
                copy.region = run(copy.region)
    if len(copies) > 1 or entry.recursive:
        for copy in copies.values():
            copy.region = replace_statements(copy.region, redirect)
    return copies[entry]
