"""Generators, and the builtins that make or take iterators. `parse/generators.py` says how one is resumed.

`zip`, `map` and the like have two forms. Where one loop uses them up they are an `Iteration`, which costs nothing.
Anywhere else they are the generators that are written here.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial, wraps
from types import GeneratorType
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply, is_fleeting
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.in_python import compiled, intrinsic
from kernelyard.tasks.analyze.terms import (
    UNBOUND,
    Closure,
    Deque,
    Generator,
    Instance,
    Iteration,
    Static,
    Term,
    class_of,
    python_bool,
)
from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.dialects.arith import within
from kernelyard.tasks.ir.core import ZERO, Statement, Value, integer
from kernelyard.tasks.lowerings.python import in_python, iterating
from kernelyard.tasks.lowerings.python.containers.tables import entry_at, is_watched, watched
from kernelyard.tasks.lowerings.python.fields import bound_part, presence, read_field, write_field
from kernelyard.tasks.lowerings.python.iterating import iterate
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.stopping import fail_in_generator, guarded, may_stop
from kernelyard.tasks.model.limit_errors import BeyondTypes

_RUNNING = ".running"


@lowers(untyped.GENERATOR)
def _generator(s: Statement, cells: Term, step: Closure) -> Term:
    if step.procedure.name == "<genexpr>":  # Its first loop starts at once. That iterable comes just before the cells.
        step = replace(step, items=[*step.items[:-2], watched(step.items[-2]), step.items[-1]])
    return Generator((cells, step))


lowers((Generator, "__contains__"), (Iteration, "__contains__"))(takes_unions(compiled(in_python.contains)))


def resume(generator: Generator) -> Term:
    """Its next item, which is unbound at the end."""
    stopped = fail_in_generator if generator.cls is GeneratorType else lambda: UNBOUND
    return guarded(lambda: analysis().call(generator.items[1], (), {}), stopped)


@lowers((Generator, "__iter__"))
def _iterate(generator: Generator) -> Iteration:
    """A loop asks for `more` once before each item, so that is when the generator runs."""
    latest: list[Term] = []

    def more(k: Value) -> Value:
        latest[:] = [resume(generator)]
        return presence(latest[0])

    return Iteration(ZERO, integer(2**63 - 1), lambda k: bound_part(latest[0]), more)


# Python's iterators go on after an exception, where a generator has ended.


def as_instance(cls: Any, generator: Iterator[Any]) -> Any:
    """An iterator of that class with the generator's items. It raises if it is resumed after an exception."""
    return _with_step(generator, lambda: _guarded_step(generator), cls)


@intrinsic
def _with_step(generator: Iterator[Any], step: Callable[[], Any], cls: Any) -> Any:
    """The generator, as it is if `step` gives its items."""


lowers(_with_step)(lambda generator, step, cls: Generator((generator.items[0], step), cls.value))


@intrinsic
def _guarded_step(generator: Iterator[Any]) -> Any:
    """Its next item, which is unbound at the end."""


@lowers(_guarded_step)
def _step_unless_interrupted(generator: Generator) -> Term:
    cells, step = generator.items
    assert isinstance(cells, Instance)
    interrupted = test(read_field(cells, _RUNNING, lambda: python_bool(False)))
    flow.check(~interrupted, BeyondTypes, "this iterator cannot go on, since an exception has passed through it")
    write_field(cells, _RUNNING, python_bool(True))
    item = analysis().call(step, (), {})
    write_field(cells, _RUNNING, python_bool(False))
    return item


def _new_iterator(cls: type, generator: Callable[..., Any], /, *args: Term, **keywords: Term) -> Term:
    made = compiled(generator)(*map(watched, args), **keywords)
    return made if cls is reversed else compiled(as_instance)(Static(cls), made)


# A `for` inside a generator


@lowers(untyped.CURSOR)
def _cursor(s: Statement, iterable: Term) -> Term:
    return apply(iter, iterable) if class_of(iterable) or isinstance(iterable, Deque) else watched(iterable)


@lowers(untyped.STEP)
def _step(s: Statement, cursor: Term, count: Term) -> Term:
    a = analysis()

    def step(cursor: Term) -> Term:
        iteration = iterate(cursor)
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
        return _new_iterator(type(iter(int, 0)), _until, source, sentinel)
    if isinstance(source, Iteration):
        source.keep()
    if class_of(source):
        return analysis().lowerings[Instance, "own iterator"](source)  # type: ignore[no-any-return]
    if isinstance(source, Deque):
        return analysis().lower(analysis().lowerings[Deque, "own iterator"], (source,), {})
    return source if isinstance(source, Generator) else compiled(each)(watched(source))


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
    if is_watched(sequence):
        return _entries_down(sequence, len(sequence))
    items = sequence if isinstance(sequence, (list, tuple, range, str, bytes, np.ndarray)) else list(sequence)
    return _down_from(items, len(items) - 1)


def _entries_down(table: Any, at: int) -> Iterator[Any]:
    while len(table) >= at > 0:  # `len` raises if the dict has changed.
        at -= 1
        yield entry_at(table, at)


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


lowers(filter)(wraps(_filtered)(partial(_new_iterator, filter, _filtered)))


def _two_forms(cls: type, in_place: Callable[..., Iteration], generator: Callable[..., Any]) -> Callable[..., Term]:
    @wraps(in_place)
    def lowering(*args: Term, **keywords: Term) -> Term:
        a = analysis()
        place = a.place
        if place in a.lists.generators or (generator is _zipped and any(map(_has_state, args))):
            return _new_iterator(cls, generator, *args, **keywords)
        with a.unrolled_copy(None):
            made = in_place(*args, **keywords)
        made = replace(made, item=partial(_item_in_place, place, made.item)) if cls is map else made
        return replace(made, depth=len(a.loops), parallel=False, origin=place, fleeting=[*filter(is_fleeting, args)])

    return takes_unions(lowering)


def _item_in_place(place: Hashable, item: Callable[[Value], Term], k: Value) -> Term:
    """Taking an item cannot end the loop, so a `map` whose function may raise `StopIteration` must be a generator."""
    a = analysis()
    body, start = a.body, len(a.body)
    try:
        return item(k)
    finally:
        if may_stop(body[start:]):
            a.lists.need_generator(place)


def _has_state(term: Term) -> bool:
    """Asking such an iterable for more runs code, so `zip` must ask in Python's order."""
    unsized = isinstance(term, Iteration) and bool(term.more) and not term.size
    return unsized or isinstance(term, Generator) or bool(class_of(term))


lowers(enumerate)(_two_forms(enumerate, iterating.enumerate_, _enumerated))
lowers(zip)(_two_forms(zip, iterating.zip_, _zipped))
lowers(reversed)(_two_forms(reversed, iterating.reversed_, _backwards))
lowers(map)(_two_forms(map, _map, _mapped))
