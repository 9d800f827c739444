"""The parse stage: from a function's text to untyped, structured SSA."""

from __future__ import annotations

import ast

from kernelyard.tasks.ir.builder import Builder, building
from kernelyard.tasks.ir.core import Procedure
from kernelyard.tasks.ir.units import Unit
from kernelyard.tasks.model.functions import Function
from kernelyard.tasks.model.recursion import deep_recursion
from kernelyard.tasks.parse.statements import StatementParser


def parse(function: Function) -> Unit:
    """Never refuses: code that cannot be compiled becomes a statement that analysis refuses if it gets there."""
    with deep_recursion(), building(Builder()):
        definition = ast.parse(function.text).body[0]
        assert isinstance(definition, ast.FunctionDef)
        procedure = Procedure(function.name)
        StatementParser(function, definition, procedure).parse_body()
    return Unit(procedure, function.key, function.defaults)
