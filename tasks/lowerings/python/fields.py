"""Making objects on the heap, and reading and writing their fields. Cells are such objects too."""

from __future__ import annotations

from collections.abc import Callable

from kernelyard.tasks.analyze.analysis import analysis, refuse_escaping_closures
from kernelyard.tasks.analyze.terms import NOTHING, UNBOUND, Instance, List, Maybe, Term, flatten, python_bool, type_of
from kernelyard.tasks.analyze.terms.fields import NO_FIELDS, FieldsType
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.lists import GET, NEW_SINGLE, PUT, ElementLayout, Item
from kernelyard.tasks.ir.core import FALSE, TRUE, Statement, Value, integer
from kernelyard.tasks.lowerings.python.lists import read_words, write_words
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.functions import UserClass
from kernelyard.tasks.model.types import BOOLEAN

_FLAG = Item(BOOLEAN)


def new_instance(cls: UserClass | None) -> Instance:
    place = analysis().place
    fields = analysis().lists.elements.setdefault(place, NO_FIELDS)
    assert isinstance(fields, FieldsType)
    buffer = NEW_SINGLE(detail=ElementLayout.of(fields))
    for name in fields.names:
        PUT(buffer, integer(fields.locate(name)[0]), FALSE, detail=_FLAG)
    return Instance([List(buffer, fields, frozenset([place]))], cls)


def _opened(owner: Instance, *more: FieldsType) -> tuple[Value, FieldsType]:
    (held,) = owner.items
    assert isinstance(held, List)
    current = analysis().lists.on_heap(held, more)
    assert isinstance(current.element, FieldsType)
    return current.buffer, current.element


def field_names(owner: Instance) -> tuple[str, ...]:
    return _opened(owner)[1].names


def is_set(owner: Instance, name: str) -> Value:
    buffer, fields = _opened(owner)
    return GET(buffer, integer(fields.locate(name)[0]), detail=_FLAG) if name in fields.names else FALSE


def read_field(owner: Instance, name: str, otherwise: Callable[[], Term]) -> Term:
    def read() -> Term:
        buffer, fields = _opened(owner)
        flag, kind = fields.locate(name)
        return read_words(buffer, integer(flag + 1), kind)

    return analysis().branch(is_set(owner, name), read, otherwise)


def write_field(owner: Instance, name: str, value: Term) -> Term:
    value = analysis().lists.refreshed(value)
    buffer, fields = _opened(owner, FieldsType((name,), (type_of(value),)))
    flag, kind = fields.locate(name)
    write_words(buffer, integer(flag + 1), kind, flatten(value, kind))
    PUT(buffer, integer(flag), TRUE, detail=_FLAG)
    return NOTHING


lowers(untyped.CELLS)(lambda s: new_instance(None))
lowers(untyped.LOAD)(lambda s, cells: read_field(cells, s.detail, lambda: UNBOUND))
lowers(untyped.STORE)(lambda s, cells, value: write_field(cells, s.detail, value))


def presence(term: Term) -> Value:
    """Whether it is anything but `UNBOUND`."""
    return term.present if isinstance(term, Maybe) and term.missing is UNBOUND else FALSE if term is UNBOUND else TRUE


def bound_part(term: Term) -> Term:
    """What it is where it is bound."""
    return term.term if isinstance(term, Maybe) and term.missing is UNBOUND else term


lowers(untyped.IS_BOUND)(lambda s, term: python_bool(presence(term)))


@lowers(untyped.KEEP)
def _keep(s: Statement, term: Term) -> Term:
    refuse_escaping_closures(term)
    return NOTHING
