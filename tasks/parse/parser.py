"""The state of the function being parsed, and the tables that find the rule for each node."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.functions import OWNER, Function, mangled
from kernelyard.tasks.parse import declared_types, scopes
from kernelyard.tasks.parse.scopes import Node
from kernelyard.tasks.parse.variables import UNBOUND, Observer, Variables

ExpressionRule = Callable[["Parser", Any], Value]
StatementRule = Callable[["Parser", Any], None]

_Rule = TypeVar("_Rule")
_Node = TypeVar("_Node", bound=Node)

_EXPRESSIONS: dict[type, ExpressionRule] = {}
_STATEMENTS: dict[type, StatementRule] = {}


def parses_expression(*kinds: type[ast.expr]) -> Callable[[ExpressionRule], ExpressionRule]:
    """Register a function that emits the IR for these nodes, and returns the expression's value."""
    return lambda rule: _register(_EXPRESSIONS, kinds, rule)


def parses_statement(*kinds: type[ast.stmt]) -> Callable[[StatementRule], StatementRule]:
    """Register a function that emits the IR for these nodes."""
    return lambda rule: _register(_STATEMENTS, kinds, rule)


def _register(table: dict[type, _Rule], kinds: Sequence[type], rule: _Rule) -> _Rule:
    for kind in kinds:
        if table.setdefault(kind, rule) is not rule:
            raise ValueError(f"ast.{kind.__name__} already has a rule")
    return rule


class Parser:
    """Each `def` and lambda has its own. `function` and `numbers` are those of the outermost one."""

    def __init__(
        self, function: Function, definition: scopes.Definition, numbers: dict[Node, int], observer: Observer | None
    ) -> None:
        self.function = function
        self.definition = definition
        self.numbers = numbers
        self.builder = current()
        self.variables = Variables(self.builder, observer)
        self.has_walrus = ":=" in function.text
        #: The nodes that assign or delete each local variable.
        self.bindings: dict[str, list[Any]] = {}
        for name, node in scopes.bindings(scopes.body_of(definition), walrus=self.has_walrus):
            self.bindings.setdefault(name, []).append(node)
            if isinstance(node, ast.ExceptHandler) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Del)):
                self.variables.deleted.add(name)
        #: The targets of the enclosing comprehensions, outermost first.
        self.comprehension_variables: list[str] = []
        self.outermost_loop: Node | None = None
        #: The variables that live on the heap, since a closure must see them change. The value of each is its cells.
        self.cells: set[str] = set()
        #: For each enclosing `try`, the cells that keep a copy of what it assigns, and for which variables.
        self.mirrors: list[tuple[Value, Collection[str]]] = []
        #: What a bare `raise` raises, in each enclosing `except`.
        self.handling: list[Value] = []
        #: The values that may hold a closure whose variables may yet change, with those variables.
        self.fleeting: dict[Value, set[str]] = {}
        self._refused: dict[Node, Value] = {}

    def for_nested(self, definition: scopes.Definition) -> Parser:
        return Parser(self.function, definition, self.numbers, self.variables.observer)

    @property
    def is_outermost(self) -> bool:
        return self.definition is next(iter(self.numbers))

    # Finding the rule for a node

    def expression(self, node: ast.expr) -> Value:
        rule = _EXPRESSIONS.get(type(node))
        return rule(self, node) if rule else self.skip(node, "this expression is not supported")

    def block(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            if rule := _STATEMENTS.get(type(node)):
                rule(self, node)
            else:
                self.skip(node, "this statement is not supported")

    # Emitting statements

    def at(self, node: Node, label: str = "") -> None:
        """Attribute the statements that follow to a node."""
        end_line, end_column = node.end_lineno or node.lineno, node.end_col_offset or 0
        self.builder.site = Site(
            self.function.key, node.lineno, node.col_offset, end_line, end_column, label, None, self.numbers[node]
        )

    def apply(self, node: Node, label: str, function: Callable[..., Any], *operands: Value) -> Value:
        """Emit one of Python's operators, given as the function that does the same."""
        self.at(node, label)
        return self.builder.emit(py.APPLY, operands, function)

    def stand_in(self, made: _Node, original: Node) -> _Node:
        """Give a node that a rule has made the position and number of the one that it stands for."""
        self.numbers[made] = self.numbers[original]
        return ast.copy_location(made, original)

    def generated(self, made: _Node, original: Node) -> _Node:
        """The same for a tree, in which the nodes that are from the source keep their own."""
        for node in ast.walk(made):
            if isinstance(node, ast.expr | ast.stmt) and node not in self.numbers:
                self.stand_in(node, original)
        return made

    def attribute_name(self, node: ast.Attribute) -> str:
        return mangled(node.attr, str(self.function.references.get(OWNER, "")))

    # Variables

    def is_cell(self, name: str) -> bool:
        return name in self.cells and name not in self.comprehension_variables

    def bind(self, node: Node, name: str, value: Value) -> None:
        """Assign a variable, or with `UNBOUND` delete it."""
        value = declared_types.converted(self, node, name, value)
        if self.cells or self.mirrors:
            self.at(node, name)
        if self.is_cell(name):
            py.KEEP(value)
            py.STORE(self.variables.values[name], value, detail=name)
            return
        for cells, names in self.mirrors:
            if name in names and name not in self.comprehension_variables:
                py.STORE(cells, value, detail=name)
        self.variables.values[name] = value
        if self.variables.observer and isinstance(node, ast.Name) and value is not UNBOUND:
            self.variables.observer.assigned(node, value)

    # Unsupported code

    def refuse(self, node: Node, message: str, hint: str | None = None) -> Value:
        """Emit an error for analysis to report, once for each node. The result stands for the node's value."""
        if node not in self._refused:
            self.at(node)
            self._refused[node] = py.UNSUPPORTED(detail=py.Refusal(message, hint))
            self.variables.note_refusal()
        return self._refused[node]

    def is_refused(self, node: Node) -> bool:
        return node in self._refused

    def skip(self, node: Node, message: str, hint: str | None = None, *, blame: Node | None = None) -> Value:
        """Refuse a node without parsing its parts. The variables that it would assign take the result."""
        result = self.refuse(blame or node, message, hint)
        self.variables.values.update(dict.fromkeys(self.assigned_in(node), result))
        return result

    # Scopes

    def assigned_in(self, *nodes: ast.AST) -> list[str]:
        return list(dict.fromkeys(name for name, _ in scopes.bindings(nodes, walrus=self.has_walrus)))

    @contextmanager
    def inside_loop(self, node: Node) -> Iterator[None]:
        outer, self.outermost_loop = self.outermost_loop, self.outermost_loop or node
        try:
            yield
        finally:
            self.outermost_loop = outer
