"""Conditional expressions, `and` and `or`.

In `(a or b) and c`, the result is never `a`. Some versions of Python's compiler see that, and jump from `a` straight to
`c`. Numba starts from the bytecode, and so gives `a` no say in the result's type. Such an operand is marked:

    (a or b) and c      becomes      (only_tested(a) or b) and c
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence

from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model import jitted, versions
from kernelyard.tasks.parse.literals import folded_by_python
from kernelyard.tasks.parse.parser import Parser, parses_expression
from kernelyard.tasks.parse.variables import literal

_EITHER = frozenset((False, True))


def _conditional(parser: Parser, node: ast.IfExp, kept_if: frozenset[bool] = _EITHER) -> Value:
    """Python's compiler jumps ahead only from the value after `else`."""
    branches = (lambda: parser.expression(node.body)), (lambda: _operand(parser, node.orelse, kept_if))
    return parser.variables.choose(condition(parser, node.test), *branches)


def _and_or(parser: Parser, node: ast.BoolOp, kept_if: frozenset[bool] = _EITHER) -> Value:
    """`kept_if` has the truths with which its value may become that of the outermost `and` or `or`."""
    if not versions.jumps_past_second_test():
        return _short_circuit(parser, node.op, node.values, Parser.expression)
    stops_if = isinstance(node.op, ast.Or)
    # An operand that always decides it is the last, as in `(x or 1) or y`.
    last = next((each for each in node.values if _truths(each) == {stops_if}), node.values[-1])

    def parse(parser: Parser, each: ast.expr) -> Value:
        own = kept_if if each is last else kept_if & {stops_if}
        value = _operand(parser, each, own)
        # The outermost needs no marks: nothing tests its result again.
        is_dropped = kept_if != _EITHER and own.isdisjoint(_truths(each))
        return parser.apply(each, "if", jitted.only_tested, value) if is_dropped else value

    return _short_circuit(parser, node.op, node.values[: node.values.index(last) + 1], parse)


def _operand(parser: Parser, node: ast.expr, kept_if: frozenset[bool]) -> Value:
    if isinstance(node, ast.BoolOp):
        return _and_or(parser, node, kept_if)
    return _conditional(parser, node, kept_if) if isinstance(node, ast.IfExp) else parser.expression(node)


def _truths(node: ast.expr) -> frozenset[bool]:
    """Whether the expression may be true, false or either, to judge by its literal numbers."""
    if isinstance(node, ast.BoolOp):
        stop, each = frozenset([isinstance(node.op, ast.Or)]), [*map(_truths, node.values)]
        return stop if stop in each else frozenset().union(*each)
    number = folded_by_python(node)
    return frozenset([bool(number)]) if isinstance(number, int | float | complex) else _EITHER


def condition(parser: Parser, node: ast.expr) -> Value:
    """Parse an expression of which only the truth matters. The operands of `and` and `or` then need no common type."""
    if isinstance(node, ast.BoolOp):
        truth, possible = _short_circuit(parser, node.op, node.values, condition), _truths(node)
        return truth if possible == _EITHER else literal(True in possible)  # As in `if x and False:`.
    return parser.apply(node, "if", operator.truth, parser.expression(node))


def _short_circuit(
    parser: Parser, op: ast.boolop, operands: Sequence[ast.expr], parse: Callable[[Parser, ast.expr], Value]
) -> Value:
    first = parse(parser, operands[0])
    if len(operands) == 1:
        return first
    branches = [lambda: _short_circuit(parser, op, operands[1:], parse), lambda: first]
    truth = parser.apply(operands[0], "if", operator.truth, first)
    return parser.variables.choose(truth, *(branches if isinstance(op, ast.And) else branches[::-1]))


# As decorators, these would hide `kept_if` from the type checker.
parses_expression(ast.IfExp)(_conditional)
parses_expression(ast.BoolOp)(_and_or)
