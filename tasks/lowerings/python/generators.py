"""Generators, and the builtins that make or take iterators. `parse/generators.py` says how one is resumed.

`zip`, `map` and the like have two forms. Where one loop uses them up they are an `Iteration`, which costs nothing.
Anywhere else they are the generators that are written here.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply, is_fleeting
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    UNBOUND,
    Deque,
    DictView,
    Generator,
    HashTable,
    Instance,
    Iteration,
    Method,
    Term,
    class_of,
)
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.arith import equals, within
from kernelyard.tasks.ir.core import ZERO, Statement, Value, integer
from kernelyard.tasks.lowerings.python import in_python, iterating
from kernelyard.tasks.lowerings.python.fields import bound_part, presence
from kernelyard.tasks.lowerings.python.iterating import iterate
from kernelyard.tasks.lowerings.python.registry import lowers

lowers(untyped.GENERATOR)(lambda s, cells, step: Generator((cells, step)))
lowers((Generator, "__contains__"), (Iteration, "__contains__"))(takes_unions(compiled(in_python.contains)))


def resume(generator: Generator) -> Term:
    return analysis().call(generator.items[1], (), {})


@lowers((Generator, "__iter__"))
def _iterate(generator: Generator) -> Iteration:
    """A loop asks for `more` once before each item, so that is when the generator runs."""
    latest: list[Term] = []

    def more(k: Value) -> Value:
        latest[:] = [resume(generator)]
        return presence(latest[0])

    return Iteration(ZERO, integer(2**63 - 1), lambda k: bound_part(latest[0]), more)


# A `for` inside a generator


@lowers(untyped.CURSOR)
def _cursor(s: Statement, iterable: Term) -> Term:
    if isinstance(iterable, HashTable | DictView):
        return Method((iterable, apply(len, iterable)), _unchanged)
    return apply(iter, iterable) if class_of(iterable) or isinstance(iterable, Deque) else iterable


def _unchanged(table: Term, size: Term) -> Term:
    same = equals(arguments.index(apply(len, table)), arguments.index(size))
    flow.check(same, RuntimeError, "the dict or set changed size during iteration")
    return table


@lowers(untyped.STEP)
def _step(s: Statement, cursor: Term, count: Term) -> Term:
    a = analysis()

    def step(cursor: Term) -> Term:
        iteration = iterate(a.call(cursor, (), {}) if isinstance(cursor, Method) else cursor)
        if iteration.stop is iteration.start:
            return UNBOUND
        k = iteration.start + arguments.index(count)
        more = iteration.more(k) if iteration.more else k < iteration.stop
        return a.branch(more, lambda: iteration.item(within(k, iteration.start, iteration.stop - 1)), lambda: UNBOUND)

    return a.narrow(cursor, step)


# The builtins


def each(items: Iterable[Any]) -> Iterator[Any]:
    yield from items


def _until(function: Callable[[], Any], sentinel: Any) -> Iterator[Any]:
    while (item := function()) != sentinel:
        yield item


@lowers(iter)
def _iter(source: Term, sentinel: Term | None = None, /) -> Term:
    if sentinel is not None:
        return compiled(_until)(source, sentinel)
    if isinstance(source, Iteration):
        source.keep()
    if class_of(source):
        return analysis().lowerings[Instance, "own iterator"](source)  # type: ignore[no-any-return]
    if isinstance(source, Deque):
        return analysis().lower(analysis().lowerings[Deque, "own iterator"], (source,), {})
    return source if isinstance(source, Generator) else compiled(each)(source)


@lowers(next, (Generator, "__next__"))
def _next(iterator: Term, default: Term | None = None, /) -> Term:
    if isinstance(iterator, Iteration):
        iterator.keep()
    if class_of(iterator):
        return compiled(_own_next)(iterator, *filter(None, [default]))
    if not isinstance(iterator, Generator):
        raise arguments.wrong(iterator, "an iterator", "make one with `iter`")

    def ended() -> Term:
        return default or analysis().terminate(flow.FAIL, (), flow.Failure.of(StopIteration))

    item = resume(iterator)
    return analysis().branch(presence(item), lambda: bound_part(item), ended)


def _own_next(iterator: Any, *default: Any) -> Any:
    if not default:
        return iterator.__next__()
    try:
        return iterator.__next__()
    except StopIteration:
        return default[0]


def by_next(iterator: Any) -> Iterator[Any]:
    while True:
        try:
            item = iterator.__next__()
        except StopIteration:
            return
        yield item


def by_subscript(sequence: Any) -> Iterator[Any]:
    at = 0
    while True:
        try:
            item = sequence[at]
        except (IndexError, StopIteration):
            return
        yield item
        at += 1


def at_most(items: Iterable[Any], count: int) -> list[Any]:
    taken = []
    for item in items:
        taken.append(item)
        if len(taken) == count:
            break
    return taken


def _enumerated(iterable: Iterable[Any], start: int = 0) -> Iterator[Any]:
    start = operator.index(start)
    for item in iterable:
        yield start, item
        start += 1


def _backwards(sequence: Any) -> Iterator[Any]:
    if isinstance(sequence, deque):
        return sequence.__reversed__()
    items = sequence if isinstance(sequence, (list, tuple, range, str, bytes, np.ndarray)) else list(sequence)
    return _down_from(items, len(items) - 1)


def _down_from(items: Any, at: int) -> Iterator[Any]:
    while 0 <= at < len(items):
        yield items[at]
        at -= 1


def _zipped(*iterables: Any, strict: bool = False) -> Iterator[Any]:
    if len(iterables) == 1:
        return _singly(iterables[0])
    return _paired(_zipped(*iterables[:-1], strict=strict), iter(iterables[-1]), strict)


def _singly(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield (item,)


def _paired(rows: Iterator[Any], more: Iterator[Any], strict: bool) -> Iterator[Any]:
    for row in rows:
        for item in more:
            yield (*row, item)
            break
        else:
            break
    else:
        if not strict or not any(True for _ in more):
            return
    if strict:
        raise ValueError("zip() arguments differ in length")


def _mapped(function: Any, *iterables: Any) -> Iterator[Any]:
    if len(iterables) == 1:
        for item in iterables[0]:
            yield function(item)
    else:
        for row in zip(*iterables):  # noqa: B905
            yield function(*row)


def _map(function: Term, *iterables: Term) -> Iteration:
    inner = iterate(apply(zip, *iterables) if iterables[1:] else iterables[0])

    def item(k: Value) -> Term:
        given = inner.item(k)
        return analysis().call(function, arguments.items(given) if iterables[1:] else (given,), {})

    return replace(inner, item=item)


def _filtered(function: Any, iterable: Iterable[Any], /) -> Iterator[Any]:
    for item in iterable:
        if item if function is None else function(item):
            yield item


lowers(filter)(compiled(_filtered))


def _two_forms(in_place: Callable[..., Iteration], generator: Callable[..., Any]) -> Callable[..., Term]:
    @wraps(in_place)
    def lowering(*args: Term, **keywords: Term) -> Term:
        a = analysis()
        place = a.place
        if place in a.lists.generators or (generator is _zipped and any(map(_has_state, args))):
            return compiled(generator)(*args, **keywords)
        with a.unrolled_copy(None):
            made = in_place(*args, **keywords)
        return replace(made, depth=len(a.loops), parallel=False, origin=place, fleeting=[*filter(is_fleeting, args)])

    return takes_unions(lowering)


def _has_state(term: Term) -> bool:
    """Asking such an iterable for more runs code, so `zip` must ask in Python's order."""
    unsized = isinstance(term, Iteration) and bool(term.more) and not term.size
    return unsized or isinstance(term, Generator) or bool(class_of(term))


lowers(enumerate)(_two_forms(iterating.enumerate_, _enumerated))
lowers(zip)(_two_forms(iterating.zip_, _zipped))
lowers(reversed)(_two_forms(iterating.reversed_, _backwards))
lowers(map)(_two_forms(_map, _mapped))
