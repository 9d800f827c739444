"""Reading variables, globals and attributes."""

from __future__ import annotations

import ast

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.parse.closures import need_cells_for, storable_closure
from kernelyard.tasks.parse.parser import Parser, parses_expression
from kernelyard.tasks.parse.trees import Emit, Unchecked
from kernelyard.tasks.parse.variables import literal

_UNDEFINED = Opaque("is not defined")


@parses_expression(ast.Name)
def _name(parser: Parser, node: ast.Name) -> Value:
    variables = parser.variables
    value = variables.values.get(node.id)
    if value is None:
        return _global(parser, node, node.id)
    if parser.is_cell(node.id):
        parser.at(node, node.id)
        return py.BOUND(py.LOAD(value, detail=node.id), detail=node.id)
    for nested in variables.lost.get(value, ()):
        need_cells_for(parser, nested)
    if value in variables.functions:
        return storable_closure(parser, node, variables.functions[value])
    if value in variables.maybe_unbound:
        parser.at(node, node.id)
        value = variables.values[node.id] = py.BOUND(value, detail=node.id)
    return value


@parses_expression(ast.Attribute)
def _attribute(parser: Parser, node: ast.Attribute) -> Value:
    names = dotted(node)
    path = ".".join(names)
    if names[0] not in parser.variables.values and path in parser.function.references:
        return _global(parser, node, path)
    owner = parser.expression(node.value)
    parser.at(node, f".{node.attr}")
    return py.ATTRIBUTE(owner, detail=parser.attribute_name(node))


def _global(parser: Parser, node: ast.expr, path: str) -> Value:
    """The constant that the resolve stage found for a name, or for a dotted path such as `np.linalg.norm`."""
    found = parser.function.references.get(path, _UNDEFINED)
    return parser.refuse(node, f"`{path}` {found.reason}") if isinstance(found, Opaque) else literal(found)


def dotted(node: ast.expr) -> list[str]:
    """The names in `a.b.c`. The first is empty if the attributes are those of something other than a name."""
    if isinstance(node, ast.Attribute):
        return [*(dotted(node.value) or [""]), node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


@parses_expression(Unchecked)
def _unchecked(parser: Parser, node: Unchecked) -> Value:
    value = parser.variables.values[node.variable.id]
    return parser.expression(node.variable) if value in parser.variables.functions else value


@parses_expression(Emit)
def _emit(parser: Parser, node: Emit) -> Value:
    operands = [*map(parser.expression, node.operands)]
    parser.at(node, "for" if node.op in (py.CURSOR, py.STEP) else "a generator")
    result = node.op(*operands, detail=node.detail)
    if node.op in (py.LOAD, py.STEP):
        parser.variables.maybe_unbound.add(result)
    return result
