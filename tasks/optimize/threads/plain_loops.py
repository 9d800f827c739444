"""Which `range` loops may go on threads although their author did not write `prange`: those where nothing can tell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import is_float
from kernelyard.tasks.ir.core import Procedure, Region, Statement
from kernelyard.tasks.optimize.threads.reductions import CheckedTotal, Reduction


def _reached(region: Region) -> Iterator[Statement]:
    for s in region.walk():
        yield s
        if s.op.call:
            yield from (inner for procedure in s.detail.reachable() for inner in procedure.region.walk())


def is_plain_nest(s: Statement) -> bool:
    """Whether it is the author's loop around others, none of which is a `prange`."""
    hints = flow.hints_of(s)
    if s.op is not flow.FOR or not hints.authored or hints.cold or hints.parallel:
        return False
    loops = [inner for inner in _reached(s.regions[0]) if flow.repeats(inner)]
    return any(flow.hints_of(inner).authored for inner in loops) and not any(flow.hints_of(k).parallel for k in loops)


def called_in_loops(entry: Procedure) -> set[Procedure]:
    """Their loops are likely short, and are better inlined into the nest that calls them."""
    loops = (s for procedure in entry.reachable() for s in procedure.region.walk() if flow.hints_of(s).authored)
    counted = (s for s in loops if any(s.regions[0].params[0] in k.args for k in s.regions[0].walk()) if s.op.counters)
    return {callee for s in counted for k in s.regions[0].walk() if k.op.call for callee in k.detail.reachable()}


def keeps_results(loop: Statement, reductions: Sequence[Reduction], aliases: Aliases) -> bool:
    """Whether its pieces give the same bits as it does, and leave the same writes if one of them raises."""
    kinds = zip(loop.results, reductions, strict=True)
    if any(is_float(result.type) or isinstance(reduction, CheckedTotal) for result, reduction in kinds):
        return False
    if not any(s.op.raises and not s.op.call and not s.op.allocates for s in _reached(loop.regions[0])):
        return True
    # A piece that starts from another value than the loop would have had there may raise where the loop does not.
    inside = set(loop.regions[0].walk())
    written = (buffer for s, buffers in aliases.writes if s in inside for buffer in buffers)
    return not loop.results and aliases.is_unseen(written)
