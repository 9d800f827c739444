"""Short ways to write the syntax that a rule puts in the place of the author's."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

from kernelyard.tasks.ir.operations import Operation


class Emit(ast.expr):
    """An expression that is one untyped statement."""

    _fields = ("operands",)

    def __init__(self, op: Operation, *operands: ast.expr, detail: object = None) -> None:
        super().__init__()
        self.op, self.operands, self.detail = op, list(operands), detail


class Unchecked(ast.expr):
    """A variable's value, which may be `UNBOUND`."""

    _fields = ("variable",)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.variable = ast.Name(name, ast.Load())


class Iterable(ast.expr):
    """What a `for` runs over."""

    _fields = ("value",)

    def __init__(self, loop: ast.For) -> None:
        super().__init__()
        self.value, self.loop = loop.iter, loop


def read(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def constant(value: Any) -> ast.expr:
    return ast.Constant(value)


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def compare(name: str, op: ast.cmpop, number: int) -> ast.expr:
    return ast.Compare(read(name), [op], [constant(number)])


def when(test: ast.expr, then: Sequence[ast.stmt], otherwise: Sequence[ast.stmt] = ()) -> ast.stmt:
    return ast.If(test, list(then), list(otherwise))


def function(name: str, parameters: Sequence[str], body: list[ast.stmt]) -> ast.FunctionDef:
    made = ast.parse("def _(): pass").body[0]
    assert isinstance(made, ast.FunctionDef)
    made.name, made.args.args, made.body = name, [*map(ast.arg, parameters)], body
    return made
