"""Terms that exist only within straight code. They have no type, so they cannot cross a join or a shared call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.ir.core import TRUE, Value
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import Type


@dataclass(slots=True, eq=False)
class Either(Term):
    """A variable after a loop whose first iteration changed its type: `after` if the loop ran, else `before`."""

    ran: Value
    after: Term
    before: Term


@dataclass(slots=True, eq=False)
class Iteration(Term):
    """The items of a loop, by a counter from `start` to just below `stop`.

    As a term it is what `zip`, `enumerate` and `reversed` return, which only one loop can use up.
    """

    start: Value
    stop: Value
    item: Callable[[Value], Term]
    #: For a list, whose length may change while it is iterated: whether there is an item at a count, and how many
    #: there are now.
    more: Callable[[Value], Value] | None = None
    size: Callable[[], Value] | None = None
    #: How many loops enclosed it when it was made; -1 once it is used up.
    depth: int = 0
    parallel: bool = False


def rewinder(terms: Sequence[Term]) -> Callable[[], None]:
    """A function that makes the iterators among these terms as they are now, for code that is built more than once."""
    depths = [(term, term.depth) for term in terms if isinstance(term, Iteration)]

    def rewind() -> None:
        for iteration, depth in depths:
            iteration.depth = depth

    return rewind


class _Transient(Kind[Term, Type], classes=(Either, Iteration)):
    def type_of(self, term: Term, literals: bool) -> NoReturn:
        if isinstance(term, Either):
            raise CompileError("the type of this variable depends on whether a loop runs")
        raise CompileError(
            "an iterator can only be looped over", "write `zip`, `enumerate` or `reversed` in the `for` itself"
        )

    def flatten(self, term: Term, kind: Type) -> NoReturn:
        raise AssertionError("no type is of this kind")

    def assemble(self, kind: Type, leaves: Iterator[Value]) -> NoReturn:
        raise AssertionError("no type is of this kind")

    def truth(self, term: Term) -> Value:
        return TRUE if isinstance(term, Iteration) else super().truth(term)
