"""Nested functions and lambdas.

A Python closure sees its variables as they are when it is called, while ours holds their values. The two differ if a
captured variable is assigned after the function is defined. A name for such a function holds a placeholder, and a new
closure is made wherever the name is read. That closure may be called, passed to a call or returned.
If it is stored, or assigns to such a variable with `nonlocal`, the variable lives in cells on the heap instead.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Procedure, Value
from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.parse import scopes
from kernelyard.tasks.parse.functions import NeedsCells, parse_function
from kernelyard.tasks.parse.generators import STATE
from kernelyard.tasks.parse.parser import Parser, parses_expression, parses_statement
from kernelyard.tasks.parse.scopes import Node
from kernelyard.tasks.parse.variables import UNBOUND, NestedFunction, literal

_ESCAPES = "is a function that is kept while a variable that it reads may change"


@parses_statement(ast.FunctionDef)
def _def(parser: Parser, node: ast.FunctionDef) -> None:
    if node.decorator_list:
        parser.skip(node, "a decorator on a nested function is not supported", blame=node.decorator_list[0])
    else:
        define(parser, node.name, node, node)


@parses_expression(ast.Lambda)
def _lambda(parser: Parser, node: ast.Lambda) -> Value:
    return storable_closure(parser, node, parse_nested(parser, node))


def define(parser: Parser, name: str, node: ast.stmt, definition: scopes.Definition) -> None:
    """Bind a name to a nested function."""
    nested = parse_nested(parser, definition, name if len(parser.bindings[name]) == 1 else "")
    if parser.is_cell(name) or STATE in parser.variables.values:  # A generator keeps its variables on the heap.
        value = storable_closure(parser, node, nested)
    elif _changing_captures(parser, node, nested):
        # A loop that joins this placeholder loses track of it, and analysis refuses the result.
        value = literal(Opaque(_ESCAPES))
        parser.variables.functions[value] = nested
    else:
        value = _closure(parser, node, nested, may_change=False)
    parser.bind(node, name, value)


def storable_closure(parser: Parser, node: Node, nested: NestedFunction) -> Value:
    """A closure that may be called at any later time."""
    if _changing_captures(parser, node, nested):
        need_cells_for(parser, nested)
        return parser.refuse(node, f"this {_ESCAPES}", "call it where it is made, or pass the variable as an argument")
    return _closure(parser, node, nested, may_change=False)


def need_cells_for(parser: Parser, nested: NestedFunction) -> None:
    """Have the function parsed again, unless what the nested one reads cannot be put on the heap."""
    variables = parser.variables
    names = {name for name in nested.captured if name in parser.bindings and not parser.is_cell(name)}
    held = (variables.values.get(name) in variables.functions for name in nested.captured)
    if names and not any(held) and set(nested.captured).isdisjoint(parser.comprehension_variables):
        raise NeedsCells(_changing_captures(parser, nested.definition, nested) or names)


def fleeting_closure(parser: Parser, node: ast.expr, nested: NestedFunction) -> Value:
    """A closure that is used before its variables can change."""
    if parser.has_walrus:  # A later argument may assign to what it reads.
        return storable_closure(parser, node, nested)
    changing = _changing_captures(parser, node, nested)
    closure = _closure(parser, node, nested, may_change=bool(changing))
    if changing:
        parser.fleeting[closure] = _with_indirect(parser, changing)
    return closure


def _with_indirect(parser: Parser, names: set[str]) -> set[str]:
    """Also the changing variables of the nested functions that these name."""
    variables, found, waiting = parser.variables, set(names), list(names)
    while waiting:
        if inner := variables.functions.get(variables.values.get(waiting.pop(), UNBOUND)):
            waiting += (new := _changing_captures(parser, inner.definition, inner) - found)
            found |= new
    return found


def returned_value(parser: Parser, statement: ast.Return, node: ast.expr) -> Value:
    """Parse the operand of a `return`, after which no captured variable can change."""
    nested = function_in(parser, node)
    return parser.expression(node) if nested is None else _closure(parser, statement, nested, may_change=False)


def is_function(parser: Parser, node: ast.expr) -> bool:
    """Whether evaluating this expression makes a closure."""
    variables = parser.variables
    return isinstance(node, ast.Lambda) or (
        isinstance(node, ast.Name) and variables.values.get(node.id) in variables.functions
    )


def function_in(parser: Parser, node: ast.expr) -> NestedFunction | None:
    if isinstance(node, ast.Lambda):
        return parse_nested(parser, node)
    if isinstance(node, ast.Name) and node.id in parser.variables.values:
        return parser.variables.functions.get(parser.variables.values[node.id])
    return None


def parse_nested(parser: Parser, definition: scopes.Definition, name: str = "") -> NestedFunction:
    """`name` is a variable that only ever holds this function, so that reading it inside is recursion."""
    args = definition.args
    positional = [*args.posonlyargs, *args.args]
    with_defaults = [
        *zip(positional[len(positional) - len(args.defaults) :], args.defaults, strict=True),
        *((arg, default) for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if default),
    ]
    defaults = [parser.expression(default) for _, default in with_defaults]
    captured = [free for free in scopes.free_names(definition) if free in parser.variables.values]
    recursive = name in captured and not defaults and not parser.is_cell(name)
    if recursive:
        captured.remove(name)
    procedure = Procedure(getattr(definition, "name", "<lambda>"))
    defaulted = tuple(arg.arg for arg, _ in with_defaults)
    cells = set(filter(parser.is_cell, captured))
    own_name = name if recursive else ""
    parse_function(partial(parser.for_nested, definition), procedure, captured, cells, defaulted, own_name)
    return NestedFunction(definition, procedure, captured, defaults, len(parser.comprehension_variables))


def _changing_captures(parser: Parser, node: Node, nested: NestedFunction) -> set[str]:
    """The captured variables that may be assigned after `node` runs. In a loop, an earlier line runs later too."""
    start, variables = parser.outermost_loop or node, parser.variables
    return {
        name
        for name in nested.captured
        if not parser.is_cell(name)
        if variables.values.get(name) in variables.functions
        or name in parser.comprehension_variables
        or any(binding.lineno >= start.lineno for binding in parser.bindings.get(name, ()))
    }


def _closure(
    parser: Parser, node: Node, nested: NestedFunction, *, may_change: bool, captured_by: Sequence[NestedFunction] = ()
) -> Value:
    """Emit a closure over the present values of the function's variables, and of the functions among them."""
    if nested in captured_by:
        message = "nested functions that call each other are not supported"
        return parser.refuse(node, message, "define them in the module")
    if hidden := set(nested.captured).intersection(parser.comprehension_variables[nested.comprehension_depth :]):
        message = f"this function reads `{min(hidden)}`, which the comprehension hides"
        return parser.refuse(node, message, "rename one of them")
    captured = []
    for name in nested.captured:
        value = parser.variables.values[name]
        if inner := parser.variables.functions.get(value):
            value = _closure(parser, node, inner, may_change=may_change, captured_by=(*captured_by, nested))
            if parser.is_refused(node):
                return value
        captured.append(value)
    parser.at(node)
    return py.CLOSURE(literal(may_change), *captured, *nested.defaults, detail=nested.procedure)
