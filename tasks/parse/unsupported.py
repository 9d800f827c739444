"""The syntax that kernels cannot use, and what their authors are told about it."""

from __future__ import annotations

import ast

from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.parse.parser import Parser, parses_expression, parses_statement

_EXPRESSIONS: dict[type[ast.expr], str] = {
    ast.Dict: "a dict",
    ast.DictComp: "a dict",
    ast.Set: "a set",
    ast.SetComp: "a set",
    ast.Yield: "a generator",
    ast.YieldFrom: "a generator",
    ast.GeneratorExp: "a generator, other than as the argument of a builtin such as `sum`,",
}

#: What to call each statement, and a hint.
_STATEMENTS: dict[type[ast.stmt], tuple[str, str | None]] = {
    ast.Try: ("`try`", "test for the condition instead, or catch the exception in the caller"),
    ast.Import: ("`import` here", "import at the top of the module"),
    ast.ImportFrom: ("`import` here", "import at the top of the module"),
    ast.AsyncFunctionDef: ("`async`", None),
    ast.ClassDef: ("`class`", None),
    ast.Match: ("`match`", "use `if` and `elif`"),
}


@parses_expression(*_EXPRESSIONS)
def _expression(parser: Parser, node: ast.expr) -> Value:
    return parser.skip(node, f"{_EXPRESSIONS[type(node)]} is not supported")


@parses_statement(*_STATEMENTS)
def _statement(parser: Parser, node: ast.stmt) -> None:
    what, hint = _STATEMENTS[type(node)]
    parser.skip(node, f"{what} is not supported", hint)
