"""Expressions."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.parse.variables import Variables, literal

#: Each operator's symbol and its name in the `operator` module.
OPERATORS: dict[type, tuple[str, str]] = {
    ast.Add: ("+", "add"),
    ast.Sub: ("-", "sub"),
    ast.Mult: ("*", "mul"),
    ast.Div: ("/", "truediv"),
    ast.FloorDiv: ("//", "floordiv"),
    ast.Mod: ("%", "mod"),
    ast.Pow: ("**", "pow"),
    ast.MatMult: ("@", "matmul"),
    ast.LShift: ("<<", "lshift"),
    ast.RShift: (">>", "rshift"),
    ast.BitAnd: ("&", "and_"),
    ast.BitOr: ("|", "or_"),
    ast.BitXor: ("^", "xor"),
    ast.USub: ("-", "neg"),
    ast.UAdd: ("+", "pos"),
    ast.Invert: ("~", "invert"),
    ast.Eq: ("==", "eq"),
    ast.NotEq: ("!=", "ne"),
    ast.Lt: ("<", "lt"),
    ast.LtE: ("<=", "le"),
    ast.Gt: (">", "gt"),
    ast.GtE: (">=", "ge"),
    ast.Is: ("is", "is_"),
    ast.IsNot: ("is not", "is_not"),
}

_MISSING = {
    ast.Dict: "a dict",
    ast.DictComp: "a dict",
    ast.Set: "a set",
    ast.SetComp: "a set",
    ast.Yield: "a generator",
    ast.YieldFrom: "a generator",
    ast.GeneratorExp: "a generator, other than as the argument of a builtin such as `sum`,",
}


def dotted(node: ast.expr) -> list[str]:
    """The names in `a.b.c`, or only the attributes if the chain starts with something else."""
    if isinstance(node, ast.Attribute):
        return [*(dotted(node.value) or [""]), node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


class ExpressionParser(Variables):
    def expression(self, node: ast.expr) -> Value:
        parse: Callable[[Any], Value] | None = getattr(self, f"on_{type(node).__name__}", None)
        if parse is None:
            self.refuse(node, f"{_MISSING.get(type(node), 'this expression')} is not supported")
        return parse(node)

    def argument(self, node: ast.expr) -> Value:
        """An expression whose value goes only to a call."""
        return self.expression(node)

    def apply(self, node: ast.expr | ast.stmt, label: str, function: Callable[..., Any], *operands: Value) -> Value:
        self.at(node, label)
        return py.APPLY(*operands, detail=function)

    def call(self, callee: Value, *args: Value) -> Value:
        return py.CALL(callee, *args, detail=py.CallShape((False,) * len(args), ()))

    def condition(self, node: ast.expr) -> Value:
        """An expression's truth. The operands of `and` and `or` then need no common type."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, node.values, self.condition)
        value = self.expression(node)
        return self.apply(node, "if", operator.truth, value)

    def _short_circuit(self, op: ast.boolop, nodes: Sequence[ast.expr], parse: Callable[[ast.expr], Value]) -> Value:
        first = parse(nodes[0])
        if len(nodes) == 1:
            return first
        branches = [lambda: self._short_circuit(op, nodes[1:], parse), lambda: first]
        truth = self.apply(nodes[0], "if", operator.truth, first)
        return self.either(truth, *(branches if isinstance(op, ast.And) else branches[::-1]))

    def on_BoolOp(self, node: ast.BoolOp) -> Value:
        return self._short_circuit(node.op, node.values, self.expression)

    def on_IfExp(self, node: ast.IfExp) -> Value:
        condition = self.condition(node.test)
        return self.either(condition, lambda: self.expression(node.body), lambda: self.expression(node.orelse))

    def on_Constant(self, node: ast.Constant) -> Value:
        if isinstance(node.value, bytes):
            self.refuse(node, "bytes are not supported")
        return literal(node.value)

    def on_Name(self, node: ast.Name) -> Value:
        value = self.values.get(node.id)
        if value is None:
            return self._reference(node, node.id)
        if value in self.unsure:
            self.at(node, node.id)
            value = self.values[node.id] = py.BOUND(value, detail=node.id)
        return value

    def _reference(self, node: ast.expr, path: str) -> Value:
        found = self.function.references.get(path, Opaque("is not defined"))
        if isinstance(found, Opaque):
            self.refuse(node, f"`{path}` {found.reason}")
        return literal(found)

    def on_Attribute(self, node: ast.Attribute) -> Value:
        names = dotted(node)
        path = ".".join(names)
        if names[0] not in self.values and path in self.function.references:
            return self._reference(node, path)
        value = self.expression(node.value)
        self.at(node, f".{node.attr}")
        return py.ATTRIBUTE(value, detail=node.attr)

    def on_NamedExpr(self, node: ast.NamedExpr) -> Value:
        self.assign(node.target.id, value := self.expression(node.value))
        return value

    def on_BinOp(self, node: ast.BinOp) -> Value:
        symbol, name = OPERATORS[type(node.op)]
        return self.apply(
            node, symbol, getattr(operator, name), self.expression(node.left), self.expression(node.right)
        )

    def on_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self.apply(node, "not", operator.not_, self.condition(node.operand))
        symbol, name = OPERATORS[type(node.op)]
        return self.apply(node, symbol, getattr(operator, name), self.expression(node.operand))

    def on_Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, position: int) -> Value:
            op, right = node.ops[position], self.expression(node.comparators[position])
            if isinstance(op, ast.In | ast.NotIn):
                result = self.apply(node, "in", operator.contains, right, left)
                result = result if isinstance(op, ast.In) else self.apply(node, "in", operator.not_, result)
            else:
                symbol, name = OPERATORS[type(op)]
                result = self.apply(node, symbol, getattr(operator, name), left, right)
            if position + 1 == len(node.ops):
                return result
            truth = self.apply(node, "if", operator.truth, result)
            return self.either(truth, lambda: chain(right, position + 1), lambda: result)

        return chain(self.expression(node.left), 0)

    def on_Subscript(self, node: ast.Subscript) -> Value:
        return self.apply(node, "[]", operator.getitem, self.expression(node.value), self.expression(node.slice))

    def on_Slice(self, node: ast.Slice) -> Value:
        parts = [
            literal(None) if part is None else self.expression(part) for part in (node.lower, node.upper, node.step)
        ]
        return self.apply(node, ":", slice, *parts)

    def _items(
        self, nodes: Sequence[ast.expr], parse: Callable[[ast.expr], Value]
    ) -> tuple[list[Value], tuple[bool, ...]]:
        values = [parse(node.value if isinstance(node, ast.Starred) else node) for node in nodes]
        return values, tuple(isinstance(node, ast.Starred) for node in nodes)

    def on_Tuple(self, node: ast.Tuple | ast.List) -> Value:
        items, starred = self._items(node.elts, self.expression)
        self.at(node, "[...]")
        return (py.TUPLE if isinstance(node, ast.Tuple) else py.LIST)(*items, detail=starred)

    on_List = on_Tuple

    def on_Call(self, node: ast.Call) -> Value:
        callee = self.argument(node.func)
        args, starred = self._items(node.args, self.argument)
        keywords = []
        for keyword in node.keywords:
            if keyword.arg is None:
                self.refuse(keyword.value, "`**` in a call is not supported")
            keywords.append(keyword.arg)
            args.append(self.argument(keyword.value))
        self.at(node, ".".join(dotted(node.func)) or "call")
        return py.CALL(callee, *args, detail=py.CallShape(starred, tuple(keywords)))

    def on_JoinedStr(self, node: ast.JoinedStr) -> Value:
        pieces: list[tuple[str, str, str]] = []
        values, text = [], ""
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                spec = part.format_spec.values if isinstance(part.format_spec, ast.JoinedStr) else []
                literals = [str(piece.value) for piece in spec if isinstance(piece, ast.Constant)]
                if len(literals) < len(spec):
                    self.refuse(node, "a computed format is not supported")
                pieces.append((text, chr(part.conversion) if part.conversion > 0 else "", "".join(literals)))
                values.append(self.expression(part.value))
                text = ""
            elif isinstance(part, ast.Constant):
                text += str(part.value)
        self.at(node, "f-string")
        return py.FORMAT(*values, literal(""), detail=(*pieces, (text, "", "")))
