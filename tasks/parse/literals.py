"""Constants, tuples, lists, dicts, sets and f-strings."""

from __future__ import annotations

import ast
import dis
import operator
from collections.abc import Callable, Sequence

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.parse.parser import Parser, parses_expression
from kernelyard.tasks.parse.scopes import Node
from kernelyard.tasks.parse.variables import UNBOUND, literal

_OF_LITERALS = ast.Constant, ast.Tuple, ast.Subscript, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load
_RUN_NO_CODE = {ast.Constant, ast.Name, ast.Starred, ast.Tuple, ast.List, ast.keyword, ast.Load}


def _is_of_literals(node: ast.expr) -> bool:
    """Whether it is the sort of expression that Python's compiler folds to a constant."""
    return all(isinstance(part, _OF_LITERALS) for part in ast.walk(node))


def folded_by_python(node: ast.expr) -> object:
    """The constant that Python's compiler makes of it, or None. Its limits differ between versions, so it is asked."""
    if not _is_of_literals(node):
        return None
    code = compile(ast.Expression(node), "<literals>", "eval")
    computes = any(each.opname.startswith(("BINARY_", "UNARY_", "CALL_")) for each in dis.get_instructions(code))
    return None if computes else eval(code)


@parses_expression(ast.Constant)
def _constant(parser: Parser, node: ast.Constant) -> Value:
    return UNBOUND if node.value is py.Unbound.UNBOUND else literal(node.value)  # type: ignore[comparison-overlap]


@parses_expression(ast.Tuple, ast.List)
def _sequence(parser: Parser, node: ast.Tuple | ast.List) -> Value:
    items, starred = parse_items(parser, node.elts, Parser.expression)
    parser.at(node, "[...]")
    return (py.TUPLE if isinstance(node, ast.Tuple) else py.LIST)(*items, detail=starred)


@parses_expression(ast.Dict)
def _dict(parser: Parser, node: ast.Dict) -> Value:
    """The pairs before any `**` make the dict, and the rest are added to it."""
    pairs = list(zip(node.keys, node.values, strict=True))
    count = node.keys.index(None) if None in node.keys else len(pairs)
    items = [parser.expression(part) for pair in pairs[:count] for part in pair if part]
    parser.at(node, "{...}")
    made = py.DICT(*items)
    for key, value in pairs[count:]:
        if key is None:
            parser.apply(value, "**", operator.ior, made, parser.expression(value))
        else:
            parser.apply(key, "{...}", operator.setitem, made, parser.expression(key), parser.expression(value))
    return made


@parses_expression(ast.Set)
def _set(parser: Parser, node: ast.Set) -> Value:
    count = next((k for k, item in enumerate(node.elts) if isinstance(item, ast.Starred)), len(node.elts))
    items = [parser.expression(item) for item in node.elts[:count]]
    parser.at(node, "{...}")
    made = py.SET(*items, detail=_precompiled(parser, node))
    for item in node.elts[count:]:
        name, given = ("update", item.value) if isinstance(item, ast.Starred) else ("add", item)
        call_method(parser, item, made, name, parser.expression(given))
    return made


def _precompiled(parser: Parser, node: ast.Set) -> str | None:
    """What Python's compiler does with a set of literals."""
    if not all(map(_is_of_literals, node.elts)):
        return None
    loops = (loop for each in parser.numbers for loop in getattr(each, "generators", [each]))
    if any(isinstance(loop, ast.For | ast.comprehension) and loop.iter is node for loop in loops):
        return py.FROZEN
    return py.COPIED if len(node.elts) > 2 else None


def call_method(parser: Parser, node: ast.expr, owner: Value, name: str, argument: Value) -> Value:
    parser.at(node, "{...}")
    return py.CALL(py.ATTRIBUTE(owner, detail=name), argument, detail=py.CallShape((False,), ()))


def call_builtin(parser: Parser, node: Node, name: str, *args: Value) -> Value:
    parser.at(node, name)
    return py.CALL(literal(External("builtins", name)), *args, detail=py.CallShape((False,) * len(args), ()))


def parse_items(
    parser: Parser,
    nodes: Sequence[ast.expr],
    parse: Callable[[Parser, ast.expr], Value],
    keywords: Sequence[ast.keyword] = (),
) -> tuple[list[Value], tuple[bool, ...]]:
    """The value of each item in `a, *b`, and which of them are starred."""
    values = []
    following = [*nodes, *keywords] if len(nodes) > 1 else nodes  # Python expands a lone `*a` after the keywords.
    for position, node in enumerate(nodes):
        values.append(parse(parser, node.value if isinstance(node, ast.Starred) else node))
        later = (part for other in following[position + 1 :] for part in ast.walk(other))
        if isinstance(node, ast.Starred) and (kinds := {type(part) for part in later} - _RUN_NO_CODE):
            parser.at(node, "*")
            # A call may change it, as in `[*a, a.pop()]`.
            values[-1] = py.LIST(values[-1], detail=(True,)) if ast.Call in kinds else py.SNAPSHOT(values[-1])
    return values, tuple([isinstance(node, ast.Starred) for node in nodes])


@parses_expression(ast.JoinedStr)
def _f_string(parser: Parser, node: ast.JoinedStr) -> Value:
    pieces: list[tuple[str, str, str]] = []
    values, text = [], ""
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            spec = part.format_spec.values if isinstance(part.format_spec, ast.JoinedStr) else []
            literals = [str(piece.value) for piece in spec if isinstance(piece, ast.Constant)]
            conversion, value = chr(part.conversion) if part.conversion > 0 else "", parser.expression(part.value)
            if part.format_spec and len(literals) < len(spec):
                parser.at(node, "f-string")
                value = py.FORMAT(value, detail=(("", conversion, ""),)) if conversion else value
                value = call_builtin(parser, node, "format", value, parser.expression(part.format_spec))
                conversion, literals = "", []
            pieces.append((text, conversion, "".join(literals)))
            values.append(value)
            text = ""
        elif isinstance(part, ast.Constant):
            text += str(part.value)
    parser.at(node, "f-string")
    return py.FORMAT(*values, literal(""), detail=(*pieces, (text, "", "")))
