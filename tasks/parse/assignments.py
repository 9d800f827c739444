"""Assigning and deleting variables, items and attributes."""

from __future__ import annotations

import ast
import operator

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.types import OBJECT
from kernelyard.tasks.parse import scopes
from kernelyard.tasks.parse.closures import define
from kernelyard.tasks.parse.operators import OPERATORS
from kernelyard.tasks.parse.parser import Parser, parses_expression, parses_statement
from kernelyard.tasks.parse.variables import UNBOUND, literal

#: These attributes of an array are views, so `z.real = x` is parsed as `z.real[...] = x`.
_VIEWS = ("real", "imag")


@parses_statement(ast.Assign)
def _assign(parser: Parser, node: ast.Assign) -> None:
    first = node.targets[0]
    if isinstance(node.value, ast.Lambda) and len(node.targets) == 1 and isinstance(first, ast.Name):
        define(parser, first.id, node, node.value)
    else:
        value = parser.expression(node.value)
        for target in node.targets:
            store(parser, target, value)


@parses_expression(ast.NamedExpr)
def _walrus(parser: Parser, node: ast.NamedExpr) -> Value:
    value = parser.expression(node.value)
    parser.bind(node.target, node.target.id, value)
    return value


@parses_statement(ast.AugAssign)
def _augmented(parser: Parser, node: ast.AugAssign) -> None:
    symbol, name = OPERATORS[type(node.op)]
    target, function = node.target, getattr(operator, f"i{name.rstrip('_')}")

    def updated(old: Value) -> Value:
        return parser.apply(node, f"{symbol}=", function, old, parser.expression(node.value))

    if isinstance(target, ast.Subscript):
        container, index = parser.expression(target.value), parser.expression(target.slice)
        value = updated(parser.apply(target, "[]", operator.getitem, container, index))
        parser.apply(target, "[] =", operator.setitem, container, index, value)
    elif isinstance(target, ast.Attribute) and not isinstance(target.value, ast.Name):
        owner = parser.expression(target.value)  # Evaluated once, since it may have effects.
        parser.at(target, f".{target.attr}")
        old = py.ATTRIBUTE(owner, detail=parser.attribute_name(target))
        if target.attr in _VIEWS:
            _fill_view(parser, target, old, updated(old))
        else:
            _set_attribute(parser, target, owner, updated(old))
    else:
        store(parser, target, updated(parser.expression(target)))


def store(parser: Parser, target: ast.expr, value: Value) -> None:
    """Assign a value to the target of an `=`, a `for` or a `with`."""
    if isinstance(target, ast.Name):
        parser.bind(target, target.id, value)
    elif isinstance(target, ast.Subscript):
        container, index = parser.expression(target.value), parser.expression(target.slice)
        parser.apply(target, "[] =", operator.setitem, container, index, value)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(parser, target, value)
    else:
        assert isinstance(target, ast.Attribute)
        if name := scopes.reshaped_name(target):
            _set_shape(parser, target, name, value)
        elif target.attr in _VIEWS:
            _fill_view(parser, target, parser.expression(target), value)
        else:
            _set_attribute(parser, target, parser.expression(target.value), value)


def _unpack(parser: Parser, target: ast.Tuple | ast.List, value: Value) -> None:
    count = len(target.elts)
    star = next((k for k, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
    parser.at(target, "unpacking")
    items = parser.builder.append(py.UNPACK, (value,), [OBJECT] * count, py.Targets(count, star))
    for part, item in zip(target.elts, items, strict=True):
        store(parser, part.value if isinstance(part, ast.Starred) else part, item)


def _set_shape(parser: Parser, target: ast.Attribute, name: str, shape: Value) -> None:
    array = parser.expression(target.value)
    others = [value for other, value in parser.variables.values.items() if other != name]
    parser.at(target, ".shape =")
    parser.bind(target, name, py.SET_SHAPE(array, shape, *others))


def _fill_view(parser: Parser, target: ast.Attribute, view: Value, value: Value) -> None:
    parser.apply(target, "=", operator.setitem, view, literal(Ellipsis), value)


def _set_attribute(parser: Parser, target: ast.Attribute, owner: Value, value: Value) -> None:
    parser.apply(target, f".{target.attr} =", setattr, owner, literal(parser.attribute_name(target)), value)


@parses_statement(ast.Delete)
def _delete(parser: Parser, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Name):
            parser.expression(target)  # Deleting an unbound variable raises, as reading it does.
            parser.bind(target, target.id, UNBOUND)
        elif isinstance(target, ast.Subscript):
            container, index = parser.expression(target.value), parser.expression(target.slice)
            parser.apply(target, "del", operator.delitem, container, index)
        else:
            parser.skip(target, "this `del` is not supported")
