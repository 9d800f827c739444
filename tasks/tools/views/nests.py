"""What was done to each of the author's loop nests, or why nothing was."""

from __future__ import annotations

from collections.abc import Iterator

from kernelyard.tasks.codegen.nests import Vectoriser
from kernelyard.tasks.codegen.nests.blocks import Plan
from kernelyard.tasks.codegen.nests.operations import WRITE
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.libm import ELEMENTARY
from kernelyard.tasks.dialects.threads import PARALLEL_FOR
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.tools.views.subject import Note


def nests(program: Program, target: Target) -> Iterator[Note]:
    if target.is_device:
        return
    statements = [s for procedure in program.entry.reachable() for s in procedure.region.walk()]
    # A loop that stands alone is marked only if it runs in blocks.
    nested = {k for s in statements if _is_nest(s) for k in (s, *s.regions[0].walk())}
    for s in statements:
        if s.op is PARALLEL_FOR:
            loops = (k for k in s.detail.region.body if flow.hints_of(k).authored)
            yield from (Note(k.site, "is shared among threads if its iterations are apart") for k in loops if k.site)
        elif s.op is flow.IF and s.detail == flow.USUALLY:
            cold = (k for k in s.regions[1].body if flow.hints_of(k).cold and _is_nest(k))
            yield from (Note(k.site, "has checks that are made once, before it") for k in cold if k.site)

    vectoriser = Vectoriser(target)
    vectoriser.program(program.entry)
    planned = [loop for loop, outcome in vectoriser.outcomes.items() if isinstance(outcome, Plan)]
    covered = {s for loop in planned for s in loop.regions[0].walk()}
    covered |= {k for s in list(covered) if s.op.call for callee in s.detail.reachable() for k in callee.region.walk()}
    for loop, outcome in vectoriser.outcomes.items():
        if loop.site is None or loop in covered:
            continue
        if isinstance(outcome, Plan):
            yield Note(loop.site, _described(outcome))
        elif loop in nested and not any(s in planned for s in loop.regions[0].walk()):
            yield Note(loop.site, f"does not run in blocks: {outcome}")


def _is_nest(s: Statement) -> bool:
    return flow.hints_of(s).authored and any(flow.hints_of(k).authored or k.op.call for k in s.regions[0].walk())


def _described(plan: Plan) -> str:
    slices = plan.slices
    parallel = [s for s in slices.statements if s not in slices.serial]
    looped = any(s.op.loop for s in parallel)
    features = {
        "masks": plan.shapes.divergent - slices.serial
        or any(s.op is flow.IF and not plan.shapes.is_uniform(s["condition"]) for s in parallel),
        "elements kept in registers": looped and any(s.op is not WRITE for s in slices.reordered.accesses),
        "rows copied to a tile": plan.tiles.reads,
        "vector math": any(s.op is ELEMENTARY for s in parallel),
        "a part that stays in order": slices.serial,
    }
    listed = ", ".join(name for name, present in features.items() if present)
    return f"runs {plan.estimate.width} iterations side by side" + (f", with {listed}" if listed else "")
