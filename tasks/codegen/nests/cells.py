"""Keep an element that belongs to one iteration in a register, and store it once, at the iteration's end.

    x = read c, j                           x = read c, j
    for k: y = read c, j        becomes     z = for k, x { y: continue (y + ...) }
        write c, j, y + ...                 write c, j, z

Besides the time that it saves, this puts the store after every check, so a block that gives up has changed nothing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kernelyard.tasks.codegen.nests.dependence import Dependences, Place
from kernelyard.tasks.codegen.nests.operations import READ, WRITE, Iteration
from kernelyard.tasks.codegen.nests.shapes import Shapes
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import FALSE, TRUE, Constant, Region, Statement, Value, unused
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import BOOLEAN


class _State(NamedTuple):
    value: Value
    #: Whether it has been written.
    dirty: Value = FALSE
    #: Whether `value` is the element's even if it has not.
    held: bool = False


def promote_cells(body: Region, shapes: Shapes) -> tuple[Region, set[Statement]]:
    """The new body, and the accesses of cells that are left in it, which are out of their original order."""
    dependences = Dependences(body.walk(), shapes)
    cells = dependences.private_places()
    if not cells:
        return body, set()
    promoter = _Promoter({s: place for s, place in dependences.places.items() if place in cells})
    builder, region = current(), Region(body.params)
    with builder.resume(region.body):
        following = promoter.block(body.body)
        for place, state in promoter.states.items():
            offset = shapes.algebra.emit(place.offset, lambda atom: promoter.values.get(atom, atom))
            flow.choose(state.dirty, partial(promoter.access, WRITE, place, offset, state.value))
        builder.append(flow.CONTINUE, following)
    return region, promoter.reordered


class _Promoter:
    def __init__(self, cells: Mapping[Statement, Place]) -> None:
        self.cells = cells
        self.states = {place: _State(unused(place.access.type)) for place in cells.values()}
        self.values: dict[Value, Value] = {}
        self.reordered: set[Statement] = set()

    def access(self, op: Operation, place: Place, *operands: Value) -> Sequence[Value]:
        op(place.buffer, *operands, detail=place.access)
        self.reordered.add(s := current().body[-1])
        return s.results

    def _mapped(self, values: Sequence[Value]) -> list[Value]:
        return [*map(self.values.get, values, values)]

    def block(self, statements: Sequence[Statement]) -> list[Value]:
        """Emit all but the terminator, and give its operands."""
        for s in statements:
            args = self._mapped(s.args)
            if s.op.terminator:
                return args
            if s in self.cells:
                self._cell(s, args)
            elif s.op is flow.IF:
                self._if(s, args)
            elif s.op.loop:
                self._loop(s, args)
            else:
                self._put(s, args, (), s.results)
        return []

    def _put(self, s: Statement, args: Sequence[Value], regions: Sequence[Region], results: Sequence[Value]) -> None:
        current().body.append(Statement(s.op, args, s.detail, regions, s.site, results))

    def _cell(self, s: Statement, args: Sequence[Value]) -> None:
        place = self.cells[s]
        state = self.states[place]
        if s.op is WRITE:
            state = _State(args[2], TRUE, held=True)
        elif not state.held:
            (value,) = flow.choose(state.dirty, lambda: (state.value,), lambda: self.access(READ, place, args[1]))
            state = _State(value, state.dirty, held=True)
        self.states[place] = state
        self.values.update(dict.fromkeys(s.results, state.value))

    def _written(self, s: Statement) -> list[Place]:
        inside = (k for region in s.regions for k in region.walk())
        return list(dict.fromkeys(self.cells[k] for k in inside if k.op is WRITE and k in self.cells))

    def _if(self, s: Statement, args: Sequence[Value]) -> None:
        before, written, regions, ends = self.states, self._written(s), (Region(), Region()), []
        for old, region in zip(s.regions, regions, strict=True):
            self.states = dict(before)
            with current().resume(region.body):
                ends.append((self.block(old.body), self.states))
        joined: dict[tuple[Value, ...], Value] = {}

        def join(x: Value, y: Value) -> Value:
            if x is y and (isinstance(x, Constant) or x in (v for state in before.values() for v in state[:2])):
                return x
            return args[0] if x is TRUE and y is FALSE else joined.setdefault((x, y), Value(x.type))

        self.states = dict(before)
        for place in written:
            x, y = (states[place] for _, states in ends)
            self.states[place] = _State(join(x.value, y.value), join(x.dirty, y.dirty), x.held and y.held)
        for side, region in enumerate(regions):
            region.body.append(Statement(flow.YIELD, [*ends[side][0], *(pair[side] for pair in joined)]))
        self._put(s, args, regions, [*s.results, *joined.values()])

    def _loop(self, s: Statement, args: Sequence[Value]) -> None:
        before, written, iteration = self.states, self._written(s), Iteration.of(s.regions[0])
        flagged = [place for place in written if before[place].dirty is not TRUE]

        def flattened(states: Mapping[Place, _State]) -> list[Value]:
            return [*(states[place].value for place in written), *(states[place].dirty for place in flagged)]

        def renewed() -> dict[Place, _State]:
            states = before | {place: before[place]._replace(value=Value(place.access.type)) for place in written}
            return states | {place: states[place]._replace(dirty=Value(BOOLEAN)) for place in flagged}

        self.states = renewed()
        region = Region([*s.regions[0].params, *flattened(self.states)])
        with current().resume(region.body):
            self.block(iteration.statements)
            extra = flattened(self.states)
            if iteration.going is not TRUE:
                ending = s.regions[0].body[-2]
                leave = Region((), [Statement(flow.BREAK, [*self._mapped(iteration.leaving), *extra])])
                self._put(ending, self._mapped(ending.args), (ending.regions[0], leave), ())
            current().append(flow.CONTINUE, [*self._mapped(iteration.following), *extra])
        self.states = renewed()
        self._put(s, [*args, *flattened(before)], (region,), [*s.results, *flattened(self.states)])
