"""Calls, and the closures and generators that go straight into one.

A call's operand may be a closure whose variables change later, as `closures.py` explains. If the call gives a
generator, that may hold the closure. So its result is *fleeting* too: it may go into a call or a `for`, and no further.
"""

from __future__ import annotations

import ast
from functools import partial

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.parse import scopes, trees
from kernelyard.tasks.parse.closures import fleeting_closure, function_in, is_function, parse_nested, storable_closure
from kernelyard.tasks.parse.comprehensions import builtin_over_generator
from kernelyard.tasks.parse.functions import NeedsCells
from kernelyard.tasks.parse.literals import parse_items
from kernelyard.tasks.parse.names import dotted
from kernelyard.tasks.parse.parser import Parser, parses_expression

_LAZY = frozenset(
    [
        *(External("builtins", name) for name in ("enumerate", "filter", "iter", "map", "zip")),
        External("functools", "partial"),
        External("heapq", "merge"),
    ]
)


@parses_expression(ast.Call)
def _kept_call(parser: Parser, node: ast.Call) -> Value:
    keeps = _is_lazy(parser, node) or getattr(node.func, "attr", None) == "append"
    return _kept(parser, _call(parser, node, fleeting=not keeps))


def _is_lazy(parser: Parser, node: ast.expr) -> bool:
    """Whether it gives an iterator or a function that holds its operands."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.GeneratorExp)
    callee = parser.function.references.get(".".join(dotted(node.func)))
    return isinstance(callee, External) and (callee in _LAZY or callee.module == "itertools")


def _runs_later(parser: Parser, node: ast.expr) -> bool:
    """Whether it is an iterator that runs a function or an expression of the author's for each item."""
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.GeneratorExp)
    return _is_lazy(parser, node) and any(is_function(parser, arg) or _runs_later(parser, arg) for arg in node.args)


def _kept(parser: Parser, value: Value) -> Value:
    if value in parser.fleeting:
        py.KEEP(value)
    return value


def _call(parser: Parser, node: ast.Call, *, fleeting: bool) -> Value:
    if (result := builtin_over_generator(parser, node)) is not None:
        return result
    operand = call_operand if fleeting else Parser.expression
    callee = operand(parser, node.func)
    args, starred = parse_items(parser, node.args or _implicit_arguments(parser, node), operand, node.keywords)
    keywords, refusal = [], None
    for keyword in node.keywords:
        if keyword.arg is None:
            refusal = parser.skip(keyword.value, "`**` in a call is not supported")
        else:
            keywords.append(keyword.arg)
            args.append(operand(parser, keyword.value))
    if refusal is not None:
        return refusal
    parser.at(node, ".".join(dotted(node.func)) or "call")
    return _emit_call(parser, callee, args, py.CallShape(starred, tuple(keywords)))


def _emit_call(parser: Parser, callee: Value, args: list[Value], shape: py.CallShape) -> Value:
    result = py.CALL(callee, *args, detail=shape)
    if parser.fleeting and (held := {name for each in (callee, *args) for name in parser.fleeting.get(each, ())}):
        parser.fleeting[result] = held
    return result


def _implicit_arguments(parser: Parser, node: ast.Call) -> list[ast.expr]:
    """`super()` takes the class that its method is written in, and that method's first argument."""
    cls, parameters = parser.function.references.get("__class__"), scopes.parameters(parser.definition)
    if dotted(node.func) != ["super"] or cls is None or not parameters:
        return []
    return [parser.stand_in(each, node) for each in (trees.constant(cls), trees.read(parameters[0].arg))]


def call_operand(parser: Parser, node: ast.expr) -> Value:
    """Parse an expression whose value is used before any variable can change."""
    if isinstance(node, ast.Call):
        return _call(parser, node, fleeting=True)
    if isinstance(node, ast.GeneratorExp):
        return _generator(parser, node, fleeting=True)
    nested = function_in(parser, node)
    return parser.expression(node) if nested is None else fleeting_closure(parser, node, nested)


@parses_expression(trees.Iterable)
def _iterable(parser: Parser, node: trees.Iterable) -> Value:
    """It is used for as long as the loop runs."""
    value = call_operand(parser, node.value)
    captured = parser.fleeting.get(value)
    if not captured or not (changed := captured.intersection(parser.assigned_in(node.loop))):
        return value
    if _runs_later(parser, node.value) and changed <= parser.bindings.keys() - parser.comprehension_variables:
        raise NeedsCells(changed)
    return _kept(parser, value)


def _generator(parser: Parser, node: ast.GeneratorExp, *, fleeting: bool) -> Value:
    """As in CPython, it is a call of a nested generator function with the first iterable."""
    if parser.has_walrus and any(isinstance(part, ast.NamedExpr) for part in ast.walk(node)):
        return parser.skip(node, "`:=` is not supported in this generator", "make it a list comprehension")
    body: ast.stmt = ast.Expr(ast.Yield(node.elt))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = trees.when(test, [body])
        body = ast.For(clause.target, trees.read(".0") if clause is node.generators[0] else clause.iter, [body], [])
    first = (call_operand if fleeting else Parser.expression)(parser, node.generators[0].iter)
    nested = parse_nested(parser, parser.generated(trees.function("<genexpr>", [".0"], [body]), node))
    closure = (fleeting_closure if fleeting else storable_closure)(parser, node, nested)
    parser.at(node, "a generator")
    return _emit_call(parser, closure, [first], py.CallShape((False,), ()))


parses_expression(ast.GeneratorExp)(partial(_generator, fleeting=False))
