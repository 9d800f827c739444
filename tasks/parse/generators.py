"""Rewrite a generator's body as a function that runs from one `yield` to the next.

    def f(n):                           at = load state;  store state, DONE
        k = 0                           if at == 0: k = 0
        while k < n:        becomes     while at != 0 or k < n:
            yield k                         if at == 0: store k;  store state, 1;  return k
            k += 1                          k = load k;  at = 0
                                            k += 1
                                        return UNBOUND

While `at` is the number of a `yield`, the function only finds its way there. Each `yield` has its own copy of the
variables that are still needed, so a variable may have another type at each.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Collection, Sequence
from itertools import groupby

from kernelyard.tasks.dialects import untyped as py
from kernelyard.tasks.parse import scopes
from kernelyard.tasks.parse.trees import Emit, Iterable, Unchecked, assign, compare, constant, function, read, when

#: The variables that hold the cells, and the `yield` to go on from. No source can spell their names.
STATE, _AT = ".state", ".at"
_DONE = -1


class Unresumable(Exception):
    def __init__(self, node: scopes.Node, message: str) -> None:
        super().__init__(message)
        self.node, self.message = node, message


def is_generator(definition: scopes.Definition) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in scopes.own_nodes(definition))


def _yields(*statements: ast.stmt) -> bool:
    return is_generator(function("", (), list(statements)))


def _unbound() -> ast.expr:
    return constant(py.Unbound.UNBOUND)


def _running() -> ast.expr:
    return compare(_AT, ast.Eq(), 0)


def _store(name: str, value: ast.expr) -> ast.stmt:
    return ast.Expr(Emit(py.STORE, read(STATE), value, detail=name))


def _load(name: str) -> ast.expr:
    return Emit(py.LOAD, read(STATE), detail=name)


def resumable(definition: scopes.Definition, cells: Collection[str]) -> ast.FunctionDef:
    """`cells` are the variables that are on the heap already."""
    if isinstance(definition, ast.Lambda):
        raise Unresumable(definition, "a `yield` in a lambda is not supported")
    start = [
        assign(_AT, _load(_AT)),
        assign(_AT, ast.IfExp(Emit(py.IS_BOUND, Unchecked(_AT)), read(_AT), constant(0))),
        when(compare(_AT, ast.Eq(), _DONE), [ast.Return(_unbound())]),
        _store(_AT, constant(_DONE)),
    ]
    rewriter = _Rewriter({name for name, _ in scopes.bindings(definition.body)}.difference(cells))
    body = [*rewriter.block(definition.body, set()), ast.Return(_unbound())]
    return function(definition.name, (), [*start, *body])


class _Returns(ast.NodeTransformer):
    """A generator's `return` ends it."""

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        if isinstance(node, ast.Return):
            return [*([ast.Expr(node.value)] if node.value else []), ast.Return(_unbound())]
        if isinstance(node, ast.FunctionDef | ast.expr) or not any(isinstance(n, ast.Return) for n in ast.walk(node)):
            return node
        made = copy.copy(node)
        vars(made).update({name: part[:] for name, part in ast.iter_fields(node) if isinstance(part, list)})
        return self.generic_visit(made)


class _Rewriter:
    """`later` has the variables that may be read after the code in question."""

    def __init__(self, variables: set[str]) -> None:
        self._variables = variables
        self._count = self._loops = 0

    def block(self, statements: Sequence[ast.stmt], later: set[str]) -> list[ast.stmt]:
        made: list[ast.stmt] = []
        rest = list(statements)
        for yields, group in groupby(statements, _yields):
            run = list(group)
            for part in [[each] for each in run] if yields else [run]:
                rest = rest[len(part) :]
                if yields:
                    body = self._statement(part[0], later | scopes.reads(*rest))
                else:
                    body = _Returns().generic_visit(ast.Module(part[:], [])).body  # type: ignore[attr-defined]
                test = compare(_AT, ast.LtE(), self._count) if yields else _running()
                made += self._skippable(test, body) if _yields(*rest) else body
        return made

    def _skippable(self, test: ast.expr, body: list[ast.stmt]) -> list[ast.stmt]:
        """What is skipped leaves its variables unbound, or the types that they had before would meet their new ones."""
        names = sorted(self._variables.intersection(name for name, _ in scopes.bindings(body)))
        return [when(test, body, [assign(name, _unbound()) for name in names])]

    def _statement(self, node: ast.stmt, later: set[str]) -> list[ast.stmt]:
        match node:
            case ast.Expr(ast.Yield(value)) if not (value and _yields(ast.Expr(value))):
                return self._yield(value or constant(None), later)
            case ast.Expr(ast.YieldFrom(value)):
                loop = ast.For(ast.Name(".item", ast.Store()), value, [ast.Expr(ast.Yield(read(".item")))], [])
                return self._statement(loop, later)
            case ast.If(test, body, orelse):
                then = self.block(body, later)
                resumed = compare(_AT, ast.LtE(), self._count) if _yields(*body) else constant(False)
                resumed = resumed if _yields(*orelse) else constant(True)
                return [
                    when(
                        ast.IfExp(_running(), ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), test)), resumed),
                        then,
                        self.block(orelse, later),
                    )
                ]
            case ast.While(test, body, orelse) if not _yields(*orelse):
                again = ast.BoolOp(ast.Or(), [compare(_AT, ast.NotEq(), 0), test])
                return [ast.While(again, self.block(body, later | scopes.reads(node)), self.block(orelse, later))]
            case ast.For():
                return self._for(node, later)
            case ast.Match():
                return self._match(node, later)
            case ast.With(items, body):
                return [ast.With(items, self.block(body, later))]
            case ast.Try(body, handlers, orelse, []) if all(map(_lets_generator_close, handlers)):
                inside = self.block(body, later | scopes.reads(*handlers, *orelse))
                if _yields(*orelse):
                    inside = self._skippable(compare(_AT, ast.LtE(), self._count), inside)
                handlers = [ast.ExceptHandler(h.type, h.name, self.block(h.body, later)) for h in handlers]
                return [ast.Try(inside, handlers, self.block(orelse, later), [])]
        if isinstance(node, ast.Try):
            raise Unresumable(node, "a `yield` is not supported in an `except`, or with `finally` or a bare `except`")
        raise Unresumable(node, "a `yield` must be a statement of its own, and not in the `else` of a `while`")

    def _yield(self, value: ast.expr, later: set[str]) -> list[ast.stmt]:
        self._count += 1
        kept = {name: f"{name} at {self._count}" for name in sorted(self._variables & later)}
        leave = [
            assign(".value", value),
            *(_store(field, Unchecked(name)) for name, field in kept.items()),
            _store(_AT, constant(self._count)),
            ast.Return(read(".value")),
        ]
        return [
            when(_running(), leave),
            *(assign(name, _load(field)) for name, field in kept.items()),
            assign(_AT, constant(0)),
        ]

    def _match(self, node: ast.Match, later: set[str]) -> list[ast.stmt]:
        """The patterns only choose a number, and `if`s run the bodies."""
        cases, chain = [], list[ast.stmt]()
        for number, case in reversed(list(enumerate(node.cases))):
            cases.append(ast.match_case(case.pattern, case.guard, [assign(".case", constant(number))]))
            chain = [when(compare(".case", ast.Eq(), number), case.body, chain)]
        return self.block([assign(".case", constant(-1)), ast.Match(node.subject, cases[::-1]), *chain], later)

    def _for(self, node: ast.For, later: set[str]) -> list[ast.stmt]:
        self._loops += 1
        cursor, count, item, ended = (f".{word}{self._loops}" for word in ("cursor", "count", "item", "ended"))
        self._variables |= {cursor, count}
        start = [assign(cursor, Emit(py.CURSOR, Iterable(node))), assign(count, constant(0))]
        take = [
            assign(item, Emit(py.STEP, read(cursor), read(count))),
            when(Emit(py.IS_BOUND, Unchecked(item)), [], [assign(ended, constant(True)), ast.Break()]),
            ast.Assign([node.target], read(item)),
            ast.AugAssign(ast.Name(count, ast.Store()), ast.Add(), constant(1)),
        ]
        loop = ast.While(constant(True), [*take, *node.body], [])
        after = when(Emit(py.IS_BOUND, Unchecked(ended)), node.orelse)
        return [assign(ended, _unbound()), *self.block([*start, loop, after], later)]


def _lets_generator_close(handler: ast.ExceptHandler) -> bool:
    """Python ends an unfinished generator by raising GeneratorExit in it, and a kernel only drops it."""
    named = scopes.reads(handler.type) if handler.type else {"BaseException"}
    return not _yields(*handler.body) and named.isdisjoint(("BaseException", "GeneratorExit"))
