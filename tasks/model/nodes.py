"""Numbers for a function's syntax nodes, which stay the same when the function is moved or reformatted."""

from __future__ import annotations

import ast
from typing import Any

#: Fields that hold only names, numbers or operators, in every class of node that has them.
_WITHOUT_CODE = frozenset(
    {"arg", "asname", "attr", "conversion", "ctx", "id", "is_async", "kind", "names", "op", "ops", "type_comment"}
)

#: For each class met so far: whether its nodes are numbered, and the fields to look into, last first.
_LAYOUTS: dict[type, tuple[bool, tuple[str, ...]]] = {}


def numbered(definition: ast.AST) -> list[ast.expr | ast.stmt]:
    """Every expression and statement of a definition, itself included, in depth-first pre-order.

    A node's number is its position. This runs for every function, so it avoids the slow `ast.iter_child_nodes`.
    """
    found: list[ast.expr | ast.stmt] = []
    pending: list[Any] = [definition]
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind is ast.Name or kind is ast.Constant:
            found.append(node)
        elif kind is list:
            pending += node[::-1]
        else:
            has_number, fields = _LAYOUTS.get(kind) or _layout(kind)
            if has_number:
                found.append(node)
            for field in fields:
                pending.append(getattr(node, field))
    return found


def _layout(kind: type) -> tuple[bool, tuple[str, ...]]:
    """`kind` may also be that of a field's plain value, such as None or a name."""
    fields = kind._fields if issubclass(kind, ast.AST) else ()
    _LAYOUTS[kind] = issubclass(kind, ast.expr | ast.stmt), tuple(f for f in fields[::-1] if f not in _WITHOUT_CODE)
    return _LAYOUTS[kind]
