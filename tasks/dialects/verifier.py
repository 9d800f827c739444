"""What every pass may assume of IR, checked. The tests run this; a build does not pay for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.array import ASSIGN, accesses
from kernelyard.tasks.dialects.heap import GENERATE
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.ir.units import Program, Unit
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.model.types import BOOLEAN, INT64, OBJECT, Type

#: The types that each way out of a region hands over.
Exits = Mapping[Operation, list[Type]]


class IllFormed(Exception):
    """A pass, or whoever wrote the text, has broken a rule of the IR."""


def verify(ir: Unit | Program) -> None:
    typed = isinstance(ir, Program)
    with deep_recursion():
        for procedure in ir.entry.reachable():
            try:
                _Verifier(typed).region(procedure.region, {flow.RETURN: list(procedure.results) if typed else [OBJECT]})
            except IllFormed as error:
                raise IllFormed(f"in `{procedure.name}`: {error}") from None


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _expect(s: Statement, what: str, values: Sequence[Value], wanted: Sequence[Type]) -> None:
    if _types(values) != list(wanted):
        raise IllFormed(f"{s.op} has {what} {_types(values)}, where {list(wanted)} is wanted")


class _Verifier:
    def __init__(self, typed: bool) -> None:
        self._typed = typed
        self._defined: set[Value] = set()
        #: The values that dominate this point, in order.
        self._visible: dict[Value, None] = {}

    def region(self, region: Region, exits: Exits) -> None:
        before = len(self._visible)
        self._define(region.params)
        if not region.body or not region.body[-1].op.terminator:
            raise IllFormed("a region does not end in a terminator")
        for s in region.body:
            if s.op.terminator and s is not region.body[-1]:
                raise IllFormed(f"{s.op} is not last in its region")
            if not all(isinstance(arg, Constant) or arg in self._visible for arg in s.args):
                raise IllFormed(f"{s.op} uses a value whose definition does not dominate it")
            self._statement(s, exits)
            self._define(s.results)
        while len(self._visible) > before:
            self._visible.popitem()

    def _define(self, values: Sequence[Value]) -> None:
        for value in values:
            if value in self._defined:
                raise IllFormed("a value is defined twice")
            if (value.type is OBJECT) == self._typed:
                raise IllFormed(f"{'typed' if self._typed else 'untyped'} IR has a value of type {value.type}")
            self._defined.add(value)
            self._visible[value] = None

    def _statement(self, s: Statement, exits: Exits) -> None:
        op = s.op
        if op in (flow.YIELD, flow.BREAK, flow.CONTINUE, flow.RETURN):
            if op not in exits:
                raise IllFormed(f"{op} has nothing to leave")
            _expect(s, "operands", s.args, exits[op])
        elif op is flow.CALL:
            _expect(s, "operands", s.args, _types(s.detail.region.params))
            _expect(s, "results", s.results, s.detail.results)
        elif op is flow.IF or op is flow.CHECK:
            _expect(s, "the condition", s.args[:1], [BOOLEAN if self._typed else OBJECT])
        elif not s.regions and (kind := op.infer(s.detail, *s.args)) is not None:
            _expect(s, "results", s.results, [kind])
            if op.commutative:
                _expect(s, "operands", s.args, [s.args[0].type] * 2)
        if s.regions or op.loop or op is flow.IF:
            self._regions(s, exits)

    def _regions(self, s: Statement, exits: Exits) -> None:
        if len(s.regions) != (2 if s.op is flow.IF else 1):
            raise IllFormed(f"{s.op} has {len(s.regions)} regions")
        results = _types(s.results)
        params: list[Type] = [INT64] * len(s.op.counters(s.args)) if s.op.counters else []
        if s.op.loop:
            _expect(s, "initial values", s.args[len(s.args) - len(results) :], results)
            params = [*(params if self._typed else [OBJECT] * (len(s.args) - len(results))), *results]
            exits = {flow.RETURN: exits[flow.RETURN]} if flow.RETURN in exits else {}
            exits = {**exits, flow.BREAK: results, flow.CONTINUE: results}
        elif s.op is GENERATE or s.op is ASSIGN:
            exits = {flow.YIELD: [access.type for access in accesses(s.detail)]}
        else:
            exits = {**exits, flow.YIELD: results}
        for region in s.regions:
            _expect(s, "parameters", region.params, params)
            self.region(region, exits)
