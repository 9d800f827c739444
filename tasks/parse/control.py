"""Control flow: branches, loops, `with`, and the ways out of a function.

A terminator such as `return` raises `Diverged`, which ends the parsing of the region that it is in.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.parse import object_mode, trees
from kernelyard.tasks.parse.assignments import store
from kernelyard.tasks.parse.closures import returned_value
from kernelyard.tasks.parse.conditions import condition
from kernelyard.tasks.parse.declared_types import converted_result
from kernelyard.tasks.parse.parser import Parser, parses_statement
from kernelyard.tasks.parse.variables import literal


@parses_statement(ast.Pass)
def _pass(parser: Parser, node: ast.Pass) -> None:
    pass


@parses_statement(ast.Expr)
def _expression_statement(parser: Parser, node: ast.Expr) -> None:
    parser.expression(node.value)


@parses_statement(ast.If)
def _if(parser: Parser, node: ast.If) -> None:
    test = condition(parser, node.test)
    parser.variables.branch(test, lambda: parser.block(node.body), lambda: parser.block(node.orelse))


@parses_statement(ast.With)
def _with(parser: Parser, node: ast.With) -> None:
    if object_mode.is_block(parser, node):
        return object_mode.parse_block(parser, node)
    for item in node.items:
        manager = parser.expression(item.context_expr)
        parser.at(item.context_expr, "with")
        parser.builder.append(py.ENTER, (manager,))
        if item.optional_vars:
            store(parser, item.optional_vars, literal(None))
    parser.block(node.body)


# Loops


@parses_statement(ast.While)
def _while(parser: Parser, node: ast.While) -> None:
    def body() -> None:
        parser.variables.branch(condition(parser, node.test), lambda: None, lambda: parser.variables.leave(flow.BREAK))
        parser.block(node.body)

    parser.at(node.test, "while")
    _loop(parser, node, flow.LOOP, (), node.test, body)


@parses_statement(ast.For)
def _for(parser: Parser, node: ast.For) -> None:
    def body(item: Value) -> None:
        store(parser, node.target, item)
        parser.block(node.body)

    iterable = parser.expression(parser.stand_in(trees.Iterable(node), node.iter))
    parser.at(node.iter, "for")
    _loop(parser, node, py.EACH, (iterable,), node.target, body)


def _loop(
    parser: Parser,
    node: ast.For | ast.While,
    op: Operation,
    operands: Sequence[Value],
    header: ast.expr,
    body: Callable[..., None],
) -> None:
    """Emit a loop and its `else`. `header` is the part of the first line that runs in every iteration."""
    variables = parser.variables
    no_break = variables.temporary(literal(True))
    with parser.inside_loop(node):
        variables.loop(op, operands, [*parser.assigned_in(header, *node.body), no_break], body)
    runs_else = variables.values.pop(no_break)
    if node.orelse and _breaks(node.body):
        variables.branch(runs_else, lambda: parser.block(node.orelse), lambda: None)
    else:
        parser.block(node.orelse)


def _breaks(nodes: Iterable[ast.AST]) -> bool:
    """Whether a loop's body has a `break` of that loop. One in the `else` of an inner loop counts."""
    return any(
        isinstance(node, ast.Break)
        or _breaks(node.orelse if isinstance(node, ast.For | ast.While) else ast.iter_child_nodes(node))
        for node in nodes
    )


@parses_statement(ast.Break)
def _break(parser: Parser, node: ast.Break) -> None:
    variables = parser.variables
    no_break = variables.loops[-1].carried[-1]  # Where `_loop` put it.
    variables.values[no_break] = literal(False)
    variables.leave(flow.BREAK)


@parses_statement(ast.Continue)
def _continue(parser: Parser, node: ast.Continue) -> None:
    parser.variables.leave(flow.CONTINUE)


# Leaving the function


@parses_statement(ast.Return)
def _return(parser: Parser, node: ast.Return) -> None:
    value = returned_value(parser, node, node.value) if node.value else literal(None)
    value = converted_result(parser, node, value)
    parser.at(node, "return")
    parser.builder.terminate(flow.RETURN, (value,))


@parses_statement(ast.Raise)
def _raise(parser: Parser, node: ast.Raise) -> None:
    if node.exc is None and not parser.handling:
        parser.refuse(node, "`raise` needs an exception, outside an `except`")
        parser.builder.terminate(flow.UNREACHABLE)
    exception = parser.expression(node.exc) if node.exc else parser.handling[-1]
    causes = [parser.expression(node.cause)] if node.cause and _may_matter(node.cause) else []
    parser.at(node, "raise")
    parser.builder.terminate(py.RAISE, (exception, *causes))


def _may_matter(cause: ast.expr) -> bool:
    """A name may be that of a caught exception, and a call may do something."""
    return isinstance(cause, ast.Name) or any(isinstance(part, ast.Call) for part in ast.walk(cause))


@parses_statement(ast.Assert)
def _assert(parser: Parser, node: ast.Assert) -> None:
    def fail() -> None:
        args = [parser.expression(node.msg)] if node.msg else []
        parser.at(node, "assert")
        error_class = literal(External("builtins", "AssertionError"))
        error = py.CALL(error_class, *args, detail=py.CallShape((False,) * len(args), ()))
        parser.builder.terminate(py.RAISE, (error,))

    parser.variables.branch(condition(parser, node.test), lambda: None, fail)
