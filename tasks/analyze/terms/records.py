"""Structured arrays, single records, and the fields of those that no ordinary array can be a view of."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernelyard.tasks.analyze.terms.arrays import Array
from kernelyard.tasks.analyze.terms.protocol import Kind, Term, assemble, flatten, join, type_of
from kernelyard.tasks.ir.core import Value
from kernelyard.tasks.model.record_types import RecordsType, RecordType
from kernelyard.tasks.model.types import ScalarType, Type


@dataclass(slots=True, eq=False)
class Carried(Term):
    """An array whose strides do not count its elements."""

    #: An array of the same shape, whose element type is the unit that they do count.
    carrier: Array
    element: RecordType | ScalarType
    #: Whether it is one record, which as in NumPy is a view too, and not an array.
    single: bool = False


class Records(Carried):
    """An array of records, or one of them."""

    element: RecordType


class Packed(Carried):
    """A field of numbers that is not aligned, or whose size does not divide its records'."""

    element: ScalarType


def carried(carrier: Array, element: RecordType | ScalarType, single: bool = False) -> Carried:
    return (Records if isinstance(element, RecordType) else Packed)(carrier, element, single)


def _type(like: Carried | RecordsType, carrier: Type) -> Type:
    """Inside a kernel, only the carrier says what the layout is."""
    return RecordsType(like.element, carrier, "A", like.single, "")  # type: ignore[arg-type]


class _Records(Kind[Carried, RecordsType], classes=(Records, Packed, RecordsType)):
    def type_of(self, term: Carried, literals: bool) -> Type:
        return _type(term, type_of(term.carrier))

    def flatten(self, term: Carried, kind: RecordsType) -> list[Value]:
        return flatten(term.carrier, kind.carrier)

    def assemble(self, kind: RecordsType, leaves: Iterator[Value]) -> Term:
        carrier = assemble(kind.carrier, leaves)
        assert isinstance(carrier, Array)
        return carried(carrier, kind.element, kind.single)

    def join(self, a: Type, b: Type) -> Type | None:
        if not (isinstance(a, RecordsType) and isinstance(b, RecordsType)):
            return None
        first, second = ((x.element, x.single, x.carrier.dtype, x.carrier.ndim) for x in (a, b))
        return _type(a, join(a.carrier, b.carrier)) if first == second else None

    def parts(self, term: Carried) -> Sequence[Term]:
        return (term.carrier,)

    def from_signature(self, kind: RecordsType) -> Type:
        return _type(kind, kind.carrier)

    def to_result(self, kind: RecordsType) -> Type:
        return kind
