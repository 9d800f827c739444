"""Making dicts and sets, looping over them, and what `entries` needs of the compiler."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled, intrinsic
from kernelyard.tasks.analyze.terms import (
    GLOBAL_LIST,
    NOTHING,
    ColumnsType,
    Compound,
    Dict,
    DictView,
    HashTable,
    Instance,
    Iteration,
    List,
    ListLiteral,
    Maybe,
    Mode,
    Scalar,
    Set,
    Static,
    Term,
    Tuple,
    class_of,
    kind_of,
    python_bool,
    python_int,
    type_of,
)
from kernelyard.tasks.analyze.terms.compounds import PlainCompounds
from kernelyard.tasks.analyze.terms.hash_tables import has_pythons_hashes
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.arith import equals
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.ir.core import ZERO, Statement, Value, integer
from kernelyard.tasks.lowerings.python.containers import entries, hashing, set_entries, set_hashing
from kernelyard.tasks.lowerings.python.fields import field_names, read_field
from kernelyard.tasks.lowerings.python.iterating import iterate
from kernelyard.tasks.lowerings.python.lists import new_list
from kernelyard.tasks.lowerings.python.operators import method, test
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.strings.sequences import folded
from kernelyard.tasks.model.groups import NUMBA
from kernelyard.tasks.model.types import MAX_EXTENT, Type

F = TypeVar("F", bound=Callable[..., Any])


def implements(*subjects: object) -> Callable[[F], F]:
    """Make a function in the kernels' own language the meaning of each subject. It is given unions whole."""

    def register(function: F) -> F:
        lowers(*subjects)(takes_unions(compiled(function)))
        return function

    return register


class _NotConstant(Exception):
    pass


def _constant(key: Term) -> Any:
    if isinstance(key, Tuple):
        return tuple(map(_constant, key.items))
    if key is NOTHING or (isinstance(key, Static) and isinstance(key.value, str | bytes | Enum)):
        return key.value
    if not isinstance(key, Scalar) or key.literal is None or key.literal != key.literal:
        raise _NotConstant
    return kind_of(key).python_class(key)(key.literal)


def _positions(keys: Sequence[Term]) -> dict[Any, int] | None:
    """Where each key stands, if they are all constants and all differ."""
    try:
        found = {_constant(key): position for position, key in enumerate(keys)}
    except _NotConstant:
        return None
    return found if len(found) == len(keys) else None


def _columns_of(contents: Sequence[Sequence[Term]], is_global: bool) -> list[Term]:
    made = []
    for number, items in enumerate(contents):
        with analysis().unrolled_copy(number):
            made.append(ListLiteral(items, GLOBAL_LIST) if is_global else new_list(items))
    return made


def _hashed(positions: dict[Any, int]) -> tuple[list[int], list[int]]:
    """The slots and hashes of a dict with these keys."""
    hashes = [*map(hashing.hash_by_type, positions)]
    slots = [len(hashes), 0, *[hashing.FREE] * hashing.SMALLEST_TABLE]
    hashing.rebuild(slots, hashes)
    return slots, hashes


def _sets_have_order() -> bool:
    """Group `numba` builds on these tables, so it always has them."""
    return Mode.SET_ORDER in analysis().lists.modes or NUMBA in analysis().group.extensions


def _require_order() -> None:
    if not _sets_have_order():
        analysis().lists.restart_with(Mode.SET_ORDER)


@lowers((HashTable, "passed out"))
def _passed_out(kind: Type) -> None:
    """From a quick table, Python adds the keys one by one. That gives the right order if the kernel did the same."""
    sets = (part for part in kind.walk() if isinstance(part, ColumnsType) and part.cls is Set)
    if not _sets_have_order() and any(has_pythons_hashes(part.items[2]) for part in sets):
        procedures = (each for unit in analysis().units.values() for each in unit.entry.reachable())
        if any(map(_does_more_than_add, (s for each in procedures for s in each.region.walk()))):
            _require_order()


def _does_more_than_add(s: Statement) -> bool:
    """Of those that a quick table allows."""
    return s.detail in ("discard", "remove") if s.op is untyped.ATTRIBUTE else s.op is untyped.SET and bool(s.detail)


def new_table(
    cls: type, keys: Sequence[Term], values: Sequence[Term], factory: Term = NOTHING, *, is_global: bool = False
) -> Dict:
    """If the keys are constants, it is laid out at compile time."""
    positions = _positions(keys)
    slots, hashes = _hashed(positions or {})
    contents = [*map(lift, slots)], [*map(lift, hashes)], keys[: len(hashes)], values[: len(hashes)]
    table = Dict([*_columns_of(contents, is_global), factory], cls)
    for number, entry in enumerate(zip(keys, values, strict=True) if positions is None else ()):
        with analysis().unrolled_copy(("entry", number)):
            compiled(_store)(table, *entry)
    return table


def new_set(
    cls: type, keys: Sequence[Term] = (), *, precompiled: str | None = None, given: Sequence[int] | None = None
) -> Set:
    """The same. `precompiled` is the detail of `untyped.SET`. For a global, `given` is the `table` of its `Entries`."""
    positions, is_global = _positions(keys) or {}, given is not None
    slots, hashes, ordered = list[int](), [0] * len(positions), [*positions]
    if not _sets_have_order():
        slots, hashes = _hashed(positions)
    elif is_global:
        set_entries.index((slots, [*(given or ())], ordered))
    else:
        slots, ordered = set_entries.laid_out(ordered, precompiled)
    contents = [*map(lift, slots)], [*map(lift, hashes)], [keys[positions[key]] for key in ordered]
    table = Set(_columns_of(contents, is_global), cls)
    for number, key in enumerate(() if positions else keys):
        with analysis().unrolled_copy(("entry", number)):
            compiled(set_entries.add)(table, key)
    return table


def _store(table: Any, key: Any, value: Any) -> None:
    if (entry := entries.add(table, key, value)) != hashing.FREE:
        entries.columns(table)[3][entry] = value


lowers((Dict, "__setitem__"))(takes_unions(compiled(_store)))


@lowers((HashTable, "constant"))
def _global(cls: type, keys: Sequence[Term], values: Sequence[Term] | None, table: Sequence[int] = ()) -> Term:
    if _positions(keys) is None:
        raise arguments.wrong(Tuple(keys), "keys that are numbers, strings, None or tuples of those")
    return new_set(cls, keys, given=table) if values is None else new_table(cls, keys, values, is_global=True)


@lowers(entries.columns)
def _columns(table: HashTable) -> Term:
    return Tuple([analysis().lists.refreshed(column) for column in table.columns])


@lowers(set_entries.ordered_columns)
def _ordered_columns(table: Set) -> Term:
    _require_order()
    return _columns(table)


@lowers(entries.fixed_position)
@takes_unions
def _fixed_position(table: HashTable, key: Term) -> Term:
    _, hashes, keys = map(analysis().lists.refreshed, table.columns[:3])
    if not isinstance(hashes, ListLiteral) or not isinstance(keys, ListLiteral):
        return NOTHING
    wanted = _positions([key])
    positions = wanted and _positions(keys.items)
    return NOTHING if wanted is None or positions is None else lift(positions.get(next(iter(wanted)), hashing.FREE))


lowers(entries.sets_have_order)(lambda: python_bool(_sets_have_order()))
lowers(hashing.hash_of)(compiled(hashing.hash_by_type))
lowers(set_hashing.set_hash)(compiled(set_hashing.set_hash_by_type))
lowers(entries.index_set)(compiled(set_entries.index))
lowers(hashing.is_object)(lambda key: python_bool(class_of(key) is not None))
lowers(hashing.defines_hash)(lambda key: python_bool(key.cls.member("__hash__") is not None))
lowers(hashing.text_hash)(lambda text: folded(hashing.hash_codes, text) or compiled(hashing.hash_codes)(text))
lowers((HashTable, "passed in"), entries.index_each)(compiled(entries.index_tables))


@lowers(entries.parts_of)
def _parts_of(value: Term) -> Term:
    if isinstance(value, Instance):
        return Tuple([read_field(value, name, lambda: NOTHING) for name in field_names(value)])
    return Tuple(value.items) if isinstance(value, Compound) else value


lowers(entries.holds_tables)(
    takes_unions(lambda value: python_bool(any(isinstance(part, ColumnsType) for part in type_of(value).walk())))
)
lowers((Dict, "is"), (Set, "is"))(
    lambda table, other: apply(operator.is_, table.items[0], other.items[0] if isinstance(other, HashTable) else other)
)
implements((Dict, "__contains__"))(entries.contains)
implements((Set, "__contains__"))(set_entries.contains)
for _cls in Dict, Set:
    implements((_cls, "__len__"))(entries.size)
    lowers((_cls, "__bool__"))(lambda table: python_bool(test(apply(len, table))))


def _slot(table: HashTable, place: int) -> Value:
    slots = analysis().lists.refreshed(table.columns[0])
    return arguments.index(method(slots, "__getitem__", python_int(integer(place))))


def _require_unchanged(table: HashTable, changes: Value) -> None:
    same = equals(_slot(table, hashing.CHANGES), changes)
    check(same, RuntimeError, f"{table.cls.__name__} changed during iteration")


def over_entries(table: HashTable, item: Callable[[Sequence[Term]], Term]) -> Iteration:
    """`item` is given an entry's key and any value."""
    if isinstance(table, Set):
        _require_order()
    hashes, *columns = map(analysis().lists.refreshed, table.columns[1:])
    items = [iterate(column) for column in columns]

    def entry(k: Value) -> Term:
        return item([each.item(k) for each in items])

    if not isinstance(hashes, List):  # No entry is ever added or deleted.
        return Iteration(ZERO, iterate(hashes).stop, entry)
    compiled(set_entries.arrange if isinstance(table, Set) else entries.make_dense)(table)

    def more(k: Value) -> Value:
        _require_unchanged(table, changes)
        return k < count

    changes, count = _slot(table, hashing.CHANGES), _slot(table, hashing.LIVE)
    return Iteration(ZERO, integer(MAX_EXTENT), entry, more, lambda: count)


_SHOWN: dict[str, Callable[[Sequence[Term]], Term]] = {
    "keys": lambda entry: entry[0],
    "values": lambda entry: entry[1],
    "items": Tuple,
}

lowers((Dict, "__iter__"), (Set, "__iter__"))(lambda table: over_entries(table, _SHOWN["keys"]))
lowers((DictView, "__iter__"))(lambda view: over_entries(view.items[0], _SHOWN[view.shows]))
lowers((DictView, "__len__"))(lambda view: apply(len, view.items[0]))
lowers((DictView, "__bool__"))(lambda view: apply(bool, view.items[0]))
for _shows in _SHOWN:
    lowers((Dict, _shows))(lambda table, *, shows=_shows: DictView((table,), shows))


# What an iterator keeps of a dict or a set


@dataclass(slots=True, eq=False)
class Watched(Compound):
    """The dict, set or view, and how often its keys had changed when the iterator was made."""

    described = "an iterator of a dict or a set"


class _Watched(PlainCompounds, classes=(Watched,)):
    pass


def _table_of(term: Term) -> Term:
    return term.items[0] if isinstance(term, DictView) else term


def watched(term: Term) -> Term:
    """For a dict, a set or a view, something with its items that raises once its keys have changed. Else the term."""
    if isinstance(term, Maybe) and isinstance(term.term, HashTable | DictView):
        return analysis().branch(term.present, lambda: watched(term.term), lambda: term.missing)
    if isinstance(table := _table_of(term), HashTable):
        return Watched((term, python_int(_slot(table, hashing.CHANGES))))
    return term


def _unchanged(held: Watched) -> Term:
    source, changes = held.items
    table = _table_of(source)
    assert isinstance(table, HashTable)
    _require_unchanged(table, arguments.index(changes))
    return source


@intrinsic
def is_watched(value: Any) -> bool:
    raise NotImplementedError


@intrinsic
def entry_at(held: Any, position: int) -> Any:
    """The item that a loop over it gives after so many others."""


lowers((Watched, "__iter__"))(lambda held: iterate(_unchanged(held)))
lowers((Watched, "__len__"))(lambda held: apply(len, _unchanged(held)))
lowers(is_watched)(lambda value: python_bool(isinstance(value, Watched)))
lowers(entry_at)(lambda held, position: iterate(held).item(arguments.index(position)))
