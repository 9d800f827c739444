"""The optimize stage: what needs types, done once for all of a job's targets."""

from __future__ import annotations

from dataclasses import replace

from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.groups import Group
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.optimize.borrowing import borrow_items
from kernelyard.tasks.optimize.branches import shape_branches
from kernelyard.tasks.optimize.checks import hoist_write_checks, version_loops
from kernelyard.tasks.optimize.errors import guard_stack, propagate_errors
from kernelyard.tasks.optimize.extremes import vectorise_extremes
from kernelyard.tasks.optimize.folds import lower_folds
from kernelyard.tasks.optimize.frames import allocate_in_frame
from kernelyard.tasks.optimize.fuse import fuse, keep_in_registers
from kernelyard.tasks.optimize.jam import jam_short_folds
from kernelyard.tasks.optimize.legality import require_legal
from kernelyard.tasks.optimize.lower import lower
from kernelyard.tasks.optimize.masks import lower_masks
from kernelyard.tasks.optimize.nests.checks import version_nests, version_plain_nests
from kernelyard.tasks.optimize.nests.signs import drop_sign_checks
from kernelyard.tasks.optimize.ownership import own_buffers
from kernelyard.tasks.optimize.recompute import recompute
from kernelyard.tasks.optimize.records import expect_few_records
from kernelyard.tasks.optimize.reuse import reuse_temporaries
from kernelyard.tasks.optimize.tags import derive_tags
from kernelyard.tasks.optimize.threads import split_loops
from kernelyard.tasks.rewrite import Pass, run_passes
from kernelyard.tasks.rewrite.dead import remove_dead


def optimize(program: Program, group: Group) -> Program:
    group = replace(group, parallel=True) if program.parallel else group
    to_loops: list[Pass] = [
        ("dead", remove_dead),
        ("extremes", derive_tags),
        ("fuse", keep_in_registers),
        ("masks", lower_masks),
        ("fuse", lower_folds),
        ("fuse", fuse),
        ("fuse", recompute),
        ("fuse", reuse_temporaries),
        ("lower", lower),
    ]
    if not group.checked:
        to_loops.append(("checks", hoist_write_checks))
    on_loops: list[Pass] = [
        ("jam", jam_short_folds),
        ("checks", drop_sign_checks),
        ("checks", version_nests),
        ("checks", version_loops),
        ("branches", shape_branches),
        ("branches", expect_few_records),
        ("dead", remove_dead),
        ("lifetimes", allocate_in_frame),
        ("lifetimes", borrow_items),
        ("lifetimes", own_buffers),
        ("errors", propagate_errors),
    ]
    if group.reassociate:
        on_loops.insert(0, ("extremes", vectorise_extremes))

    metrics.add("statements_before", program.size)
    with deep_recursion(), building(Builder(group)):
        if group.parallel:
            # A `range` loop that cannot raise may go on threads, whatever it writes.
            unchecked: list[Pass] = [
                ("checks", drop_sign_checks),
                ("checks", version_plain_nests),
                ("dead", remove_dead),
            ]
            split_loops(entry := run_passes(program.entry, to_loops + unchecked))
            entry = run_passes(entry, on_loops)
        else:
            entry = run_passes(program.entry, to_loops + on_loops)
        require_legal(entry, group)
        for procedure in entry.reachable():
            if procedure.recursive:
                guard_stack(procedure)
    optimized = replace(program, entry=entry, explicit=True)
    metrics.add("statements_after", optimized.size)
    return optimized
