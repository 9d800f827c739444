"""Statements."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Parameters, Procedure, Region, Value
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.model.types import OBJECT
from kernelyard.tasks.parse import scopes
from kernelyard.tasks.parse.comprehensions import ComprehensionParser
from kernelyard.tasks.parse.expressions import OPERATORS
from kernelyard.tasks.parse.variables import UNBOUND, literal

_MISSING: dict[type, tuple[str, str | None]] = {
    ast.Try: ("`try`", "test for the condition instead, or catch the exception in the caller"),
    ast.Import: ("`import` here", "import at the top of the module"),
    ast.ImportFrom: ("`import` here", "import at the top of the module"),
    ast.AsyncFunctionDef: ("`async`", None),
    ast.ClassDef: ("`class`", None),
    ast.Match: ("`match`", "use `if` and `elif`"),
}


class StatementParser(ComprehensionParser):
    def parse_nested(
        self, definition: scopes.Definition, captured: Sequence[str], defaulted: tuple[str, ...], own_name: str
    ) -> Procedure:
        procedure = Procedure(getattr(definition, "name", "<lambda>"))
        StatementParser(self.function, definition, procedure).parse_body(captured, defaulted, own_name)
        return procedure

    def parse_body(self, captured: Sequence[str] = (), defaulted: tuple[str, ...] = (), own_name: str = "") -> None:
        definition, args = self.definition, self.definition.args
        names = scopes.parameter_names(definition)
        positional = len(args.posonlyargs) + len(args.args)
        self.procedure.parameters = Parameters(
            tuple(names), len(args.posonlyargs), positional, bool(args.vararg), defaulted
        )
        region = self.procedure.region = Region([Value(OBJECT) for _ in (*captured, *names)])
        self.unsure.update(region.params[: len(captured)])
        self.values = dict.fromkeys(self.bindings, UNBOUND) | dict(zip((*captured, *names), region.params, strict=True))
        with self.builder.inside(region):
            if args.kwarg:
                self.refuse(definition, "`**kwargs` is not supported")
            if any(word in self.function.text for word in ("yield", "global", "nonlocal")):
                self._refuse_other_scoping()
            self._refuse_outside_shapes(names)
            if own_name:
                self.values[own_name] = py.CLOSURE(
                    literal(False), *region.params[: len(captured)], detail=self.procedure
                )
            self.block(scopes.body_of(definition))
            self.at(definition)
            self.builder.terminate(flow.RETURN, (literal(None),))

    def _refuse_other_scoping(self) -> None:
        """These change what the whole function means, even from a branch that never runs."""
        for node in ast.walk(self.definition):
            if isinstance(node, ast.Yield | ast.YieldFrom):
                self.refuse(node, "a generator is not supported", "fill an array or a list instead")
            if isinstance(node, ast.Nonlocal):
                self.refuse(node, "`nonlocal` is not supported", "return the new value instead")
            if isinstance(node, ast.Global) and any(name in self.bindings for name in node.names):
                self.refuse(node, "a kernel cannot assign to a global", "globals are frozen at build time")
            if isinstance(node, ast.Global) and (both := self.values.keys() & node.names):
                self.refuse(node, f"`{min(both)}` is also a parameter of a function around this", "rename one of them")

    def _refuse_outside_shapes(self, parameters: Sequence[str]) -> None:
        """`x.shape = s` assigns to `x` for us, and so would hide a global or an enclosing function's variable."""
        for name, nodes in self.bindings.items():
            if name not in parameters and all(map(scopes.reshaped_name, nodes)):
                self.refuse(
                    nodes[0], "`.shape =` is supported only for an array that this function made", "use `reshape`"
                )

    def block(self, nodes: Sequence[ast.stmt]) -> None:
        for node in nodes:
            parse = getattr(self, f"on_{type(node).__name__}", None)
            if parse is None:
                what, hint = _MISSING.get(type(node), ("this statement", None))
                self.refuse(node, f"{what} is not supported", hint)
            parse(node)

    # Simple statements

    def on_Pass(self, node: ast.stmt) -> None:
        pass

    on_Global = on_Pass

    def on_FunctionDef(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            self.refuse(node.decorator_list[0], "a decorator on a nested function is not supported")
        self.define(node.name, node, node)

    def on_Expr(self, node: ast.Expr) -> None:
        self.expression(node.value)

    def on_Return(self, node: ast.Return) -> None:
        nested = self.function_in(node.value) if node.value else None
        if nested is not None:  # Nothing that it captures can change any more.
            value = self.closure(node, nested, changing=False)
        else:
            value = self.expression(node.value) if node.value else literal(None)
        self.at(node, "return")
        self.builder.terminate(flow.RETURN, (value,))

    def on_Raise(self, node: ast.Raise) -> None:
        if node.exc is None:
            self.refuse(node, "`raise` needs an exception here")
        exception = self.expression(node.exc)
        self.at(node, "raise")
        self.builder.terminate(py.RAISE, (exception,))

    def on_Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            message = [self.expression(node.msg)] if node.msg else []
            self.at(node, "assert")
            error = literal(External("builtins", "AssertionError"))
            self.builder.terminate(py.RAISE, (self.call(error, *message),))

        self.branch(self.condition(node.test), lambda: None, fail)

    def on_Assign(self, node: ast.Assign) -> None:
        first = node.targets[0]
        if isinstance(node.value, ast.Lambda) and len(node.targets) == 1 and isinstance(first, ast.Name):
            return self.define(first.id, node, node.value)
        value = self.expression(node.value)
        for target in node.targets:
            self.store(target, value)

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        symbol, name = OPERATORS[type(node.op)]
        target, function = node.target, getattr(operator, f"i{name.rstrip('_')}")

        def updated(old: Value) -> Value:
            return self.apply(node, f"{symbol}=", function, old, self.expression(node.value))

        if isinstance(target, ast.Subscript):
            container, index = self.expression(target.value), self.expression(target.slice)
            value = updated(self.apply(target, "[]", operator.getitem, container, index))
            self.apply(target, "[] =", operator.setitem, container, index, value)
        elif isinstance(target, ast.Attribute) and not isinstance(target.value, ast.Name):
            owner = self.expression(target.value)  # Evaluated once, since it may have effects.
            self.at(target, f".{target.attr}")
            self._store_attribute(target, owner, updated(old := py.ATTRIBUTE(owner, detail=target.attr)), old)
        else:
            self.store(target, updated(self.expression(target)))

    def _store_attribute(self, target: ast.Attribute, owner: Value, value: Value, old: Value | None = None) -> None:
        if old is not None and target.attr in ("real", "imag"):
            self.apply(target, "=", operator.setitem, old, literal(Ellipsis), value)
        else:
            self.apply(target, f".{target.attr} =", setattr, owner, literal(target.attr), value)

    def store(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.assign(target.id, value)
        elif isinstance(target, ast.Subscript):
            container, index = self.expression(target.value), self.expression(target.slice)
            self.apply(target, "[] =", operator.setitem, container, index, value)
        elif isinstance(target, ast.Tuple | ast.List):
            star = next((k for k, item in enumerate(target.elts) if isinstance(item, ast.Starred)), None)
            self.at(target, "unpacking")
            items = self.builder.append(
                py.UNPACK, (value,), [OBJECT] * len(target.elts), py.Targets(len(target.elts), star)
            )
            for item, part in zip(target.elts, items, strict=True):
                self.store(item.value if isinstance(item, ast.Starred) else item, part)
        elif isinstance(target, ast.Attribute) and (name := scopes.reshaped_name(target)):
            array = self.expression(target.value)
            others = [other for key, other in self.values.items() if key != name]
            self.at(target, ".shape =")
            self.assign(name, py.SET_SHAPE(array, value, *others))
        elif isinstance(target, ast.Attribute) and target.attr in ("real", "imag"):
            self.apply(target, "=", operator.setitem, self.on_Attribute(target), literal(Ellipsis), value)
        else:
            assert isinstance(target, ast.Attribute)
            self._store_attribute(target, self.expression(target.value), value)

    def on_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.expression(target)
                self.assign(target.id, UNBOUND)
            elif isinstance(target, ast.Subscript):
                self.apply(
                    target, "del", operator.delitem, self.expression(target.value), self.expression(target.slice)
                )
            else:
                self.refuse(target, "this `del` is not supported")

    # Compound statements

    def on_If(self, node: ast.If) -> None:
        self.branch(self.condition(node.test), lambda: self.block(node.body), lambda: self.block(node.orelse))

    def on_With(self, node: ast.With) -> None:
        for item in node.items:
            manager = self.expression(item.context_expr)
            self.at(item.context_expr, "with")
            self.builder.append(py.ENTER, (manager,))
            if item.optional_vars:
                self.store(item.optional_vars, literal(None))
        self.block(node.body)

    def on_Break(self, node: ast.Break) -> None:
        self.assign(self.loops[-1][-1], literal(False))
        self.leave(flow.BREAK)

    def on_Continue(self, node: ast.Continue) -> None:
        self.leave(flow.CONTINUE)

    def on_While(self, node: ast.While) -> None:
        def body() -> None:
            self.branch(self.condition(node.test), lambda: None, lambda: self.leave(flow.BREAK))
            self.block(node.body)

        self.at(node.test, "while")
        self._loop_statement(node, flow.LOOP, (), node.test, body)

    def on_For(self, node: ast.For) -> None:
        def body(item: Value) -> None:
            self.store(node.target, item)
            self.block(node.body)

        iterable = self.expression(node.iter)
        self.at(node.iter, "for")
        self._loop_statement(node, py.EACH, (iterable,), node.target, body)

    def _loop_statement(
        self,
        node: ast.For | ast.While,
        op: Operation,
        operands: Sequence[Value],
        head: ast.expr,
        body: Callable[..., None],
    ) -> None:
        """The last carried variable says whether the loop ran out, for its `else`."""
        ran_out = self.hidden(literal(True))
        with self.repeating(node):
            self.loop(op, operands, [*self.assigned_in(head, *node.body), ran_out], body)
        condition = self.values.pop(ran_out)
        if node.orelse:
            self.branch(condition, lambda: self.block(node.orelse), lambda: None)
