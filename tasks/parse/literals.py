"""Constants, tuples, lists and f-strings."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.parse.parser import Parser, parses_expression
from kernelyard.tasks.parse.variables import literal


@parses_expression(ast.Constant)
def _constant(parser: Parser, node: ast.Constant) -> Value:
    return parser.refuse(node, "bytes are not supported") if isinstance(node.value, bytes) else literal(node.value)


@parses_expression(ast.Tuple, ast.List)
def _sequence(parser: Parser, node: ast.Tuple | ast.List) -> Value:
    items, starred = parse_items(parser, node.elts, Parser.expression)
    parser.at(node, "[...]")
    return (py.TUPLE if isinstance(node, ast.Tuple) else py.LIST)(*items, detail=starred)


def parse_items(
    parser: Parser, nodes: Sequence[ast.expr], parse: Callable[[Parser, ast.expr], Value]
) -> tuple[list[Value], tuple[bool, ...]]:
    """The value of each item in `a, *b`, and which of them are starred."""
    values = [parse(parser, node.value if isinstance(node, ast.Starred) else node) for node in nodes]
    return values, tuple([isinstance(node, ast.Starred) for node in nodes])


@parses_expression(ast.JoinedStr)
def _f_string(parser: Parser, node: ast.JoinedStr) -> Value:
    pieces: list[tuple[str, str, str]] = []
    values, text = [], ""
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            spec = part.format_spec.values if isinstance(part.format_spec, ast.JoinedStr) else []
            literals = [str(piece.value) for piece in spec if isinstance(piece, ast.Constant)]
            if len(literals) < len(spec):
                return parser.skip(node, "a computed format is not supported")
            pieces.append((text, chr(part.conversion) if part.conversion > 0 else "", "".join(literals)))
            values.append(parser.expression(part.value))
            text = ""
        elif isinstance(part, ast.Constant):
            text += str(part.value)
    parser.at(node, "f-string")
    return py.FORMAT(*values, literal(""), detail=(*pieces, (text, "", "")))
