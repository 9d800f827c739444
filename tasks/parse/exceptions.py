"""`try`, with `except`, `else` and `finally`.

An exception leaves the body at any point, and takes the values of its variables with it. So each that is needed
afterwards is *mirrored*: every assignment also stores it in cells, from which the handlers load it.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Sequence
from typing import Any

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.parse import scopes, trees
from kernelyard.tasks.parse.parser import Parser, parses_statement
from kernelyard.tasks.parse.variables import UNBOUND, literal

#: What may read a variable from a handler without naming it there.
_CLOSURES = ast.FunctionDef, ast.Lambda


@parses_statement(ast.Try)
def _try(parser: Parser, node: ast.Try) -> None:
    if node.finalbody:
        return _try_finally(parser, node)
    _attempt(parser, node, node.body, lambda: parser.block(node.orelse), lambda: _handle(parser, node.handlers))
    return None


def _attempt(
    parser: Parser, node: ast.Try, body: Sequence[ast.stmt], ended: Callable[[], None], failed: Callable[[], None]
) -> None:
    variables, mirrored = parser.variables, _needed_afterwards(parser, node, body)
    before = dict(variables.values)
    parser.at(node, "try")
    cells = py.CELLS() if mirrored else UNBOUND
    for name in mirrored:
        py.STORE(cells, before[name], detail=name)

    def run() -> None:
        parser.mirrors.append((cells, mirrored))
        try:
            parser.block(body)
        finally:
            parser.mirrors.pop()

    def recover() -> None:
        parser.at(node, "try")
        loaded = {name: py.LOAD(cells, detail=name) for name in mirrored}
        variables.maybe_unbound.update(loaded.values())
        variables.values = before | loaded
        failed()

    variables.branch(variables.attempt(run), ended, recover)


def _needed_afterwards(parser: Parser, node: ast.Try, body: Sequence[ast.stmt]) -> list[str]:
    """The variables that may be read after an exception, and may have been assigned in the body by then."""
    *first, last = body
    assigned = parser.assigned_in(*(first if _ends_by_assigning(last) and not parser.has_walrus else body))
    if parser.mirrors or node.finalbody or not all(map(_leaves_function, node.handlers)):
        inside = {part for statement in body for part in ast.walk(statement)}
        needed = {scopes.name_read_by(part) for part in ast.walk(parser.definition) if part not in inside}
        needed |= _read_before_assigned(body) if parser.outermost_loop else set()
    else:
        needed = {*scopes.reads(*node.handlers)}
    needed |= scopes.reads(*(part for part in scopes.own_nodes(parser.definition) if isinstance(part, _CLOSURES)))
    return [name for name in assigned if name in needed and not parser.is_cell(name)]


def _ends_by_assigning(node: ast.stmt) -> bool:
    """Whether nothing in the statement can fail once it has assigned a variable."""
    match node:
        case ast.Assign([ast.Name()]) | ast.AugAssign(ast.Name()):
            return True
    return False


def _leaves_function(handler: ast.ExceptHandler) -> bool:
    jumps = any(isinstance(part, ast.Break | ast.Continue) for part in ast.walk(handler))
    return isinstance(handler.body[-1], ast.Return | ast.Raise) and not jumps


def _read_before_assigned(body: Sequence[ast.stmt]) -> set[str]:
    read, assigned = set[str](), set[str]()
    for statement in body:
        read |= scopes.reads(statement) - assigned
        assigned.update(
            name for name, _ in scopes.bindings(statement.targets if isinstance(statement, ast.Assign) else ())
        )
    return read


def _handle(parser: Parser, handlers: Sequence[ast.ExceptHandler]) -> None:
    if not handlers:
        parser.builder.site = None  # The traceback already has the line that failed.
        parser.builder.terminate(py.RERAISE)
    first, *others = handlers
    where = first.type or first.body[0]
    classes = parser.expression(first.type) if first.type else literal(External("builtins", "BaseException"))
    parser.at(where, "except")
    parser.variables.branch(
        py.MATCHES(classes), lambda: _handler(parser, first, where), lambda: _handle(parser, others)
    )


def _handler(parser: Parser, handler: ast.ExceptHandler, where: scopes.Node) -> None:
    nodes = [part for statement in handler.body for part in ast.walk(statement)]
    is_used = handler.name in scopes.reads(*handler.body)
    if handler.name is None and len(handler.body) == 1 and _is_bare_raise(handler.body[0]):
        _handle(parser, ())
    parser.at(where, "except")
    caught = py.CAUGHT() if is_used or any(map(_is_bare_raise, nodes)) else UNBOUND
    if handler.name:
        parser.bind(where, handler.name, caught)
    parser.handling.append(caught)
    try:
        parser.block(handler.body)
    finally:
        parser.handling.pop()
    if handler.name:
        parser.bind(where, handler.name, UNBOUND)


def _is_bare_raise(node: ast.AST) -> bool:
    return isinstance(node, ast.Raise) and node.exc is None


def _try_finally(parser: Parser, node: ast.Try) -> None:
    """The `finally` is parsed twice: for an exception, and for the other ways out, which are taken after it."""
    variables = parser.variables
    body: list[ast.stmt] = [ast.Try(node.body, node.handlers, node.orelse, [])] if node.handlers else node.body
    pending, result = (variables.temporary(value) for value in (literal(0), UNBOUND))
    exits = _Exits(pending, result)
    if (rewritten := exits.block(body)) and exits.found:
        body = [ast.While(trees.constant(True), [*rewritten, ast.Break()], [])]
    body = [parser.generated(statement, node) for statement in body]

    def failed() -> None:
        parser.at(node, "finally")
        caught = py.CAUGHT()
        parser.block(node.finalbody)
        parser.builder.site = None
        parser.builder.terminate(py.RAISE, (caught,))

    _attempt(parser, node, body, lambda: parser.block(node.finalbody), failed)
    taken = [trees.when(trees.compare(pending, ast.Eq(), number), [way]) for number, way in exits.found.items()]
    parser.block([parser.generated(statement, node) for statement in taken])
    if not _may_end(node.body + node.orelse) and not any(_may_end(handler.body) for handler in node.handlers):
        parser.builder.terminate(flow.UNREACHABLE)
    del variables.values[pending], variables.values[result]


def _may_end(statements: Sequence[ast.stmt]) -> bool:
    last = statements[-1] if statements else ast.Pass()
    if isinstance(last, ast.If):
        return _may_end(last.body) or _may_end(last.orelse)
    return not isinstance(last, ast.Return | ast.Raise | ast.Break | ast.Continue)


class _Exits:
    """Turns each way out of some statements into a `break` of a loop around them."""

    def __init__(self, pending: str, result: str) -> None:
        self._pending, self._result = pending, result
        #: What to do afterwards, by the value of the pending variable.
        self.found: dict[int, ast.stmt] = {}

    def block(self, statements: Sequence[ast.stmt], *, in_loop: bool = False) -> list[ast.stmt]:
        return [made for statement in statements for made in self._statement(statement, in_loop)]

    def _statement(self, node: ast.stmt, in_loop: bool) -> list[ast.stmt]:
        if isinstance(node, ast.Return):
            keep = trees.assign(self._result, node.value or trees.constant(None))
            return [keep, *self._leave(1, ast.Return(trees.read(self._result)))]
        if isinstance(node, ast.Break | ast.Continue) and not in_loop:
            return self._leave(2 if isinstance(node, ast.Break) else 3, type(node)())
        if isinstance(node, ast.FunctionDef) or (not hasattr(node, "body") and not isinstance(node, ast.Match)):
            return [node]
        is_loop = isinstance(node, ast.For | ast.While)
        made: Any = copy.copy(node)
        for name in vars(node).keys() & {"body", "orelse", "finalbody"}:
            setattr(made, name, self.block(getattr(node, name), in_loop=in_loop or (is_loop and name == "body")))
        for name in vars(node).keys() & {"handlers", "cases"}:
            setattr(made, name, clauses := [*map(copy.copy, getattr(node, name))])
            for clause in clauses:
                clause.body = self.block(clause.body, in_loop=in_loop)
        return [made, trees.when(trees.read(self._pending), [ast.Break()])] if is_loop and self.found else [made]

    def _leave(self, number: int, way: ast.stmt) -> list[ast.stmt]:
        self.found[number] = way
        return [trees.assign(self._pending, trees.constant(number)), ast.Break()]
