"""Terms that exist only within straight code. They have no type, so they cannot cross a join or a shared call."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

from kernelyard.tasks.analyze.terms.lists import heap_lists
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

    As a term it is what `zip`, `map` and the like return, as long as only one loop uses that up.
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
    #: Where it was made, if a generator could be made there instead.
    origin: Hashable = None
    #: The operands that hold a closure whose variables may yet change, so that keeping the iterator is refused.
    fleeting: Sequence[Term] = ()

    def keep(self) -> NoReturn:
        """It is wanted for more than one loop, and so needs a state."""
        if self.origin is None:
            raise CompileError("this iterator can only be looped over, and only once", "write it in the `for` itself")
        heap_lists.get().need_generator(self.origin)


def rewinder(terms: Sequence[Term]) -> Callable[[], None]:
    """A function that makes the iterators among these terms as they are now, for code that is built more than once."""
    depths = [(term, term.depth) for term in terms if isinstance(term, Iteration)]

    def rewind() -> None:
        for iteration, depth in depths:
            iteration.depth = depth

    return rewind


class _Transient(Kind[Term, Type], classes=(Either, Iteration)):
    transient = True

    def type_of(self, term: Term, literals: bool) -> NoReturn:
        if isinstance(term, Either):
            raise CompileError("the type of this variable depends on whether a loop runs")
        assert isinstance(term, Iteration)
        term.keep()

    def flatten(self, term: Term, kind: Type) -> NoReturn:
        raise AssertionError("no type is of this kind")

    def assemble(self, kind: Type, leaves: Iterator[Value]) -> NoReturn:
        raise AssertionError("no type is of this kind")

    def parts(self, term: Term) -> Sequence[Term]:
        return term.fleeting if isinstance(term, Iteration) else ()

    def truth(self, term: Term) -> Value:
        return TRUE if isinstance(term, Iteration) else super().truth(term)

    def python_class(self, term: Term) -> type:
        return Iterator if isinstance(term, Iteration) else super().python_class(term)
