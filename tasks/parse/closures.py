"""Nested functions and lambdas.

A Python closure sees its variables as they are when it is called, while ours holds their values. So a function
that is bound to a name is closed anew wherever the name is read, and one whose variables may yet change can only
be called or passed to a call.
"""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Procedure, Value
from kernelyard.tasks.model.functions import Function, Opaque
from kernelyard.tasks.parse import scopes
from kernelyard.tasks.parse.expressions import ExpressionParser
from kernelyard.tasks.parse.variables import literal

_ESCAPES = "is a function that is kept while a variable that it reads may change"

Node = ast.stmt | ast.expr


@dataclass(frozen=True, eq=False)
class Nested:
    procedure: Procedure
    captured: Sequence[str]
    defaults: Sequence[Value]
    #: How many variables of comprehensions were in scope where it was written.
    depth: int


class ClosureParser(ExpressionParser, ABC):
    def __init__(self, function: Function, definition: scopes.Definition, procedure: Procedure) -> None:
        super().__init__(function)
        self.definition, self.procedure = definition, procedure
        self.walrus = ":=" in function.text
        self.bindings: dict[str, list[Any]] = defaultdict(list)
        for name, node in scopes.bindings(scopes.body_of(definition), walrus=self.walrus):
            self.bindings[name].append(node)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del):
                self.deleted.add(name)
        #: The function that a variable holds, by the placeholder that is its value.
        self.functions: dict[Value, Nested] = {}
        self.comprehension_variables: list[str] = []
        self._outermost_loop: Node | None = None

    @abstractmethod
    def parse_nested(
        self, definition: scopes.Definition, captured: Sequence[str], defaulted: tuple[str, ...], own_name: str
    ) -> Procedure: ...

    @abstractmethod
    def store(self, target: ast.expr, value: Value) -> None: ...

    def assigned_in(self, *nodes: ast.AST) -> list[str]:
        return list(dict.fromkeys(name for name, _ in scopes.bindings(nodes, walrus=self.walrus)))

    @contextmanager
    def repeating(self, node: Node) -> Iterator[None]:
        outer, self._outermost_loop = self._outermost_loop, self._outermost_loop or node
        try:
            yield
        finally:
            self._outermost_loop = outer

    def define(self, name: str, node: Node, definition: scopes.Definition) -> None:
        nested = self._nest(definition, name if len(self.bindings[name]) == 1 else "")
        if self._may_change(node, nested):
            # A branch or a loop that merges this placeholder loses track of it, and analysis refuses the result.
            placeholder = literal(Opaque(_ESCAPES))
            self.functions[placeholder] = nested
            self.assign(name, placeholder)
        else:
            self.assign(name, self.closure(node, nested, changing=False))

    def _nest(self, definition: scopes.Definition, name: str = "") -> Nested:
        args = definition.args
        positional = [*args.posonlyargs, *args.args]
        pairs = [
            *zip(positional[len(positional) - len(args.defaults) :], args.defaults, strict=True),
            *((arg, default) for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if default),
        ]
        defaults = [self.expression(default) for _, default in pairs]
        captured = [free for free in scopes.free_names(definition) if free in self.values]
        recursive = name in captured and not defaults
        if recursive:
            captured.remove(name)
        defaulted = tuple(arg.arg for arg, _ in pairs)
        procedure = self.parse_nested(definition, captured, defaulted, name if recursive else "")
        return Nested(procedure, captured, defaults, len(self.comprehension_variables))

    def _may_change(self, node: Node, nested: Nested) -> bool:
        start = self._outermost_loop or node
        return any(
            self.values.get(name) in self.functions
            or name in self.comprehension_variables
            or any(binding.lineno >= start.lineno for binding in self.bindings.get(name, ()))
            for name in nested.captured
        )

    def closure(self, node: Node, nested: Nested, *, changing: bool, outer: Sequence[Nested] = ()) -> Value:
        if nested in outer:
            self.refuse(node, "nested functions that call each other are not supported", "define them in the module")
        if hidden := set(nested.captured).intersection(self.comprehension_variables[nested.depth :]):
            self.refuse(
                node, f"this function reads `{min(hidden)}`, which the comprehension hides", "rename one of them"
            )
        captured = []
        for name in nested.captured:
            value = self.values[name]
            if value in self.functions:
                value = self.closure(node, self.functions[value], changing=changing, outer=(*outer, nested))
            captured.append(value)
        self.at(node)
        return py.CLOSURE(literal(changing), *captured, *nested.defaults, detail=nested.procedure)

    def function_in(self, node: ast.expr) -> Nested | None:
        if isinstance(node, ast.Lambda):
            return self._nest(node)
        if isinstance(node, ast.Name) and node.id in self.values:
            return self.functions.get(self.values[node.id])
        return None

    def argument(self, node: ast.expr) -> Value:
        nested = self.function_in(node)
        if nested is None:
            return self.expression(node)
        if self.walrus:  # A later argument may assign to what it reads.
            return self._kept(node, nested)
        return self.closure(node, nested, changing=self._may_change(node, nested))

    def _kept(self, node: ast.expr, nested: Nested) -> Value:
        if self._may_change(node, nested):
            self.refuse(node, f"this {_ESCAPES}", "call it where it is made, or pass the variable as an argument")
        return self.closure(node, nested, changing=False)

    def on_Lambda(self, node: ast.Lambda) -> Value:
        return self._kept(node, self._nest(node))

    def on_Name(self, node: ast.Name) -> Value:
        nested = self.function_in(node)
        return super().on_Name(node) if nested is None else self._kept(node, nested)
