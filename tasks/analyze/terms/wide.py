"""Python ints that have not been computed yet, because their value may need more than 64 bits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from kernelyard.tasks.analyze.terms.protocol import Kind, Term
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.types import Type


@dataclass(slots=True, eq=False)
class Wide(Term):
    """A function of Python ints. `analyze.deferral` says where one may go, and it never reaches a join."""

    function: Callable[..., Any]
    operands: Sequence[Term]
    #: An interval that holds it, unless that would be vast.
    bounds: tuple[int, int] | None


class _Wides(Kind[Wide, Type], classes=(Wide,)):
    def type_of(self, term: Wide, literals: bool) -> NoReturn:
        raise AssertionError("a wide int has gone where it should have been computed first")

    def flatten(self, term: Term, kind: Type) -> NoReturn:
        raise AssertionError("no type is of this kind")

    def assemble(self, kind: Type, leaves: Iterator[Value]) -> NoReturn:
        raise AssertionError("no type is of this kind")
