"""Refuse the uses of memory that are plainly wrong when every thread runs the whole kernel.

    out[0] = 0.0                  every thread would repeat it, some after others have gone on
    top = x[0]                    another thread may have reached `x[i] /= top` already
    for i in prange(n):
        out[0] += x[i]            all iterations read and write one element

That the iterations are otherwise independent is what the author promises by writing `prange`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kernelyard.tasks.cuda.grid import GRID
from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.aliasing import Aliases
from kernelyard.tasks.dialects.arith import ADD, EQUAL, MUL, SUB, strip_within
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.model.diagnostics import CompileError, Site

#: What a value may depend on: positions among its procedure's parameters, and the grid's counter.
Sources = frozenset[int]
_COUNTER = -1


class _Use(NamedTuple):
    """A read or a write of an array, in the terms of one procedure's parameters."""

    array: int
    writes: bool
    #: What decides the element.
    address: Sources
    in_grid: bool


def require_no_races(entry: Procedure, aliases: dict[Procedure, Aliases]) -> None:
    found: dict[Procedure, dict[_Use, Site | None]] = {}
    uses = _Uses(entry, aliases, found).sites
    written = {use.array for use in uses if use.in_grid and use.writes}
    read = {use.array for use in uses if use.in_grid and not use.writes}
    for use, site in uses.items():
        if use.writes and not use.in_grid:
            raise CompileError(
                "this writes to an array outside the `prange` loop, so every thread of a GPU would repeat it",
                "move it into the loop, or do it before or after the launch",
                site,
            )
    for use, site in uses.items():
        if not use.in_grid and use.array in written:
            raise CompileError(
                "this reads, outside the `prange` loop, an array that other threads of a GPU are writing inside it",
                "pass the value as an argument, or write to another array",
                site,
            )
        if use.writes and _COUNTER not in use.address and use.array in read:
            raise CompileError(
                "every iteration of the `prange` loop writes this same element of an array that it also reads, "
                "and on a GPU they all run at once",
                "give each iteration elements of its own, and reduce them after the launch",
                site,
            )


class _Uses:
    """Every distinct use by a procedure and its callees, with the place of the first."""

    def __init__(
        self, procedure: Procedure, aliases: dict[Procedure, Aliases], found: dict[Procedure, dict[_Use, Site | None]]
    ) -> None:
        self.sites = found[procedure] = {}
        self._own, self._aliases, self._found = aliases[procedure], aliases, found
        self._sources = {param: frozenset([k]) for k, param in enumerate(procedure.region.params)}
        self._counter: Value | None = None
        self._scan(procedure.region, frozenset())

    def _of(self, values: Iterable[Value]) -> Sources:
        return frozenset().union(*(self._sources.get(value, ()) for value in values))

    def _scan(self, region: Region, guard: Sources) -> None:
        for s in region.body:
            if s.op is GRID:
                self._counter = s.regions[0].params[0]
                self._sources[self._counter] = frozenset([_COUNTER])
                self._scan(s.regions[0], guard)
                self._counter = None
                continue
            sources = self._of(arg for inner in Region((), [s]).walk() for arg in inner.args)
            self._sources.update(dict.fromkeys(s.results, sources))
            for position, inner in enumerate(s.regions):
                self._sources.update(dict.fromkeys(inner.params, sources))
                for counter, span in zip(inner.params, s.op.counters(s.args) if s.op.counters else (), strict=False):
                    self._sources[counter] = self._of(span)
                alone = position == 0 and s.op is flow.IF and self._picks_one_iteration(s["condition"])
                self._scan(inner, guard | {_COUNTER} if alone else guard)
            for buffer, writes, address, in_grid, site in self._touched(s):
                for array in sorted(origin for origin in self._own.origins(buffer) if isinstance(origin, int)):
                    use = _Use(array, writes, address | guard, in_grid or self._counter is not None)
                    self.sites.setdefault(use, site)

    def _picks_one_iteration(self, condition: Value) -> bool:
        """As `i == 0` does."""
        operands = condition.operands_if(EQUAL)
        # The variable of a `prange` with a step is a sum and a product away from the counter.
        while len(moving := [strip_within(x) for x in operands or () if _COUNTER in self._of([x])]) == 1:
            if moving[0] is self._counter:
                return True
            operands = moving[0].operands_if(ADD) or moving[0].operands_if(SUB) or moving[0].operands_if(MUL)
        return False

    def _touched(self, s: Statement) -> Iterator[tuple[Value, bool, Sources, bool, Site | None]]:
        if s.op.call:
            if s.detail not in self._found:
                _Uses(s.detail, self._aliases, self._found)
            for use, site in self._found[s.detail].items():
                address = self._of(s.rest[k] for k in use.address - {_COUNTER}) | (use.address & {_COUNTER})
                yield s.rest[use.array], use.writes, address, use.in_grid, site.called_from(s.site) if site else s.site
        elif not s.regions:
            views = s.op.touches(s) if s.op.touches else ()
            located = [value for view in views for value in (view.buffer, view.offset, *view.shape, *view.strides)]
            address = self._of(located or s.args)
            for writes, operands in ((False, s.op.reads), (True, s.op.writes)):
                yield from ((buffer, writes, address, False, s.site) for buffer in s.buffers(operands))
