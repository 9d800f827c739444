"""Which names a piece of code binds and reads, by Python's scoping rules."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

Definition = ast.FunctionDef | ast.Lambda
Node = ast.expr | ast.stmt

_LEAVES = (ast.Constant, ast.expr_context, ast.operator, ast.cmpop, ast.unaryop, ast.boolop)

#: The nodes that hold a name to bind as a string, and the field that has it.
_NAME_FIELDS: dict[type, str] = {
    ast.ExceptHandler: "name",
    ast.MatchAs: "name",
    ast.MatchStar: "name",
    ast.MatchMapping: "rest",
}


def bindings(nodes: Iterable[ast.AST], *, walrus: bool = True) -> Iterator[tuple[str, ast.AST]]:
    """Each name that the code binds or deletes in its own scope, with the node that does it.

    Where the code is known to have no `:=`, arithmetic is skipped, and that is most of a kernel.
    """
    leaves = _LEAVES if walrus else (*_LEAVES, ast.BinOp, ast.Subscript, ast.Call, ast.Compare)
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node.id, node
        elif isinstance(node, leaves):
            pass
        elif isinstance(node, ast.Assign):  # The commonest statement, spared the slow general case.
            pending += node.value, *node.targets[::-1]
        elif isinstance(node, ast.ClassDef | ast.AsyncFunctionDef):
            yield node.name, node
        elif isinstance(node, Definition):
            if not isinstance(node, ast.Lambda):
                yield node.name, node
            pending += filter(None, (*node.args.defaults, *node.args.kw_defaults))
        elif isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0], node
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif (name := reshaped_name(node)) is not None:
            yield name, node
        else:
            if type(node) in _NAME_FIELDS and (name := getattr(node, _NAME_FIELDS[type(node)])):
                yield name, node
            pending += reversed(list(ast.iter_child_nodes(node)))


def reshaped_name(node: ast.AST) -> str | None:
    """The `x` of a target `x.shape`."""
    if isinstance(node, ast.Attribute) and node.attr == "shape" and isinstance(node.ctx, ast.Store):
        return node.value.id if isinstance(node.value, ast.Name) else None
    return None


def parameters(definition: Definition) -> list[ast.arg]:
    args = definition.args
    listed = (*args.posonlyargs, *args.args, *args.kwonlyargs, args.vararg, args.kwarg)
    return [arg for arg in listed if arg is not None]


def body_of(definition: Definition) -> Sequence[Node]:
    return [definition.body] if isinstance(definition, ast.Lambda) else definition.body


def own_nodes(definition: Definition) -> Iterator[ast.AST]:
    """The nodes of a function's body, in order, without the bodies of the functions and classes inside it."""
    pending: list[ast.AST] = list(reversed(body_of(definition)))
    while pending:
        yield (node := pending.pop())
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Lambda):
            children.remove(node.body)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            children = [child for child in children if not isinstance(child, ast.stmt)]
        pending += children[::-1]


def free_names(definition: Definition) -> list[str]:
    """The names that a function may take from the scopes around it."""
    body = body_of(definition)
    own = {*(parameter.arg for parameter in parameters(definition)), *(name for name, _ in bindings(body))}
    own -= nonlocals(own_nodes(definition))
    read = (node.id for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [name for name in dict.fromkeys(read) if name not in own]


def nonlocals(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}


def reads(*trees: ast.AST) -> set[str]:
    """The variables whose values the code may need, in any scope."""
    return {name for tree in trees for node in ast.walk(tree) if (name := name_read_by(node))}


def name_read_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.AugAssign):
        return getattr(node.target, "id", None)
    return node.id if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store) else None
