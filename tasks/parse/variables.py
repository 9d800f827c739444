"""The SSA value of each variable, and how branches and loops join them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, Protocol

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.builder import Builder
from kernelyard.tasks.ir.core import Constant, Procedure, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import OBJECT

UNBOUND = Constant(OBJECT, py.Unbound.UNBOUND)


def literal(value: object) -> Value:
    return Constant(OBJECT, value)


class Observer(Protocol):
    """Is told which variable each value belongs to, which the IR does not record."""

    def assigned(self, target: ast.Name | ast.arg, value: Value) -> None:
        """A variable or parameter takes a value, at the point that the current builder has reached."""

    def joined(self, name: str, result: Value) -> None:
        """A result of a branch or loop is the new value of a variable."""


@dataclass(frozen=True, eq=False)
class NestedFunction:
    """A nested `def` or lambda that is parsed, but has not yet captured the values of its variables."""

    definition: ast.FunctionDef | ast.Lambda
    procedure: Procedure
    captured: Sequence[str]
    defaults: Sequence[Value]
    #: How many variables of comprehensions were in scope where it was written.
    comprehension_depth: int


class Loop(NamedTuple):
    op: Operation
    carried: Sequence[str]


class _BranchEnd(NamedTuple):
    """A branch that control reaches the end of."""

    region: Region
    values: dict[str, Value]
    refused: bool


class Variables:
    def __init__(self, builder: Builder, observer: Observer | None) -> None:
        self.builder = builder
        self.observer = observer
        #: Every local variable has an entry from the start, so a name without one is a global.
        self.values: dict[str, Value] = {}
        self.maybe_unbound: set[Value] = {UNBOUND}
        #: The names in the function's `del` statements.
        self.deleted: set[str] = set()
        #: The nested function that a variable holds, by the placeholder that is its value. See `closures.py`.
        self.functions: dict[Value, NestedFunction] = {}
        #: The results of branches that may be such a placeholder, with the functions that they have lost track of.
        self.lost: dict[Value, list[NestedFunction]] = {}
        #: The enclosing loops, innermost last.
        self.loops: list[Loop] = []
        #: Whether this point follows unsupported code in a branch, inside the innermost loop if there is one.
        #: The kernel still compiles if analysis never takes that branch.
        self.in_refused_branch = False
        self._in_branch = False
        self._temporaries = 0

    def temporary(self, value: Value) -> str:
        """A new variable, with a name that no source can spell."""
        self._temporaries += 1
        self.values[name := f".{self._temporaries}"] = value
        return name

    def note_refusal(self) -> None:
        self.in_refused_branch = self._in_branch

    def branch(self, condition: Value, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        """Emit an `if` whose results are the variables that its branches change."""
        builder, before = self.builder, self.values
        was_in_branch, was_refused = self._in_branch, self.in_refused_branch
        regions = Region(), Region()
        ends: list[_BranchEnd] = []
        for region, parse in zip(regions, (then, otherwise), strict=True):
            self.values, self._in_branch, self.in_refused_branch = dict(before), True, was_refused
            with builder.inside(region):
                parse()
                ends.append(_BranchEnd(region, self.values, self.in_refused_branch))
        self.values, self._in_branch = dict(before), was_in_branch
        self.in_refused_branch = was_in_branch and all(end.refused for end in ends)

        changed = self._changed(before, ends)
        for end in ends:
            end.region.body.append(Statement(flow.YIELD, [end.values[name] for name in changed]))
        results = builder.append(flow.IF, (condition,), [OBJECT] * len(changed), None, regions)
        if not ends:
            builder.terminate(flow.UNREACHABLE)
        for name, result in zip(changed, results, strict=True):
            self.values[name] = result
            if any(end.values[name] in self.maybe_unbound for end in ends):
                self.maybe_unbound.add(result)
            if self.functions and (lost := [each for end in ends for each in self._held_by(end.values[name])]):
                self.lost[result] = lost
        self._report_joins(changed, results)

    def _held_by(self, value: Value) -> list[NestedFunction]:
        return [self.functions[value]] if value in self.functions else self.lost.get(value, [])

    def _changed(self, before: dict[str, Value], ends: Sequence[_BranchEnd]) -> list[str]:
        changed = {
            name
            for _, values, refused in ends
            for name, value in before.items()
            # A join loses track of a nested function. A branch that can never be compiled must not cause that.
            if values[name] is not value and not (refused and value in self.functions)
        }
        return [name for name in before if name in changed]

    def attempt(self, body: Callable[[], object]) -> Value:
        """Emit the body of a `try`, and return whether it ran to its end. If not, what it changed is unbound."""
        ended = self.temporary(UNBOUND)
        before, region, ends = self.values, Region(), []
        self.values = before | {ended: literal(True)}
        with self.builder.inside(region):
            body()
            ends.append(_BranchEnd(region, self.values, False))
        changed = self._changed(before, ends)
        if ends:
            region.body.append(Statement(flow.YIELD, [self.values[name] for name in changed]))
        results = self.builder.append(py.ATTEMPT, (), [OBJECT] * len(changed), None, (region,))
        self.values = before | dict(zip(changed, results, strict=True))
        self.maybe_unbound.update(results)
        return py.IS_BOUND(self.values.pop(ended))

    def choose(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        """Emit an `if` for a conditional expression, and return its value."""
        name = self.temporary(UNBOUND)

        def keep(value: Value) -> None:
            self.values[name] = value

        self.branch(condition, lambda: keep(then()), lambda: keep(otherwise()))
        return self.values.pop(name)

    def loop(self, op: Operation, operands: Sequence[Value], carried: Sequence[str], body: Callable[..., None]) -> None:
        """Emit a loop that carries the named variables. `body` takes a parameter for each operand."""
        builder, before = self.builder, self.values
        initial = [before[name] for name in carried]
        region = Region([Value(OBJECT) for _ in range(len(operands) + len(carried))])

        def bind(values: Sequence[Value]) -> None:
            self.values = before | dict(zip(carried, values, strict=True))
            for name, value in zip(carried, values, strict=True):
                if before[name] in self.maybe_unbound or name in self.deleted:
                    self.maybe_unbound.add(value)

        bind(region.params[len(operands) :])
        outside = self._in_branch, self.in_refused_branch
        self._in_branch = self.in_refused_branch = False
        self.loops.append(Loop(op, carried))
        with builder.inside(region):
            body(*region.params[: len(operands)])
            self.leave(flow.CONTINUE)
        self.loops.pop()
        self._in_branch, self.in_refused_branch = outside
        results = builder.append(op, [*operands, *initial], [OBJECT] * len(carried), None, (region,))
        bind(results)
        self._report_joins(carried, results)

    def leave(self, op: Operation) -> NoReturn:
        """End this iteration of the innermost loop, with `flow.BREAK` or `flow.CONTINUE`."""
        loop = self.loops[-1]
        if self.in_refused_branch and loop.op is py.EACH:
            # Analysis unrolls a `for` only if it has no early exit, and a loop over a mixed tuple needs unrolling.
            self.builder.terminate(flow.UNREACHABLE)
        self.builder.terminate(op, [self.values[name] for name in loop.carried])

    def _report_joins(self, names: Sequence[str], results: Sequence[Value]) -> None:
        if self.observer:
            for name, result in zip(names, results, strict=True):
                self.observer.joined(name, result)
