"""Find a code object's `def` or `lambda` in its file, and strip it of all that does not change what it computes.

    @njit
    def f(x: float, n=3):
        "Docstring."             becomes      def f(x, n=...):
        y: float = x * n                          y = x * n
        return y                                  return y

The stripped tree keeps the file's positions, and shares its expressions with the original.
"""

from __future__ import annotations

import ast
import copy
import dis
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

from kernelyard.tasks.resolve.compiled_text import text_of

Definition = ast.FunctionDef | ast.Lambda

_BLOCKS = ("body", "orelse", "finalbody")
_CLAUSES = ("handlers", "cases")


class Unreadable(Exception):
    """A function cannot be turned into data. The message completes a sentence that starts with its name."""


@dataclass(frozen=True)
class Found:
    node: Definition
    #: The text that `node`'s positions count from, and the number of lines before it in the file.
    source: str
    offset: int
    #: The class whose body holds it, whose name Python adds to names that start with two underscores.
    owner: str = ""


def find(code: CodeType, lines: Sequence[str]) -> Found:
    """The definition that `code` was compiled from."""
    if not lines:
        if (remembered := text_of(code)) is None:
            raise Unreadable("has no source code")
        lines, code = remembered[0].splitlines(keepends=True), remembered[1]
    found = _find_alone(code, lines) or _find_in_file(code, "".join(lines))
    if found is None or parameter_names(found.node.args) != _compiled_parameters(code):
        raise Unreadable("does not match its source file, which may have changed since it was imported")
    return found


def definition_at(source: str, line: int, column: int) -> Definition:
    """The definition that an earlier `find` gave."""
    return next(node for node, _ in _definitions_over(source, line) if (node.lineno, node.col_offset) == (line, column))


def parameter_names(arguments: ast.arguments) -> set[str]:
    declared = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg)
    return {argument.arg for argument in declared if argument}


def _compiled_parameters(code: CodeType) -> set[str]:
    starred = (code.co_flags & 0b1100).bit_count()
    return set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred])


def _parse(source: str) -> ast.Module:
    # The import has already shown the file's SyntaxWarnings.
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


_parse_file = lru_cache(maxsize=16)(_parse)


def _find_alone(code: CodeType, lines: Sequence[str]) -> Found | None:
    """Parse only the lines of an unindented `def`, since one function of a large file is often all that is needed."""
    start = code.co_firstlineno - 1
    if code.co_name == "<lambda>" or start >= len(lines) or not lines[start].startswith(("def ", "@")):
        return None
    end = max((line for _, _, line in code.co_lines() if line), default=code.co_firstlineno)
    while end < len(lines) and lines[end][:1] in " \t\f\n#)]}":
        end += 1
    source = "".join(lines[start:end])
    try:
        node = _parse(source).body[0]
    except SyntaxError:
        return None
    return Found(node, source, start) if isinstance(node, ast.FunctionDef) and node.name == code.co_name else None


def _find_in_file(code: CodeType, source: str) -> Found | None:
    try:
        candidates = [
            Found(node, source, 0, owner)
            for node, owner in _definitions_over(source, code.co_firstlineno)
            if _first_line(node) == code.co_firstlineno and getattr(node, "name", "<lambda>") == code.co_name
        ]
    except SyntaxError:
        return None
    if len(candidates) > 1:
        start = _lambda_starts(source).get(code)
        candidates = [found for found in candidates if (found.node.lineno, found.node.col_offset) == start]
    return candidates[0] if candidates else None


def _first_line(node: ast.stmt | ast.expr) -> int:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return decorators[0].lineno if decorators else node.lineno


def _definitions_over(source: str, line: int) -> Iterator[tuple[Definition, str]]:
    """Each definition that covers the line, with the name of its nearest enclosing class."""
    waiting: list[tuple[ast.AST, str]] = [(_parse_file(source), "")]
    while waiting:
        node, owner = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            yield node, owner
        elif isinstance(node, ast.ClassDef):
            owner = node.name
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.expr) or _first_line(child) <= line <= (child.end_lineno or line):
                waiting.append((child, owner))


@lru_cache(maxsize=4)
def _lambda_starts(source: str) -> dict[CodeType, tuple[int | None, int | None]]:
    """Where each lambda starts. A code object knows only its line, but the instruction that loads it has columns."""
    starts = {}
    with warnings.catch_warnings(action="ignore"):
        waiting = [compile(source, "<source>", "exec", dont_inherit=True)]
    while waiting:
        parent = waiting.pop()
        children = [constant for constant in parent.co_consts if isinstance(constant, CodeType)]
        waiting += children
        if any(child.co_name == "<lambda>" for child in children):
            for instruction in dis.get_instructions(parent):
                if isinstance(instruction.argval, CodeType) and instruction.positions:
                    starts[instruction.argval] = (instruction.positions.lineno, instruction.positions.col_offset)
    return starts


def strip(node: Definition, hoisted: frozenset[str] = frozenset()) -> ast.FunctionDef:
    """The `def` that `Function.text` spells, less the imports that bind the `hoisted` names."""
    if isinstance(node, ast.Lambda):
        template = _parse("def _(): pass").body[0]
        assert isinstance(template, ast.FunctionDef)
        template.args, template.body = node.args, [ast.copy_location(ast.Return(node.body), node.body)]
        node = ast.copy_location(template, node)
    stripped = _strip_def(node, hoisted)
    stripped.decorator_list = []
    arguments = stripped.args
    arguments.defaults = [_ellipsis(default) for default in arguments.defaults]
    arguments.kw_defaults = [default and _ellipsis(default) for default in arguments.kw_defaults]
    return stripped


def bound_name(alias: ast.alias) -> str:
    """The variable that one part of an import statement assigns."""
    return alias.asname or alias.name.partition(".")[0]


def _ellipsis(default: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Constant(...), default)


def _strip_def(node: ast.FunctionDef, hoisted: frozenset[str]) -> ast.FunctionDef:
    def bare(argument: ast.arg) -> ast.arg:
        return ast.copy_location(ast.arg(argument.arg), argument)

    old = node.args
    stripped = copy.copy(node)
    stripped.returns = None
    stripped.args = ast.arguments(
        [bare(argument) for argument in old.posonlyargs],
        [bare(argument) for argument in old.args],
        old.vararg and bare(old.vararg),
        [bare(argument) for argument in old.kwonlyargs],
        old.kw_defaults,
        old.kwarg and bare(old.kwarg),
        old.defaults,
    )
    stripped.body = _strip_block(node.body, hoisted)
    return stripped


def _strip_block(block: list[ast.stmt], hoisted: frozenset[str]) -> list[ast.stmt]:
    kept = [stripped for statement in block if (stripped := _strip_statement(statement, hoisted))]
    return kept or [ast.copy_location(ast.Pass(), statement) for statement in block[:1]]


def _strip_statement(statement: ast.stmt, hoisted: frozenset[str]) -> ast.stmt | None:
    match statement:
        case ast.Assign() | ast.AugAssign() | ast.Return():
            return statement
        case ast.Expr(value=ast.Constant(value=str())):
            return None
        case ast.AnnAssign(target=target, value=value):
            return ast.copy_location(ast.Assign([target], value), statement) if value else None
        case ast.FunctionDef():
            return _strip_def(statement, hoisted)
        case ast.Import() | ast.ImportFrom():
            remaining = copy.copy(statement)
            remaining.names = [alias for alias in statement.names if bound_name(alias) not in hoisted]
            return remaining if remaining.names else None
    stripped = copy.copy(statement)
    for field in _CLAUSES:
        if hasattr(statement, field):
            setattr(stripped, field, [copy.copy(clause) for clause in getattr(statement, field)])
            for clause in getattr(stripped, field):
                clause.body = _strip_block(clause.body, hoisted)
    for field in _BLOCKS:
        if hasattr(statement, field):
            setattr(stripped, field, _strip_block(getattr(statement, field), hoisted))
    return stripped
