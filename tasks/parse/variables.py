"""The SSA value of each variable, and how branches and loops merge them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import NoReturn

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Constant, Region, Statement, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.types import OBJECT

UNBOUND = Constant(OBJECT, py.Unbound.UNBOUND)


def literal(value: object) -> Value:
    return Constant(OBJECT, value)


class Variables:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.builder = current()
        self.values: dict[str, Value] = {}
        #: The values that stand for a variable which may be unbound.
        self.unsure: set[Value] = {UNBOUND}
        self.deleted: set[str] = set()
        #: The carried variables of each enclosing loop.
        self.loops: list[Sequence[str]] = []
        self._hidden = 0

    def at(self, node: ast.expr | ast.stmt, label: str = "") -> None:
        """Attribute the statements that follow to a node."""
        end = node.end_lineno or node.lineno, node.end_col_offset or 0
        self.builder.site = Site(self.function.key, node.lineno, node.col_offset, *end, label)

    def refuse(self, node: ast.expr | ast.stmt, message: str, hint: str | None = None) -> NoReturn:
        self.at(node)
        py.UNSUPPORTED(detail=py.Refusal(message, hint))
        self.builder.terminate(flow.UNREACHABLE)

    def hidden(self, value: Value) -> str:
        """A variable that the source cannot name."""
        self._hidden += 1
        self.values[name := f".{self._hidden}"] = value
        return name

    def branch(self, condition: Value, then: Callable[[], object], otherwise: Callable[[], object]) -> None:
        """Emit an `if` whose results are the variables that its branches leave different."""
        builder, before = self.builder, self.values
        regions = Region(), Region()
        ends: list[tuple[Region, dict[str, Value]]] = []
        for region, parse in zip(regions, (then, otherwise), strict=True):
            self.values = dict(before)
            with builder.inside(region):
                parse()
                ends.append((region, self.values))

        changed = [name for name, value in before.items() if any(end[name] is not value for _, end in ends)]
        for region, end in ends:
            region.body.append(Statement(flow.YIELD, [end[name] for name in changed]))
        results = builder.append(flow.IF, (condition,), [OBJECT] * len(changed), None, regions)
        self.values = dict(before)
        if not ends:
            builder.terminate(flow.UNREACHABLE)
        for name, result in zip(changed, results, strict=True):
            self.values[name] = result
            if any(end[name] in self.unsure for _, end in ends):
                self.unsure.add(result)

    def either(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        name = self.hidden(UNBOUND)
        self.branch(condition, lambda: self.assign(name, then()), lambda: self.assign(name, otherwise()))
        return self.values.pop(name)

    def assign(self, name: str, value: Value) -> None:
        self.values[name] = value

    def loop(self, op: Operation, operands: Sequence[Value], carried: Sequence[str], body: Callable[..., None]) -> None:
        """Emit a loop. `body` takes a parameter for each operand."""
        builder, before = self.builder, self.values
        initial = [before[name] for name in carried]
        region = Region([Value(OBJECT) for _ in range(len(operands) + len(carried))])

        def bind(values: Sequence[Value]) -> None:
            self.values = before | dict(zip(carried, values, strict=True))
            for name, value in zip(carried, values, strict=True):
                if before[name] in self.unsure or name in self.deleted:
                    self.unsure.add(value)

        bind(region.params[len(operands) :])
        self.loops.append(carried)
        with builder.inside(region):
            body(*region.params[: len(operands)])
            self.leave(flow.CONTINUE)
        self.loops.pop()
        bind(builder.append(op, [*operands, *initial], [OBJECT] * len(carried), None, (region,)))

    def leave(self, op: Operation) -> NoReturn:
        self.builder.terminate(op, [self.values[name] for name in self.loops[-1]])
