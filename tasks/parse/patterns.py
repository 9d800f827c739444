"""`match`, as a chain of tests. Each pattern gives whether it matched, and binds its names on the way."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from functools import partial

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.ir.core import Constant, Value
from kernelyard.tasks.model.functions import External, UserClass
from kernelyard.tasks.model.record_types import NamedTupleClass
from kernelyard.tasks.parse.conditions import condition
from kernelyard.tasks.parse.literals import call_builtin, call_method
from kernelyard.tasks.parse.parser import Parser, parses_statement
from kernelyard.tasks.parse.variables import UNBOUND, literal

_Test = Callable[[], Value]
_SEQUENCES = *(External("builtins", name) for name in ("tuple", "list", "range")), External("collections", "deque")


@parses_statement(ast.Match)
def _match(parser: Parser, node: ast.Match) -> None:
    subject = parser.expression(node.subject)

    def cases(remaining: Sequence[ast.match_case]) -> None:
        if remaining:
            case = remaining[0]
            matcher = _Matcher(parser, node.subject, case.pattern)
            tests: list[_Test] = [partial(matcher.pattern, case.pattern, subject), matcher.bind_all]
            tests += [partial(condition, parser, case.guard)] if case.guard else []
            matched = matcher.every(tests)
            matcher.release()
            parser.variables.branch(matched, lambda: parser.block(case.body), lambda: cases(remaining[1:]))

    cases(node.cases)


class _Matcher:
    """A name is bound only once the whole pattern has matched, and until then its value is in a temporary."""

    def __init__(self, parser: Parser, where: ast.expr, pattern: ast.pattern) -> None:
        self._parser, self._where = parser, where
        self._held = {name: parser.variables.temporary(UNBOUND) for name in parser.assigned_in(pattern)}

    def every(self, tests: Sequence[_Test]) -> Value:
        first = tests[0]() if tests else literal(True)
        if len(tests) < 2 or (isinstance(first, Constant) and not first.value):
            return first
        return self._parser.variables.choose(first, partial(self.every, tests[1:]), lambda: literal(False))

    def _any(self, tests: Sequence[_Test]) -> Value:
        first = tests[0]()
        return (
            self._parser.variables.choose(first, lambda: literal(True), partial(self._any, tests[1:]))
            if tests[1:]
            else first
        )

    def _apply(self, function: Callable[..., object], *operands: Value) -> Value:
        return self._parser.apply(self._where, "match", function, *operands)

    def _call(self, name: str, *args: Value) -> Value:
        return call_builtin(self._parser, self._where, name, *args)

    def _test(self, function: Callable[..., object], *operands: Value) -> Value:
        return self._apply(operator.truth, self._apply(function, *operands))

    def _capture(self, name: str | None, value: Callable[[], Value]) -> Value:
        if name:
            self._parser.variables.values[self._held[name]] = value()
        return literal(True)

    def bind_all(self) -> Value:
        for name, held in self._held.items():
            self._parser.bind(self._where, name, self._parser.variables.values[held])
        return literal(True)

    def release(self) -> None:
        for held in self._held.values():
            del self._parser.variables.values[held]

    def pattern(self, node: ast.pattern, subject: Value) -> Value:
        match node:
            case ast.MatchValue(value):
                return self._test(operator.eq, subject, self._parser.expression(value))
            case ast.MatchSingleton(single):
                return self._test(operator.is_, subject, literal(single))
            case ast.MatchAs(inner, name):
                tests = [partial(self.pattern, inner, subject)] if inner else []
                return self.every([*tests, partial(self._capture, name, lambda: subject)])
            case ast.MatchOr(alternatives):
                return self._any([partial(self.pattern, each, subject) for each in alternatives])
            case ast.MatchSequence(items):
                return self._sequence(items, subject)
            case ast.MatchMapping():
                return self._mapping(node, subject)
        assert isinstance(node, ast.MatchClass)
        return self._class(node, subject)

    def _item(self, node: ast.pattern, subject: Value, index: Value) -> Value:
        return self.pattern(node, self._apply(operator.getitem, subject, index))

    def _sequence(self, items: Sequence[ast.pattern], subject: Value) -> Value:
        star = next((k for k, item in enumerate(items) if isinstance(item, ast.MatchStar)), None)
        comparison, count = (operator.eq, len(items)) if star is None else (operator.ge, len(items) - 1)
        tests: list[_Test] = [
            lambda: self._call("isinstance", subject, literal(_SEQUENCES)),
            lambda: self._test(comparison, self._call("len", subject), literal(count)),
        ]
        for k, item in enumerate(items):
            if isinstance(item, ast.MatchStar):
                middle = literal(slice(k, k - count or None))
                tests.append(partial(self._capture, item.name, partial(self._part_as_list, subject, middle)))
            else:
                tests.append(
                    partial(self._item, item, subject, literal(k if star is None or k < star else k - len(items)))
                )
        return self.every(tests)

    def _part_as_list(self, subject: Value, part: Value) -> Value:
        return self._apply(operator.getitem, self._call("list", subject), part)

    def _mapping(self, node: ast.MatchMapping, subject: Value) -> Value:
        keys = [*map(self._parser.expression, node.keys)]
        tests: list[_Test] = [lambda: self._call("isinstance", subject, literal(External("builtins", "dict")))]
        for key, pattern in zip(keys, node.patterns, strict=True):
            tests += partial(self._test, operator.contains, subject, key), partial(self._item, pattern, subject, key)

        def rest() -> Value:
            made = self._call("dict", subject)
            for key in keys:
                call_method(self._parser, self._where, made, "pop", key)
            return made

        return self.every([*tests, partial(self._capture, node.rest, rest)])

    def _class(self, node: ast.MatchClass, subject: Value) -> Value:
        cls = self._parser.expression(node.cls)
        known = cls.value if isinstance(cls, Constant) else None
        # A built-in class's one positional pattern is for the subject itself.
        names: Sequence[str | None] = [None] if isinstance(known, External) and known.module == "builtins" else []
        if isinstance(known, NamedTupleClass | UserClass):
            names = known.fields if isinstance(known, NamedTupleClass) else known.member("__match_args__", ())
        if len(node.patterns) > len(names):
            return self._parser.refuse(node.cls, f"this class takes at most {len(names)} patterns by position")

        def attribute(name: str | None, pattern: ast.pattern) -> Value:
            self._parser.at(node.cls, f".{name}")
            return self.pattern(pattern, py.ATTRIBUTE(subject, detail=name) if name else subject)

        pairs = [*zip(names, node.patterns, strict=False), *zip(node.kwd_attrs, node.kwd_patterns, strict=True)]
        return self.every(
            [lambda: self._call("isinstance", subject, cls), *(partial(attribute, *pair) for pair in pairs)]
        )
