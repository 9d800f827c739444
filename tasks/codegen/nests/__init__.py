"""Run the iterations of one loop in each of the author's nests side by side, in the lanes of vectors.

Each iteration keeps its operations in their order, so the answer has the same bits. docs/internals/nests.md has the
whole design; the steps are `flatten`, `hoist`, `cells`, `shapes`, `slices` and `cost` to plan, then `blocks` to write.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kernelyard.tasks.codegen.nests.blocks import Plan, run_in_blocks
from kernelyard.tasks.codegen.nests.cells import promote_cells
from kernelyard.tasks.codegen.nests.cost import MIN_GAIN, estimate, trips
from kernelyard.tasks.codegen.nests.flatten import flatten
from kernelyard.tasks.codegen.nests.hoist import hoist
from kernelyard.tasks.codegen.nests.operations import Unsuitable
from kernelyard.tasks.codegen.nests.recurrences import forward_stores
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.codegen.nests.slices import CARRIED, Reordered, Slices
from kernelyard.tasks.codegen.nests.tiles import Tiles
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import DIVIDE
from kernelyard.tasks.dialects.libm import ELEMENTARY, with_vector_form
from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.core import Procedure, Region, Statement
from kernelyard.tasks.model import metrics
from kernelyard.tasks.model.targets import Target
from kernelyard.tasks.rewrite.clone import rebuilt, replace_statements
from kernelyard.tasks.rewrite.dead import remove_dead

#: With serial statements and no inner loop, the gain is less sure.
_MIN_GAIN_IF_SERIAL = 1.6
#: An outer loop is likelier to be long, so an inner one must do better by this much.
_INNER_HANDICAP = 1.15

_TOO_SHORT, _INNER_IS_BETTER = "it is too short", "a loop inside it gains more"


class Choice(NamedTuple):
    """For a loop and all inside it."""

    #: The cycles that the loops with plans would take without them and with them, each time that this one is reached.
    before: float
    after: float
    plans: dict[Statement, Plan]


class _Copy(NamedTuple):
    """How code is changed where it only stands in for blocks."""

    #: It calls the runtime's forms of functions, as they do, so that an element's value is the same from either.
    vector_forms: bool
    #: The hint that its loops get, if any.
    hint: str


class Vectoriser:
    """For one program and target."""

    def __init__(self, target: Target) -> None:
        self.target = target
        #: Each loop that was considered, with its plan or the reason that it has none.
        self.outcomes: dict[Statement, Plan | str] = {}
        self._whole_nests: set[Statement] = set()
        self._copies: dict[tuple[Procedure, _Copy | None], Procedure] = {}

    def program(self, entry: Procedure) -> Procedure:
        """A copy of the entry and of all that it reaches."""
        with building(Builder()):
            return self._procedure(entry, None)

    def _procedure(self, procedure: Procedure, how: _Copy | None) -> Procedure:
        if (procedure, how) not in self._copies:
            self._copies[procedure, how] = copy = replace(procedure)
            plans: dict[Statement, Plan] = {}
            if loops := [] if how else list(_outermost(procedure.region)):
                aliases = Aliases(procedure.region)
                self._whole_nests.update(loops)
                plans = {k: plan for s in loops for k, plan in self._choose(s, aliases).plans.items()}
            copy.region = self._region(procedure.region, plans, procedure.name, how)
        return self._copies[procedure, how]

    def _region(self, region: Region, plans: dict[Statement, Plan], name: str, how: _Copy | None) -> Region:
        def replacement(s: Statement) -> Sequence[Statement] | None:
            hints = flow.hints_of(s)
            if isinstance(s.detail, Procedure):
                return [Statement(s.op, s.args, self._procedure(s.detail, how), (), s.site, s.results)]
            if s in plans:
                return rebuilt(lambda: self._replace(s, plans[s], name))
            if how is None and hints.cold and hints.authored:
                return self._region(Region((), [s]), {}, name, _Copy(False, "cold")).body
            if how is not None and how.hint and hints.authored:
                inner = self._region(s.regions[0], {}, name, how)
                return [Statement(s.op, s.args, hints._replace(**{how.hint: True}), (inner,), s.site, s.results)]
            return [with_vector_form(s)] if how is not None and how.vector_forms and s.op.pure else None

        return replace_statements(region, replacement)

    def _replace(self, loop: Statement, plan: Plan, name: str) -> None:
        metrics.add("loops_in_blocks")
        calls = any(s.op is ELEMENTARY for s in (*plan.prologue, *plan.slices.statements))
        # A whole nest may be too short for a block, and leave all its time to long inner loops.
        hint = "" if plan.estimate.suits_llvm and loop in self._whole_nests else "spare"
        (scalar,) = self._region(Region((), [loop]), {}, name, _Copy(calls, hint)).body
        run_in_blocks(scalar, plan, self.target, name)

    def _choose(self, loop: Statement, aliases: Aliases) -> Choice:
        inner = [self._choose(s, aliases) for s in _outermost(loop.regions[0])]
        plans = {s: plan for choice in inner for s, plan in choice.plans.items()}
        below = Choice(
            trips(loop) * sum(each.before for each in inner), trips(loop) * sum(each.after for each in inner), plans
        )
        try:
            if inner and all(choice.plans for choice in inner) and all(map(_is_ideal, plans.values())):
                raise Unsuitable(_INNER_IS_BETTER)
            plan = self._plan(loop, aliases)
            scalar, own = plan.estimate.scalar, plan.estimate.in_blocks
            covered = min(scalar, below.before / trips(loop))
            if plans and (scalar - covered * (1 - below.after / below.before)) * _INNER_HANDICAP < own:
                raise Unsuitable(_INNER_IS_BETTER)
        except Unsuitable as refusal:
            self.outcomes[loop] = str(refusal)
            return below
        self.outcomes |= dict.fromkeys(plans, "a loop around it gains more") | {loop: plan}
        return Choice(trips(loop) * scalar, trips(loop) * own, {loop: plan})

    def _plan(self, loop: Statement, aliases: Aliases, *, with_cells: bool = True) -> Plan:
        _screen(loop)
        body = remove_dead(flatten(loop))
        prologue, early, repeated = hoist(body)
        shapes = Shapes(body)
        if forwarded := forward_stores(body, shapes):
            shapes = Shapes(body)
        promoted, cells = promote_cells(body, shapes) if with_cells else (body, set())
        if promoted is not body:
            shapes = Shapes(body := remove_dead(promoted))
        reordered = Reordered(cells, early | forwarded | {s["buffer"] for s in cells})
        slices = Slices(prologue, body, shapes, reordered, aliases)
        if slices.may_lose_cells():
            return self._plan(loop, aliases, with_cells=False)
        parallel = [s for s in slices.statements if s not in slices.serial]
        is_flat = not any(s.op.loop for s in parallel)
        if is_flat and len(parallel) < 3 * MIN_GAIN * len(slices.serial) and not any(map(_is_heavy, parallel)):
            raise Unsuitable(slices.obstacle)
        tiles = Tiles(repeated, shapes, slices)
        guess = estimate(shapes, slices, tiles, self.target)
        if loop["stop"].high - loop["start"].low < guess.width:
            raise Unsuitable(_TOO_SHORT)
        if guess.scalar < guess.in_blocks * (_MIN_GAIN_IF_SERIAL if is_flat and slices.serial else MIN_GAIN):
            raise Unsuitable(slices.obstacle if slices.serial else "it would gain too little")
        return Plan(prologue, shapes, slices, tiles, guess)


def _screen(loop: Statement) -> None:
    """Refuse what is plainly hopeless, before the time goes into planning it."""
    body = loop.regions[0]
    statements, carried = body.walk(), set(loop.carried)
    loops = [s for s in statements if flow.repeats(s)]
    if loop["stop"].high - loop["start"].low < 4:
        raise Unsuitable(_TOO_SHORT)
    if not any(body.params[0] in s.args for s in statements):
        raise Unsuitable("its iterations all do the same")
    is_light = not any(s.op.call or _is_heavy(s) for s in statements)
    if all(not carried.isdisjoint(s.rest) for s in loops) if loops else carried and is_light and len(statements) < 40:
        raise Unsuitable(CARRIED)


def _is_heavy(s: Statement) -> bool:
    return bool(s.op.cost) or s.op is DIVIDE or s.detail == "sqrt"


def _is_ideal(plan: Plan) -> bool:
    """Whether no loop around it could do much better."""
    shapes, slices = plan.shapes, plan.slices
    adjacent = (shapes.is_uniform(s["offset"]) or shapes.is_adjacent(s) for s in slices.accesses(serial=False))
    return not slices.serial and all(adjacent)


def _outermost(region: Region) -> Iterator[Statement]:
    """The author's `for` loops that are in no other, less the copies that run only when a test has failed."""
    for s in region.body:
        if s.op is flow.FOR and flow.hints_of(s).authored:
            yield s
        else:
            for inner in s.regions[: 1 if s.op is flow.IF and s.detail == flow.USUALLY else None]:
                yield from _outermost(inner)
