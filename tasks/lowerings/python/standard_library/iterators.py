"""What the library's functions need in order to take iterators, and to be them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.in_python import compiled, intrinsic
from kernelyard.tasks.analyze.terms import NOTHING, Generator, Static, Term, Tuple, class_of
from kernelyard.tasks.lowerings.python import generators
from kernelyard.tasks.lowerings.python.fields import bound_part, presence
from kernelyard.tasks.lowerings.python.registry import lowers

F = TypeVar("F", bound=Callable[..., Any])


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


def implements_iterator(subject: Any) -> Callable[[F], F]:
    """For a class of iterators, or its class method. The function returns a generator."""

    def register(function: F) -> F:
        @lowers(subject)
        @takes_anything
        def lowering(*args: Term, **keywords: Term) -> Term:
            made = compiled(function)(*args, **keywords)
            return compiled(generators.as_instance)(Static(getattr(subject, "__self__", subject)), made)

        lowering.__wrapped__ = function  # type: ignore[attr-defined]
        return function

    return register
