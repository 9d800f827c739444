"""Appending statements to regions, with folding, simplification and common-subexpression elimination on the way.

The builder is ambient, so that a lowering can write `n - 1` for the statement that subtracts one.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NoReturn

from kernelyard.tasks.ir.core import NULL, Constant, Region, Statement, Value, constant
from kernelyard.tasks.model.diagnostics import Site
from kernelyard.tasks.model.groups import NUMBA, Group
from kernelyard.tasks.model.types import BUFFER, INT64, LIMITS, Type

if TYPE_CHECKING:
    from kernelyard.tasks.ir.operations import Operation


class Diverged(Exception):
    """Control has left the region being built, so whatever would follow is dead. `Builder.inside` stops it."""


class Builder:
    def __init__(self, group: Group | None = None, body: list[Statement] | None = None) -> None:
        self.checked = group is None or group.checked
        self.reassociate = group is not None and group.reassociate
        self.parallel = group is not None and group.parallel
        self.may_allocate = group is None or "heap" in group.dialects
        self.may_follow_numba = group is None or NUMBA in group.dialects
        #: Whether this is the work for one element of a whole-array statement.
        self.bulk = False
        self.body = [] if body is None else body
        self.site: Site | None = None
        #: The pure statements and checks that dominate this point. A dict keeps their order, for `forget`.
        self.known: dict[Hashable, Value] = {}

    def emit(self, op: Operation, args: Sequence[Value], detail: Any = None) -> Value:
        """Append a statement without regions, unless its result is already at hand. No result reads as NULL."""
        if op.pure:
            if op.commutative and isinstance(args[0], Constant):
                args = args[::-1]
            key = (op, detail, *args)
            found = self.known.get(key)
            if found is not None:
                return found
            if op.evaluate is not None:
                for arg in args:
                    if not isinstance(arg, Constant) or arg is NULL:
                        break
                else:
                    kind, numbers = op.infer(detail, *args), [arg.value for arg in args]  # type: ignore[attr-defined]
                    if kind is not BUFFER and (op.folds is None or op.folds(detail, *numbers)):
                        return constant(kind, op.evaluate(kind, detail, *numbers))
        if op.simplify is not None:
            simpler: Value | None = op.simplify(detail, *args)
            if simpler is not None:
                return simpler

        statement = Statement(op, args, detail, (), self.site)
        self.body.append(statement)
        kind = op.infer(detail, *args)
        if kind is None:
            return NULL
        result = Value(kind, statement)
        statement.results = (result,)
        if op.bounds is not None and kind in LIMITS:
            low, high = op.bounds(detail, *args)
            result.low, result.high = max(low, result.low), min(high, result.high)
        if op.pure:
            self.known[key] = result
        return result

    def append(
        self,
        op: Operation,
        args: Sequence[Value],
        types: Sequence[Type] = (),
        detail: Any = None,
        regions: Sequence[Region] = (),
    ) -> Sequence[Value]:
        """Append a statement as it is, with results of the given types."""
        statement = Statement(op, args, detail, regions, self.site)
        statement.results = [Value(kind, statement) for kind in types]
        self.body.append(statement)
        return statement.results

    def adopt(self, statements: Sequence[Statement]) -> None:
        """Append statements that were built `inside` a region here, which is then dropped."""
        self.body += statements
        for s in statements:
            if s.op.pure and s.results:
                self.known.setdefault((s.op, s.detail, *s.args), s.result)

    def terminate(self, op: Operation, args: Sequence[Value] = (), detail: Any = None) -> NoReturn:
        self.body.append(Statement(op, args, detail, (), self.site))
        raise Diverged

    def inside(self, region: Region) -> _Inside:
        """Build into a region that this point dominates."""
        return _Inside(self, region.body, self.known)

    def resume(self, body: list[Statement]) -> _Inside:
        """Go on with an unfinished region, which what has been built since may not dominate."""
        return _Inside(self, body, {})

    def mark(self) -> tuple[int, int]:
        return len(self.body), len(self.known)

    def undo(self, mark: tuple[int, int]) -> None:
        """Drop what was built in this region since `mark`."""
        del self.body[mark[0] :]
        self.forget(mark[1])

    def forget(self, keep: int) -> None:
        for _ in range(len(self.known) - keep):
            self.known.popitem()


class _Inside:
    __slots__ = ("body", "builder", "known", "outer")

    def __init__(self, builder: Builder, body: list[Statement], known: dict[Hashable, Value]) -> None:
        self.builder, self.body, self.known = builder, body, known

    def __enter__(self) -> None:
        builder = self.builder
        self.outer = builder.body, builder.known, len(builder.known), builder.site
        builder.body, builder.known = self.body, self.known

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        builder = self.builder
        builder.body, builder.known, keep, site = self.outer
        builder.forget(keep)
        if kind is None or kind is Diverged:  # Any other exception wants the site where it was raised.
            builder.site = site
        return kind is Diverged


def counter(start: Value, stop: Value) -> Value:
    """A region parameter that runs from `start` to just below `stop`."""
    value = Value(INT64)
    value.low, value.high = start.low, max(stop.high - 1, start.low)
    value.span = start, stop
    return value


_current: ContextVar[Builder] = ContextVar("builder")
current = _current.get


@contextmanager
def building(builder: Builder) -> Iterator[Builder]:
    token = _current.set(builder)
    try:
        yield builder
    finally:
        _current.reset(token)
