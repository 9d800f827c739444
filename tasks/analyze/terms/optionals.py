"""Values that are None on some paths, and variables that are unbound on some."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from kernelyard.tasks.analyze.terms.protocol import (
    Kind,
    Term,
    assemble,
    blank_leaves,
    flatten,
    from_signature,
    join,
    to_result,
    type_of,
)
from kernelyard.tasks.analyze.terms.statics import NOTHING, UNBOUND, UNBOUND_TYPE, Static, UnboundType
from kernelyard.tasks.analyze.terms.tuples import is_made_by_copying
from kernelyard.tasks.dialects.flow import choose
from kernelyard.tasks.ir.core import FALSE, TRUE, Value
from kernelyard.tasks.model.types import NONE, NoneType, OptionalType, Type


@dataclass(slots=True, eq=False)
class Maybe(Term):
    """`term` where `present` holds, and otherwise None or an unbound variable."""

    present: Value
    term: Term
    missing: Static


@dataclass(frozen=True, eq=False, repr=False)
class MaybeUnboundType(OptionalType):
    def __str__(self) -> str:
        return str(self.present)


def _missing(kind: Type) -> Static:
    return UNBOUND if isinstance(kind, UnboundType | MaybeUnboundType) else NOTHING


def _may_copy(term: Term, kind: Type) -> bool:
    return any(map(is_made_by_copying, kind.walk())) and type_of(term) is not kind


class _Optionals(Kind[Maybe, Type], classes=(Maybe, OptionalType, MaybeUnboundType, NoneType, UnboundType)):
    def type_of(self, term: Maybe, literals: bool) -> Type:
        return (OptionalType if term.missing is NOTHING else MaybeUnboundType)(type_of(term.term))

    def flatten(self, term: Term, kind: Type) -> list[Value]:
        if not isinstance(kind, OptionalType):
            return []
        if term is _missing(kind):
            return [FALSE, *blank_leaves(kind.present)]
        if isinstance(term, Maybe) and term.missing is _missing(kind):
            if not _may_copy(term.term, kind.present):
                return [term.present, *flatten(term.term, kind.present)]
            # What is absent owns nothing, so no one would release a copy of it.
            leaves = choose(term.present, lambda: flatten(term.term, kind.present), lambda: blank_leaves(kind.present))
            return [term.present, *leaves]
        return [TRUE, *flatten(term, kind.present)]

    def assemble(self, kind: Type, leaves: Iterator[Value]) -> Term:
        if not isinstance(kind, OptionalType):
            return _missing(kind)
        return Maybe(next(leaves), assemble(kind.present, leaves), _missing(kind))

    def join(self, a: Type, b: Type) -> Type | None:
        """Whether a variable is bound is asked first, so that type is the outer one."""
        unbound = UNBOUND in (_missing(a), _missing(b))
        absent, optional = (UNBOUND_TYPE, MaybeUnboundType) if unbound else (NONE, OptionalType)
        sides = [side.parts[1] if type(side) is optional else side for side in (a, b) if side is not absent]
        return optional(reduce(join, sides))

    def parts(self, term: Maybe) -> Sequence[Term]:
        return (term.term,)

    def from_signature(self, kind: Type) -> Type:
        return OptionalType(from_signature(kind.present)) if isinstance(kind, OptionalType) else kind

    def to_result(self, kind: Type) -> Type:
        if isinstance(kind, OptionalType):
            return OptionalType(to_result(kind.present))
        return kind if kind is NONE else super().to_result(kind)
