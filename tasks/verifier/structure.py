"""Dominance, operands, types, terminators and error paths."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value
from kernelyard.tasks.ir.effects import PURE
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, OBJECT, Type

#: The types that each way out of a region hands over.
Exits = Mapping[Operation, list[Type]]


class IllFormed(Exception):
    """A pass, or whoever wrote the text, has broken a rule of the IR."""


def verify_structure(procedure: Procedure, *, typed: bool, explicit: bool) -> None:
    _Verifier(typed, explicit).region(procedure.region, {flow.RETURN: list(procedure.results) if typed else [OBJECT]})
    if explicit and procedure.recursive and procedure.region.body[0].op is not flow.STACK_LEFT:
        raise IllFormed("it is recursive, and does not start by testing the stack")


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _expect(s: Statement, what: str, values: Sequence[Value], wanted: Sequence[Type]) -> None:
    if _types(values) != list(wanted):
        raise IllFormed(f"{s.op} has {what} {_types(values)}, where {list(wanted)} is wanted")


class _Verifier:
    def __init__(self, typed: bool, explicit: bool) -> None:
        self._typed, self._explicit = typed, explicit
        self._defined: set[Value] = set()
        #: The values that dominate this point, in order.
        self._visible: dict[Value, None] = {}

    def region(self, region: Region, exits: Exits) -> None:
        before = len(self._visible)
        self._define(region.params)
        if not region.body or not region.body[-1].op.terminator:
            raise IllFormed("a region does not end in a terminator")
        for s, following in zip(region.body, [*region.body[1:], None], strict=True):
            if s.op.terminator and s is not region.body[-1]:
                raise IllFormed(f"{s.op} is not last in its region")
            if not all(isinstance(arg, Constant) or arg in self._visible for arg in s.args):
                raise IllFormed(f"{s.op} uses a value whose definition does not dominate it")
            self._statement(s, self._without_status(s, following), exits)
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

    def _without_status(self, s: Statement, following: Statement | None) -> Sequence[Value]:
        """A statement's results. Once errors are explicit, one that may fail also has a status, to be propagated."""
        if not (self._explicit and s.op.has_status):
            return s.results
        if following is None or following.op is not flow.PROPAGATE or list(following.args) != list(s.results[-1:]):
            raise IllFormed(f"{s.op} may fail, and its status is not propagated")
        return s.results[:-1]

    def _statement(self, s: Statement, results: Sequence[Value], exits: Exits) -> None:
        op = s.op
        if len(s.args) < op.fixed or (len(s.args) > op.fixed and not op.variadic):
            raise IllFormed(f"{op} takes ({', '.join(op.operands)}), and is given {len(s.args)} operands")
        if "condition" in op.positions or op is flow.PROPAGATE:
            _expect(s, "the condition", s.args[:1], [BOOLEAN if self._typed else OBJECT])
        if op in flow.JUMPS or op is flow.RETURN:
            if op not in exits:
                raise IllFormed(f"{op} has nothing to leave")
            _expect(s, "operands", s.args, exits[op])
        elif op.call:
            _expect(s, "operands", s.rest, _types(s.detail.region.params))
            if op is flow.CALL:
                _expect(s, "results", results, s.detail.results)
        elif not s.regions and (kind := op.infer(s.detail, *s.args)) is not None:
            _expect(s, "results", results, [kind])
            if op.commutative:
                _expect(s, "operands", s.args, [s.args[0].type] * 2)
            buffers = [arg for arg in s.args if arg.type is BUFFER]
            if op.pure and kind is BUFFER and (len(buffers) > 1 or buffers != s.buffers(op.aliases)):
                raise IllFormed(f"{op} is pure, so its buffer must be a constant, or alias its one buffer operand")
        if s.regions or op.loop or op.branch:
            self._regions(s, exits)

    def _regions(self, s: Statement, exits: Exits) -> None:
        if len(s.regions) != (2 if s.op.branch and "condition" in s.op.positions else 1):
            raise IllFormed(f"{s.op} has {len(s.regions)} regions")
        if self._typed and (s.op.loop or s.op.branch) and s.op.effects != PURE:
            raise IllFormed(f"{s.op} is a branch or a loop, so it cannot have effects of its own")
        results = _types(s.results)
        params: list[Type] = [INT64] * len(s.op.counters(s.args)) if s.op.counters else []
        if s.op.loop:
            _expect(s, "initial values", s.rest, results)
            params = [*(params if self._typed else [OBJECT] * s.op.fixed), *results]
            exits = {flow.RETURN: exits[flow.RETURN]} if flow.RETURN in exits else {}
            exits = {**exits, flow.BREAK: results, flow.CONTINUE: results}
        elif s.op.branch:
            exits = {**exits, flow.YIELD: results}
        elif s.op.yields is not None:
            exits = {flow.YIELD: s.op.yields(s.detail)}
        else:
            raise IllFormed(f"{s.op} takes no region")
        for region in s.regions:
            _expect(s, "parameters", region.params, params)
            self.region(region, exits)
