"""The parse stage: from a function's text to untyped, structured SSA.

`parser.Parser` is the state of the function being parsed. Each kind of syntax has a rule: a plain function that is
registered for its class of `ast` node, in the module for its topic. Rules reach each other through the parser.

    @parses_expression(ast.Subscript)
    def _subscript(parser: Parser, node: ast.Subscript) -> Value:
        return parser.apply(node, "[]", operator.getitem, parser.expression(node.value), parser.expression(node.slice))

To support more syntax, delete its row in `unsupported.py` and write its rule. A new module of rules is imported below.
"""

from __future__ import annotations

import ast
from functools import partial

from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.nodes import numbered
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.parse import (  # noqa: F401  Importing a module registers its rules.
    assignments,
    calls,
    closures,
    comprehensions,
    conditions,
    control,
    exceptions,
    literals,
    names,
    operators,
    patterns,
    unsupported,
)
from kernelyard.tasks.parse.functions import parse_function
from kernelyard.tasks.parse.parser import Parser
from kernelyard.tasks.parse.variables import Observer


def parse(function: Function, observer: Observer | None = None) -> Unit:
    """Never refuses: code that cannot be compiled becomes a statement that analysis refuses if it gets there."""
    with deep_recursion(), building(Builder()):
        definition = ast.parse(function.text).body[0]
        assert isinstance(definition, ast.FunctionDef)
        numbers = {node: number for number, node in enumerate(numbered(definition))}
        procedure = Procedure(function.name)
        parse_function(partial(Parser, function, definition, numbers, observer), procedure)
    return Unit(procedure, function.key, function.defaults, function.options)
