"""Numba's `with objmode`, whose body Python would run on Python's own numbers.

                                            enter()
with objmode(y="float32"):                  boxed = box(x)
    y = slow(x)                  becomes    y = slow(boxed)
                                            leave()
                                            y = unbox(y, "float32")
"""

from __future__ import annotations

import ast

from kernelyard.tasks.model import jitted
from kernelyard.tasks.parse.names import dotted
from kernelyard.tasks.parse.parser import Parser
from kernelyard.tasks.parse.variables import UNBOUND


def is_block(parser: Parser, node: ast.With) -> bool:
    manager = node.items[0].context_expr
    names = dotted(manager.func if isinstance(manager, ast.Call) else manager)
    found = parser.function.references.get(".".join(names))
    return len(node.items) == 1 and isinstance(found, jitted.NumbaName) and found == jitted.OBJMODE


def parse_block(parser: Parser, node: ast.With) -> None:
    manager, variables = node.items[0].context_expr, parser.variables
    keywords = manager.keywords if isinstance(manager, ast.Call) else []
    if any(keyword.arg is None for keyword in keywords):
        parser.skip(node, "`**` in a call is not supported", blame=manager)
        return
    outputs = {str(keyword.arg): parser.expression(keyword.value) for keyword in keywords}
    named = [each for statement in node.body for each in ast.walk(statement) if isinstance(each, ast.Name)]
    inputs = {
        each.id: value
        for each in named
        if (value := variables.values.get(each.id, UNBOUND)) is not UNBOUND
        if not parser.is_cell(each.id) and value not in variables.functions
    }
    parser.apply(manager, "objmode", jitted.ENTER)
    for name, value in inputs.items():
        variables.values[name] = parser.apply(manager, name, jitted.BOX, value)
        if value in variables.maybe_unbound:
            variables.maybe_unbound.add(variables.values[name])
    parser.block(node.body)
    parser.apply(manager, "objmode", jitted.LEAVE)
    assigned = parser.assigned_in(*node.body)
    variables.values.update({name: value for name, value in inputs.items() if name not in assigned})
    for name, target in {each.id: each for each in named if each.id in outputs and each.id in assigned}.items():
        parser.bind(target, name, parser.apply(manager, name, jitted.UNBOX, parser.expression(target), outputs[name]))
