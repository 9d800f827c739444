"""Calls."""

from __future__ import annotations

import ast

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.parse.closures import call_operand
from kernelyard.tasks.parse.comprehensions import builtin_over_generator
from kernelyard.tasks.parse.literals import parse_items
from kernelyard.tasks.parse.names import dotted
from kernelyard.tasks.parse.parser import Parser, parses_expression


@parses_expression(ast.Call)
def _call(parser: Parser, node: ast.Call) -> Value:
    if (result := builtin_over_generator(parser, node)) is not None:
        return result
    callee = call_operand(parser, node.func)
    args, starred = parse_items(parser, node.args, call_operand)
    keywords, refusal = [], None
    for keyword in node.keywords:
        if keyword.arg is None:
            refusal = parser.skip(keyword.value, "`**` in a call is not supported")
        else:
            keywords.append(keyword.arg)
            args.append(call_operand(parser, keyword.value))
    if refusal is not None:
        return refusal
    parser.at(node, ".".join(dotted(node.func)) or "call")
    return py.CALL(callee, *args, detail=py.CallShape(starred, tuple(keywords)))
