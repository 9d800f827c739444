"""The syntax that kernels cannot use, and what their authors are told about it."""

from __future__ import annotations

import ast

from kernelyard.tasks.parse.parser import Parser, parses_statement

#: What to call each statement, and a hint.
_STATEMENTS: dict[type[ast.stmt], tuple[str, str | None]] = {
    ast.TryStar: ("`except*`", None),
    ast.Import: ("`import` here", "import at the top of the module"),
    ast.ImportFrom: ("`import` here", "import at the top of the module"),
    ast.AsyncFunctionDef: ("`async`", None),
    ast.ClassDef: ("`class` here", "define it in the module"),
}


@parses_statement(*_STATEMENTS)
def _statement(parser: Parser, node: ast.stmt) -> None:
    what, hint = _STATEMENTS[type(node)]
    parser.skip(node, f"{what} is not supported", hint)
