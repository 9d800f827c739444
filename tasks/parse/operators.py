"""Operators and subscripts."""

from __future__ import annotations

import ast
import operator

from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.parse.conditions import condition
from kernelyard.tasks.parse.literals import folded_by_python
from kernelyard.tasks.parse.parser import Parser, parses_expression
from kernelyard.tasks.parse.variables import literal

#: Each operator's symbol and its name in the `operator` module.
OPERATORS: dict[type, tuple[str, str]] = {
    ast.Add: ("+", "add"),
    ast.Sub: ("-", "sub"),
    ast.Mult: ("*", "mul"),
    ast.Div: ("/", "truediv"),
    ast.FloorDiv: ("//", "floordiv"),
    ast.Mod: ("%", "mod"),
    ast.Pow: ("**", "pow"),
    ast.MatMult: ("@", "matmul"),
    ast.LShift: ("<<", "lshift"),
    ast.RShift: (">>", "rshift"),
    ast.BitAnd: ("&", "and_"),
    ast.BitOr: ("|", "or_"),
    ast.BitXor: ("^", "xor"),
    ast.USub: ("-", "neg"),
    ast.UAdd: ("+", "pos"),
    ast.Invert: ("~", "invert"),
    ast.Eq: ("==", "eq"),
    ast.NotEq: ("!=", "ne"),
    ast.Lt: ("<", "lt"),
    ast.LtE: ("<=", "le"),
    ast.Gt: (">", "gt"),
    ast.GtE: (">=", "ge"),
    ast.Is: ("is", "is_"),
    ast.IsNot: ("is not", "is_not"),
}


@parses_expression(ast.BinOp)
def _binary(parser: Parser, node: ast.BinOp) -> Value:
    return _arithmetic(parser, node, node.left, node.right)


@parses_expression(ast.UnaryOp)
def _unary(parser: Parser, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return parser.apply(node, "not", operator.not_, condition(parser, node.operand))
    return _arithmetic(parser, node, node.operand)


def _arithmetic(parser: Parser, node: ast.BinOp | ast.UnaryOp, *operands: ast.expr) -> Value:
    """What Python's compiler folds has Python's value in every group, since Numba starts from the bytecode."""
    if isinstance(number := folded_by_python(node), int | float | complex):
        return literal(number)
    symbol, name = OPERATORS[type(node.op)]
    return parser.apply(node, symbol, getattr(operator, name), *map(parser.expression, operands))


@parses_expression(ast.Compare)
def _compare(parser: Parser, node: ast.Compare) -> Value:
    return _comparisons_from(parser, node, 0, parser.expression(node.left))


def _comparisons_from(parser: Parser, node: ast.Compare, position: int, left: Value) -> Value:
    """The rest of a chain such as `a < b < c`, which stops at the first comparison that is false."""
    op, right = node.ops[position], parser.expression(node.comparators[position])
    if isinstance(op, ast.In | ast.NotIn):
        result = parser.apply(node, "in", operator.contains, right, left)
        result = result if isinstance(op, ast.In) else parser.apply(node, "in", operator.not_, result)
    else:
        symbol, name = OPERATORS[type(op)]
        result = parser.apply(node, symbol, getattr(operator, name), left, right)
    if position + 1 == len(node.ops):
        return result
    truth = parser.apply(node, "if", operator.truth, result)
    return parser.variables.choose(truth, lambda: _comparisons_from(parser, node, position + 1, right), lambda: result)


@parses_expression(ast.Subscript)
def _subscript(parser: Parser, node: ast.Subscript) -> Value:
    return parser.apply(node, "[]", operator.getitem, parser.expression(node.value), parser.expression(node.slice))


@parses_expression(ast.Slice)
def _slice(parser: Parser, node: ast.Slice) -> Value:
    parts = [parser.expression(part) if part else literal(None) for part in (node.lower, node.upper, node.step)]
    return parser.apply(node, ":", slice, *parts)
