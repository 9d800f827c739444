"""Sets and frozen sets, in the kernels' own language.

Each method adds and deletes items in the order that CPython's does, since that decides the order of the result.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from kernelyard.tasks.analyze import library
from kernelyard.tasks.analyze.in_python import compiled, intrinsic, unsupported
from kernelyard.tasks.analyze.terms import (
    Compound,
    Dict,
    DictView,
    List,
    Set,
    Static,
    Term,
    Tuple,
    is_sequence,
    python_bool,
)
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.lists import SAME
from kernelyard.tasks.lowerings.python.containers import set_entries
from kernelyard.tasks.lowerings.python.containers.dicts import viewed
from kernelyard.tasks.lowerings.python.containers.tables import implements, new_set
from kernelyard.tasks.lowerings.python.registry import lowers

# Making them

lowers(untyped.SET)(lambda s, *items: new_set(set, items, precompiled=s.detail))


def _new(cls: type, items: Term = Tuple(()), /) -> Term:
    if isinstance(items, Compound) and is_sequence(items):
        return new_set(cls, items.items)
    if isinstance(items, Set) and cls is items.cls is frozenset:
        return items
    compiled(_add_all)(made := new_set(cls), items)
    return made


for _cls in set, frozenset:
    lowers(_cls)(partial(_new, _cls))


@intrinsic
def empty_like(items: Any) -> Any:
    """An empty set of the same class."""


@intrinsic
def _are_one(items: Any, other: Any) -> bool:
    """As `is`, but it moves nothing to the heap."""
    raise NotImplementedError


lowers(empty_like)(lambda items: new_set(items.cls))


@lowers(_are_one)
def _same_set(items: Set, other: Term) -> Term:
    if isinstance(other, Set) and isinstance(ours := items.items[0], List) and isinstance(other.items[0], List):
        return python_bool(SAME(ours.buffer, other.items[0].buffer))
    return python_bool(items is other)


@intrinsic
def _is_set(items: Any) -> bool:
    raise NotImplementedError


@intrinsic
def _is_plain_dict(items: Any) -> bool:
    raise NotImplementedError


lowers(_is_set)(lambda items: python_bool(isinstance(items, Set)))
lowers(_is_plain_dict)(lambda items: python_bool(isinstance(items, Dict) and items.cls is dict))


def _add_all(table: Any, items: Any) -> None:
    if _is_set(items):
        if not _are_one(table, items):
            set_entries.merge(table, items)
        return
    if _is_plain_dict(items):
        set_entries.make_room(table, len(items))
    for item in items:
        set_entries.add(table, item)


def _as_set(items: Any) -> Any:
    return items if _is_set(items) or _is_plain_dict(items) else set(items)


def _copied(items: Any) -> Any:
    made = empty_like(items)
    set_entries.merge(made, items)
    return made


def _add_those(table: Any, items: Any, other: Any, inside: bool) -> None:
    for item in items:
        if (item in other) == inside:
            set_entries.add(table, item)


def _discard_all(table: Any, items: Any) -> None:
    if _are_one(table, items):
        set_entries.clear(table)
    else:
        for item in items:
            set_entries.discard(table, item)
        set_entries.drop_vacated(table)


def _toggle_all(table: Any, items: Any) -> None:
    if _are_one(table, items):
        set_entries.clear(table)
    else:
        for item in items if _is_set(items) or _is_plain_dict(items) else set(items):
            if not set_entries.discard(table, item):
                set_entries.add(table, item)


# New sets


@implements((Set, "copy"))
def copy(items: Any) -> Any:
    return items if isinstance(items, frozenset) else _copied(items)


@implements((Set, "union"))
def union(items: Any, /, *others: Any) -> Any:
    made = _copied(items)
    for other in others:
        if not _are_one(items, other):
            _add_all(made, other)
    return made


@implements((Set, "intersection"))
def intersection(items: Any, /, *others: Any) -> Any:
    if not others:
        return _copied(items)
    made, other = empty_like(items), others[0]
    if _are_one(items, other):
        set_entries.merge(made, items)
    elif _is_set(other) and len(other) > len(items):
        _add_those(made, items, other, True)
    else:
        _add_those(made, other, items, True)
    return intersection(made, *others[1:]) if others[1:] else made


@implements((Set, "difference"))
def difference(items: Any, /, *others: Any) -> Any:
    if not others:
        return _copied(items)
    made, first = empty_like(items), others[0]
    if (_is_set(first) or _is_plain_dict(first)) and len(items) >> 2 <= len(first):
        _add_those(made, items, first, False)
    else:
        set_entries.merge(made, items)
        _discard_all(made, first)
    for other in others[1:]:
        _discard_all(made, other)
    return made


@implements((Set, "symmetric_difference"))
def symmetric_difference(items: Any, other: Any, /) -> Any:
    made = empty_like(items)
    _add_all(made, other)
    _toggle_all(made, items)
    return made


# Tests


@implements((Set, "issubset"))
def is_subset(items: Any, other: Any, /) -> bool:
    other = _as_set(other)
    return len(items) <= len(other) and all(item in other for item in items)


@implements((Set, "issuperset"))
def is_superset(items: Any, other: Any, /) -> bool:
    return all(item in items for item in other)


@implements((Set, "isdisjoint"), (DictView, "isdisjoint"))
def is_disjoint(items: Any, other: Any, /) -> bool:
    return not any(item in items for item in other)


# Changes


def _require_mutable(items: Any) -> None:
    if isinstance(items, frozenset):
        unsupported("for a frozenset")


@implements((Set, "add"))
def add(items: Any, item: Any, /) -> None:
    _require_mutable(items)
    set_entries.add(items, item)


@implements((Set, "discard"))
def discard(items: Any, item: Any, /) -> None:
    _require_mutable(items)
    set_entries.discard(items, item)


@implements((Set, "remove"))
def remove(items: Any, item: Any, /) -> None:
    _require_mutable(items)
    if not set_entries.discard(items, item):
        raise KeyError(item)


@implements((Set, "pop"))
def pop(items: Any) -> Any:
    _require_mutable(items)
    return set_entries.pop(items)


@implements((Set, "clear"))
def clear(items: Any) -> None:
    _require_mutable(items)
    set_entries.clear(items)


@implements((Set, "update"))
def update(items: Any, /, *others: Any) -> None:
    _require_mutable(items)
    for other in others:
        _add_all(items, other)


@implements((Set, "difference_update"))
def difference_update(items: Any, /, *others: Any) -> None:
    _require_mutable(items)
    for other in others:
        _discard_all(items, other)


@implements((Set, "intersection_update"))
def intersection_update(items: Any, /, *others: Any) -> None:
    _require_mutable(items)
    set_entries.become(items, intersection(items, *others))


@implements((Set, "symmetric_difference_update"))
def symmetric_difference_update(items: Any, other: Any, /) -> None:
    _require_mutable(items)
    _toggle_all(items, other)


# Operators, which take only sets and the views of a dict


@intrinsic
def is_set_like(x: Any) -> Any:
    """Whether it is a set, or a view of a dict's keys or items."""


lowers(is_set_like)(lambda x: python_bool(isinstance(x, Set) or (isinstance(x, DictView) and x.shows != "values")))


def _operator(function: Any, items: Any, other: Any) -> Any:
    if not (is_set_like(items) and is_set_like(other)):
        unsupported("for a set and something else")
    return function(items, other)


def _combined(change: Any, function: Any, items: Any, other: Any) -> Any:
    """With a view on either side, the result is a plain set."""
    if _is_set(items) and _is_set(other):
        return function(items, other)
    if not (is_set_like(items) and is_set_like(other)):
        unsupported("for a set and something else")
    if function is intersection:
        return _common(other, items) if _is_set(items) else _common(items, other)
    made = set(items if _is_set(items) or viewed(items)[1] != "keys" else viewed(items)[0])
    change(made, other)
    return made


def _common(view: Any, other: Any) -> Any:
    made: set[Any] = set()
    if (isinstance(other, set) and len(other) >= len(view)) if _is_set(other) else len(other) > len(view):
        _add_those(made, view, other, True)
    else:
        _add_those(made, other, view, True)
    return made


def _in_place(change: Any, function: Any, items: Any, other: Any) -> Any:
    if isinstance(items, frozenset) or not _is_set(other):
        return _combined(change, function, items, other)
    change(items, other)
    return items


def _is_proper_subset(items: Any, other: Any) -> bool:
    return len(items) < len(other) and is_subset(items, other)


def _is_proper_superset(items: Any, other: Any) -> bool:
    return len(items) > len(other) and is_superset(items, other)


@implements((Set, "__eq__"), (DictView, "__eq__"))
def equal(items: Any, other: Any) -> bool:
    if not is_set_like(items):
        unsupported("for the values of a dict")
    return is_set_like(other) and len(items) == len(other) and is_superset(items, other)


def _with_functions(lowering: Any, *functions: Any) -> Any:
    return lambda *args: compiled(lowering)(*(Static(library.callee(each)) for each in functions), *args)


for _name, _function, _change in (
    ("or", union, update),
    ("and", intersection, intersection_update),
    ("sub", difference, difference_update),
    ("xor", symmetric_difference, symmetric_difference_update),
    ("le", is_subset, None),
    ("lt", _is_proper_subset, None),
    ("ge", is_superset, None),
    ("gt", _is_proper_superset, None),
):
    _lowering = _with_functions(_combined, _change, _function) if _change else _with_functions(_operator, _function)
    lowers((Set, f"__{_name}__"), (DictView, f"__{_name}__"))(_lowering)
    if _change is not None:
        lowers((Set, f"__i{_name}__"))(_with_functions(_in_place, _change, _function))
