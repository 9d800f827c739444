"""What the library's functions need in order to take iterators, and to be them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.in_python import compiled, intrinsic
from kernelyard.tasks.analyze.terms import NOTHING, Generator, Instance, Static, Term, Tuple, class_of, python_bool
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.lowerings.python import generators
from kernelyard.tasks.lowerings.python.fields import bound_part, presence, read_field, write_field
from kernelyard.tasks.lowerings.python.operators import test
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.limit_errors import BeyondTypes

F = TypeVar("F", bound=Callable[..., Any])

_RUNNING = ".running"


@intrinsic
def iterator_of(iterable: Iterable[Any]) -> Iterator[Any]:
    """As `iter`, and a generator even for an instance of a user's class."""
    raise NotImplementedError


@lowers(iterator_of)
def _iterator_of(iterable: Term) -> Term:
    iterator = apply(iter, iterable)
    with analysis().unrolled_copy("__next__"):
        return compiled(generators.by_next)(iterator) if class_of(iterator) else iterator


def iterators_of(iterables: tuple[Any, ...]) -> tuple[Any, ...]:
    return (iterator_of(iterables[0]), *iterators_of(iterables[1:])) if iterables else ()


@intrinsic
def take(iterator: Iterator[Any]) -> Any:
    """A tuple of its next item, which may itself be None, or else None."""


@lowers(take)
def _take(iterator: Generator) -> Term:
    item = generators.resume(iterator)
    return analysis().branch(presence(item), lambda: Tuple([bound_part(item)]), lambda: NOTHING)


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
def _step(generator: Generator) -> Term:
    cells = generator.items[0]
    assert isinstance(cells, Instance)
    interrupted = test(read_field(cells, _RUNNING, lambda: python_bool(False)))
    check(~interrupted, BeyondTypes, "this iterator cannot go on, since an exception has passed through it")
    write_field(cells, _RUNNING, python_bool(True))
    item = generators.resume(generator)
    write_field(cells, _RUNNING, python_bool(False))
    return item


def implements_iterator(subject: Any) -> Callable[[F], F]:
    """For a class of iterators, or its class method. The function returns a generator."""

    def register(function: F) -> F:
        @lowers(subject)
        @takes_anything
        def lowering(*args: Term, **keywords: Term) -> Term:
            made = compiled(function)(*args, **keywords)
            return compiled(as_instance)(Static(getattr(subject, "__self__", subject)), made)

        lowering.__wrapped__ = function  # type: ignore[attr-defined]
        return function

    return register
