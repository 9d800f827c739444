"""The line and the function name that CPython's traceback shows for each node of a function."""

from __future__ import annotations

import ast
import dis
import warnings
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType

from kernelyard.tasks.model.nodes import numbered

_Node = ast.expr | ast.stmt


def line_runs(tree: ast.FunctionDef, text: str, code: CodeType, offset: int) -> tuple[tuple[int, int, str], ...]:
    """`Origin.lines`, for a stripped tree and its text. `offset` lines of the file come before the tree's line 1."""
    nodes = numbered(tree)
    kinds = set(map(type, nodes[1:]))
    names = [code.co_name] * len(nodes)
    if ast.Lambda in kinds or ast.FunctionDef in kinds:
        _name_nested_functions(nodes, names)
    placed: Iterable[tuple[int, _Node, str]] = zip(range(len(nodes)), nodes, names, strict=True)
    if ast.JoinedStr in kinds or ast.With in kinds:
        placed = _as_numbered_in(text, list(placed))

    runs = []
    last_line, last_name = 0, ""
    for number, node, name in placed:
        line = node.lineno
        if line != node.end_lineno:
            line = _line_of_long_node(node, code, offset)
        if line != last_line or name != last_name:
            runs.append((number, line + offset, name))
            last_line, last_name = line, name
    return tuple(runs)


def _name_nested_functions(nodes: Sequence[_Node], names: list[str]) -> None:
    """Rename the nodes of each nested body. Defaults and decorators run in the function around it."""
    for number, node in enumerate(nodes):
        if number and isinstance(node, ast.Lambda | ast.FunctionDef):
            name, body = ("<lambda>", [node.body]) if isinstance(node, ast.Lambda) else (node.name, node.body)
            start, count = nodes.index(body[0], number), sum(len(numbered(part)) for part in body)
            names[start : start + count] = [name] * count


def _as_numbered_in(text: str, placed: list[tuple[int, _Node, str]]) -> list[tuple[int, _Node, str]]:
    """Correct the numbers in the two cases where `ast.unparse` writes a text that parses to another shape.

    Python 3.12 splits the literal text of an f-string at an escape, and `with ((a, b)):` loses its tuple.
    """
    with warnings.catch_warnings(action="ignore"):  # The import has already shown the file's warnings.
        parsed = numbered(ast.parse(text).body[0])
    if [type(node) for node in parsed] == [type(node) for _, node, _ in placed]:
        return placed
    numbers = (number for number, node in enumerate(parsed) if not isinstance(node, ast.Constant | ast.Tuple))
    kept = ((node, name) for _, node, name in placed if not isinstance(node, ast.Constant | ast.Tuple))
    return [(number, node, name) for number, (node, name) in zip(numbers, kept, strict=False)]


def _line_of_long_node(node: _Node, code: CodeType, offset: int) -> int:
    """The line for a node that spans several. It is the first, with three exceptions."""
    first, last = node.lineno, node.end_lineno or node.lineno
    if isinstance(node, ast.Attribute):
        return last
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        # A method call is at the method's name. Whether this is one depends on its arguments and the file's imports.
        name_line = node.func.end_lineno or first
        wanted = name_line + offset, last + offset, node.end_col_offset
        positions = (position for each in with_nested(code) for position in each.co_positions())
        if name_line != first and any((line, end_line, end) == wanted for line, end_line, _, end in positions):
            return name_line
    elif isinstance(node, ast.Assert) and node.test.lineno != first:
        # It is at the keyword or at the test, depending on the test and on Python's version.
        for each in with_nested(code):
            for step in dis.get_instructions(each):
                line = step.positions and step.positions.lineno
                if step.opname == "RAISE_VARARGS" and line and first <= line - offset <= last:
                    return line - offset
    return first


def with_nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function and class inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_nested(constant)
