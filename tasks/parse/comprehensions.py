"""List comprehensions, and generators that go straight into a builtin. Both become loops."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.functions import External
from kernelyard.tasks.parse.closures import ClosureParser
from kernelyard.tasks.parse.variables import UNBOUND, literal


class ComprehensionParser(ClosureParser):
    def on_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        def append(collected: Value) -> Value:
            element = self.expression(node.elt)
            self.at(node, "[...]")
            return py.COLLECT(collected, element)

        self.at(node, "[...]")
        return self._fold(node, py.LIST(detail=()), append)

    def on_Call(self, node: ast.Call) -> Value:
        name = self._builtin_name(node.func)
        if not (name and node.args and isinstance(source := node.args[0], ast.GeneratorExp)):
            return super().on_Call(node)
        alone = len(node.args) == 1 and not node.keywords
        if name == "sum" and alone:
            return self._fold(
                source,
                literal(0),
                lambda total: self.apply(node, "sum", operator.add, total, self.expression(source.elt)),
            )
        if name == "any" and alone:
            return self._fold(source, literal(False), lambda _: self.condition(source.elt), until=operator.truth)
        if name == "all" and alone:
            return self._fold(source, literal(True), lambda _: self.condition(source.elt), until=operator.not_)
        if name in ("sum", "min", "max", "list", "tuple", "sorted"):
            return self._call_with_list(node, source)
        return super().on_Call(node)

    def _call_with_list(self, node: ast.Call, source: ast.GeneratorExp) -> Value:
        """A generator takes its first iterable at once, but runs only after the call's other arguments."""
        held: list[str] = []

        def evaluated(part: ast.expr) -> ast.expr:
            if isinstance(part, ast.Starred):
                return ast.copy_location(ast.Starred(evaluated(part.value), part.ctx), part)
            if isinstance(part, ast.Lambda) or (isinstance(part, ast.Name) and self.function_in(part)):
                return part  # It is closed at the call, over its variables as they are by then.
            held.append(self.hidden(self.expression(part)))
            return ast.copy_location(ast.Name(held[-1], ast.Load()), part)

        first, *inner = source.generators
        first = ast.comprehension(first.target, evaluated(first.iter), first.ifs, first.is_async)
        listed = ast.copy_location(ast.ListComp(source.elt, [first, *inner]), source)
        args = [listed, *map(evaluated, node.args[1:])]
        keywords = [ast.keyword(keyword.arg, evaluated(keyword.value)) for keyword in node.keywords]
        result = super().on_Call(ast.copy_location(ast.Call(node.func, args, keywords), node))
        for name in held:
            del self.values[name]
        return result

    def _builtin_name(self, node: ast.expr) -> str | None:
        if not isinstance(node, ast.Name) or node.id in self.values:
            return None
        found = self.function.references.get(node.id)
        return found.name if isinstance(found, External) and found.module == "builtins" else None

    def _fold(
        self,
        node: ast.ListComp | ast.GeneratorExp,
        first: Value,
        step: Callable[[Value], Value],
        until: Callable[[object], bool] | None = None,
    ) -> Value:
        """Step a value once for each element, stopping early if `until` holds of it."""
        outermost = self.expression(node.generators[0].iter)
        own = self.assigned_in(*(generator.target for generator in node.generators))
        shadowed = {name: self.values[name] for name in own if name in self.values}
        self.values |= dict.fromkeys(own, UNBOUND)
        result = self.hidden(first)
        carried = [*self.assigned_in(node), result]

        def level(generators: Sequence[ast.comprehension], iterable: Value) -> None:
            def passing(tests: Sequence[ast.expr]) -> None:
                if tests:
                    self.branch(self.condition(tests[0]), lambda: passing(tests[1:]), lambda: None)
                elif generators[1:]:
                    level(generators[1:], self.expression(generators[1].iter))
                else:
                    self.assign(result, step(self.values[result]))

            def body(item: Value) -> None:
                self.store(generators[0].target, item)
                passing(generators[0].ifs)
                if until is not None:
                    done = self.apply(node, "for", until, self.values[result])
                    self.branch(done, lambda: self.leave(flow.BREAK), lambda: None)

            self.at(generators[0].iter, "for")
            self.loop(py.EACH, (iterable,), carried, body)

        self.comprehension_variables += own
        with self.repeating(node):
            level(node.generators, outermost)
        del self.comprehension_variables[len(self.comprehension_variables) - len(own) :]
        self.values = {name: value for name, value in self.values.items() if name not in own} | shadowed
        return self.values.pop(result)
