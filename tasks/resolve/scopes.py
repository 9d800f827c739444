"""Which names a function reads from outside itself, and which of its imports could stand outside it too."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from kernelyard.tasks.resolve.limits import MAX_DEPTH, MAX_NODES
from kernelyard.tasks.resolve.syntax import Unreadable, bound_name, parameter_names

#: A name and the attributes read from it: `("np", "linalg", "norm")`.
Chain = tuple[str, ...]
Import = tuple[ast.Import | ast.ImportFrom, ast.alias]
_Position = tuple[int, int]


@dataclass(eq=False)
class _Scope:
    parent: _Scope | None
    comprehension: bool = False
    bound: set[str] = field(default_factory=set)
    #: Declared `global` or `nonlocal`, so that assigning them binds nothing here.
    declared: set[str] = field(default_factory=set)

    def sees(self, name: str) -> bool:
        scope: _Scope | None = self
        while scope and (name not in scope.bound or name in scope.declared):
            scope = scope.parent
        return scope is not None


class Names:
    """One walk over a stripped `def`, which also enforces the limits on its size."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._reads: list[tuple[Chain, ast.Name, _Scope]] = []
        self._assigned: set[str] = set()
        #: What its `global` statements name, and those of the functions inside it.
        self.globals: set[str] = set()
        self._imports: dict[str, list[tuple[Import, _Position]]] = defaultdict(list)
        self._waiting: list[tuple[ast.AST, _Scope, int]] = []
        self._enter(function, _Scope(None), 0)
        visited = 0
        while self._waiting:
            if visited + len(self._waiting) > MAX_NODES:
                raise Unreadable(f"is too large: a function may have {MAX_NODES:,} syntax nodes; split it into several")
            self._visit(*self._waiting.pop())
            visited += 1

    def free_chains(self) -> set[Chain]:
        """What it reads of globals, closure cells and builtins."""
        return {chain for chain, _, scope in self._reads if not scope.sees(chain[0])}

    def hoistable_imports(self) -> dict[str, list[Import]]:
        """The names that only imports bind, and that are read only after one of those has run."""
        return {
            name: [statement for statement, _ in imports]
            for name, imports in self._imports.items()
            if name not in self._assigned
            and all(
                any(_end(statement) <= (read.lineno, read.col_offset) < end for (statement, _), end in imports)
                for chain, read, _ in self._reads
                if chain[0] == name
            )
        }

    def _push(self, nodes: Iterable[ast.AST | None], scope: _Scope, depth: int) -> None:
        self._waiting += [(node, scope, depth + 1) for node in nodes if node]

    def _push_block(self, block: list[ast.stmt], scope: _Scope, depth: int) -> None:
        for statement in block:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    scope.bound.add(bound_name(alias))
                    self._imports[bound_name(alias)].append(((statement, alias), _end(block[-1])))
        self._push(block, scope, depth)

    def _bind(self, name: str, scope: _Scope) -> None:
        scope.bound.add(name)
        self._assigned.add(name)

    def _enter(self, function: ast.FunctionDef | ast.Lambda, outer: _Scope, depth: int) -> None:
        self._push((*function.args.defaults, *function.args.kw_defaults), outer, depth)
        scope = _Scope(outer)
        for name in parameter_names(function.args):
            self._bind(name, scope)
        if isinstance(function, ast.Lambda):
            self._push([function.body], scope, depth)
        else:
            self._push(function.decorator_list, outer, depth)
            self._push_block(function.body, scope, depth)

    def _visit(self, node: ast.AST, scope: _Scope, depth: int) -> None:
        _check_depth(depth)
        match node:
            case ast.Name(ctx=ast.Load()):
                self._reads.append(((node.id,), node, scope))
            case ast.Name():
                self._bind(node.id, scope)
            case ast.Constant():
                pass
            case ast.BinOp():
                self._push((node.left, node.right), scope, depth)
            case ast.Attribute(ctx=ast.Load()):
                self._visit_attribute(node, scope, depth)
            case ast.FunctionDef():
                self._bind(node.name, scope)
                self._enter(node, scope, depth)
            case ast.Lambda():
                self._enter(node, scope, depth)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                first, *others = node.generators
                self._push([first.iter], scope, depth)
                results = (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,)
                self._push((first.target, *first.ifs, *others, *results), _Scope(scope, comprehension=True), depth)
            case ast.NamedExpr():
                self._push([node.value], scope, depth)
                while scope.comprehension and scope.parent:
                    scope = scope.parent
                self._bind(node.target.id, scope)
            case ast.Global() | ast.Nonlocal():
                scope.declared.update(node.names)
                self._assigned.update(node.names)
                self.globals.update(node.names if isinstance(node, ast.Global) else ())
            case ast.Import() | ast.ImportFrom():
                pass
            case _:
                self._visit_fields(node, scope, depth)

    def _visit_attribute(self, node: ast.expr, scope: _Scope, depth: int) -> None:
        attributes = []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            self._reads.append(((node.id, *reversed(attributes)), node, scope))
            _check_depth(depth + len(attributes))
        else:
            self._push([node], scope, depth + len(attributes) - 1)

    def _visit_fields(self, node: ast.AST, scope: _Scope, depth: int) -> None:
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                if value and isinstance(value[0], ast.stmt):
                    self._push_block(value, scope, depth)
                else:
                    self._push([item for item in value if isinstance(item, ast.AST) and item._fields], scope, depth)
            elif isinstance(value, ast.AST):
                if value._fields:
                    self._push([value], scope, depth)
            elif value and name in ("name", "rest"):
                # What `except ... as`, a `case` pattern or a `class` binds.
                self._bind(value, scope)


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Unreadable(
            f"is nested too deeply: a function may have {MAX_DEPTH} levels, and each term of a sum and each "
            "`elif` is one; split the longest statement"
        )


def _end(statement: ast.stmt) -> _Position:
    return statement.end_lineno or 0, statement.end_col_offset or 0
