"""The conversions that a Numba decorator's signatures and `locals` ask for.

@njit("i4(f8)", locals={"s": float32})
def f(x):                                       x, = arguments = declared_arguments(x)
    s = x * 2                        becomes    s = declared_as(x * 2, float32)
    return s                                    return declared_result(s, arguments)
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model import jitted
from kernelyard.tasks.parse.scopes import Node
from kernelyard.tasks.parse.variables import UNBOUND, literal

if TYPE_CHECKING:
    from collections.abc import Sequence

    from kernelyard.tasks.parse.parser import Parser

_ARGUMENTS = ".arguments"


def convert_parameters(parser: Parser, names: Sequence[str]) -> None:
    options, definition, values = parser.function.options, parser.definition, parser.variables.values
    if options is None or not parser.is_outermost:
        return
    if options.signatures:
        label = parser.function.name
        values[_ARGUMENTS] = parser.apply(definition, label, jitted.declared_arguments, *map(values.__getitem__, names))
        for position, name in enumerate(names):
            values[name] = parser.apply(definition, label, operator.getitem, values[_ARGUMENTS], literal(position))
    for name in names:
        values[name] = converted(parser, definition, name, values[name])


def converted(parser: Parser, node: Node, name: str, value: Value) -> Value:
    """A value that is assigned to a variable."""
    options = parser.function.options
    kind = dict(options.locals).get(name) if options else None
    if kind is None or value is UNBOUND:
        return value
    return parser.apply(node, name, jitted.declared_as, value, literal(kind))


def converted_result(parser: Parser, node: Node, value: Value) -> Value:
    arguments = parser.variables.values.get(_ARGUMENTS) if parser.is_outermost else None
    return value if arguments is None else parser.apply(node, "return", jitted.declared_result, value, arguments)
