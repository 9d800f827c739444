"""The optimize stage: what needs types, done once for all of a job's targets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from kernelyard.tasks import metrics
from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.core import Region
from kernelyard.tasks.ir.groups import Group
from kernelyard.tasks.ir.units import Program, deep_recursion
from kernelyard.tasks.optimize.checks import hoist_write_checks, version_loops
from kernelyard.tasks.optimize.fuse import fuse
from kernelyard.tasks.optimize.legality import require_legal
from kernelyard.tasks.optimize.lifetimes import release_buffers
from kernelyard.tasks.optimize.lower import lower
from kernelyard.tasks.rewrite import run_passes
from kernelyard.tasks.rewrite.dead import remove_dead


def optimize(program: Program, group: Group) -> Program:
    passes: list[tuple[str, Callable[[Region], Region]]] = [("dead", remove_dead), ("fuse", fuse), ("lower", lower)]
    if not group.checked:
        passes.append(("checks", hoist_write_checks))
    passes += [("checks", version_loops), ("dead", remove_dead), ("lifetimes", release_buffers)]

    metrics.add("statements_before", program.size)
    with deep_recursion(), building(Builder(group)):
        optimized = replace(program, entry=run_passes(program.entry, passes))
        require_legal(optimized.entry, group)
    metrics.add("statements_after", optimized.size)
    return optimized
