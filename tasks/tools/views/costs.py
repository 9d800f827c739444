"""What optimising could not remove: allocations, and checks inside loops."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelyard.tasks.dialects import flow, heap, lists
from kernelyard.tasks.dialects.aliasing import analyze_aliases
from kernelyard.tasks.ir.core import Procedure, Region, Statement, Value
from kernelyard.tasks.ir.units import Program
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.tools.views.subject import Note


def costs(program: Program) -> Iterator[Note]:
    return _Survey(program).procedure(program.entry, None, False, frozenset())


def _described(failure: flow.Failure) -> str:
    """The exception's class, and its message if it has one, with `_` for each number."""
    template = "".join(failure.arguments[:1])
    if not template or not template.isprintable():  # A control character marks an argument that is not text.
        return failure.exception.name
    message = re.sub(r"\{\d[^{}]*\}", "_", template)
    return f"{failure.exception.name}: {message}"


class _Survey:
    def __init__(self, program: Program) -> None:
        found = analyze_aliases(program.entry)
        self._kept = {origin for each in found.values() for origin in each.trace([*each.returned, *each.kept])}
        self._seen: set[tuple[Procedure, bool, frozenset[int]]] = set()

    def procedure(
        self, procedure: Procedure, call: Site | None, looping: bool, moving: frozenset[int]
    ) -> Iterator[Note]:
        """`moving` has the positions of the parameters that change as some caller loops."""
        if (procedure, looping, moving) not in self._seen:
            self._seen.add((procedure, looping, moving))
            varying = {procedure.region.params[position] for position in moving}
            yield from self._region(procedure.region, call, looping, varying)

    def _region(self, region: Region, call: Site | None, looping: bool, varying: set[Value]) -> Iterator[Note]:
        for s in region.body:
            site = s.site_under(call)
            if looping and not (s.op.pure and varying.isdisjoint(s.args)):
                varying.update(s.results)
            if site is not None and (text := self._cost(s, looping, varying)):
                yield Note(site, text)
            if s.op is flow.CALL:
                moving = frozenset(position for position, arg in enumerate(s.args) if arg in varying)
                yield from self.procedure(s.detail, site, looping, moving)
            elif not getattr(s.detail, "cold", False):
                for inner in s.regions:
                    varying.update(inner.params)
                    yield from self._region(inner, call, looping or flow.repeats(s), varying)

    def _cost(self, s: Statement, looping: bool, varying: set[Value]) -> str | None:
        if s.op is flow.CHECK and s["condition"] in varying:
            return f"a check stays in the loop: {_described(s.detail)}"
        if s.op is heap.STAGE:
            return "allocates a temporary if the arrays overlap"
        if s.op.allocates and s.op.counted:
            what = "a list" if s.op is lists.NEW_LIST else "a result" if s in self._kept else "a temporary"
            return f"allocates {what}{' in a loop' * looping}"
        return None
