"""Whether a program needs LLVM's optimiser, which takes as long as all the rest of a job."""

from __future__ import annotations

import math
from collections.abc import Iterable

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Procedure, Region, Statement


def needs_optimiser(procedures: Iterable[Procedure]) -> bool:
    """It does if time may go to the author's own scalar code: in recursion, or in an innermost loop."""
    return any(
        procedure.recursive
        or any(_is_user_loop(s) and not _has_array_work(s.regions[0]) for s in procedure.region.walk())
        for procedure in procedures
    )


def _is_user_loop(s: Statement) -> bool:
    return s.op.loop and flow.hints_of(s).authored


def _has_array_work(region: Region) -> bool:
    """Whether it holds a loop, a routine or an allocation, beside which its scalar work counts for little."""
    return any(_is_array_work(s) for s in region.body)


def _is_array_work(s: Statement) -> bool:
    if s.op.call:
        return any(map(flow.repeats, s.detail.region.walk()))
    if s.op.cost == math.inf or s.op.allocates or flow.repeats(s):
        return True
    return any(map(_has_array_work, s.regions))
