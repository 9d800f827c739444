"""Sets and frozen sets, which keep their items in the order of insertion. Methods are in the kernels' own language."""

from __future__ import annotations

from functools import partial
from typing import Any

from kernelyard.tasks.analyze import library
from kernelyard.tasks.analyze.in_python import compiled, intrinsic, unsupported
from kernelyard.tasks.analyze.terms import Compound, DictView, Set, Static, Term, Tuple, is_sequence, python_bool
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.lowerings.python.containers import entries
from kernelyard.tasks.lowerings.python.containers.hashing import FREE
from kernelyard.tasks.lowerings.python.containers.tables import implements, new_table
from kernelyard.tasks.lowerings.python.registry import lowers

# Making them

lowers(untyped.SET)(lambda s, *items: new_table(set, items, None))


def _new(cls: type, items: Term = Tuple(()), /) -> Term:
    if isinstance(items, Compound) and is_sequence(items):
        return new_table(cls, items.items, None)
    compiled(_add_all)(made := new_table(cls, (), None), items)
    return made


for _cls in set, frozenset:
    lowers(_cls)(partial(_new, _cls))


@intrinsic
def empty_like(items: Any) -> Any:
    """An empty set of the same class. For a view of a dict, that is `set`."""


lowers(empty_like)(lambda items: new_table(items.cls if isinstance(items, Set) else set, (), None))


def _add_all(table: Any, items: Any) -> None:
    for item in items:
        entries.add(table, item)


def _as_set(items: Any) -> Any:
    return items if isinstance(items, (set, frozenset, dict)) else set(items)


# New sets


@implements((Set, "union"), (Set, "copy"))
def union(items: Any, /, *others: Any) -> Any:
    made = empty_like(items)
    _add_all(made, items)
    for other in others:
        _add_all(made, other)
    return made


@implements((Set, "intersection"))
def intersection(items: Any, /, *others: Any) -> Any:
    if not others:
        return union(items)
    made, other = empty_like(items), _as_set(others[0])
    # As in CPython, the smaller is searched for, and so says which of two equal items is kept.
    if len(other) > len(items) and isinstance(others[0], (set, frozenset)):
        _add_all(made, [item for item in items if item in other])
    else:
        _add_all(made, [item for item in other if item in items])
    return intersection(made, *others[1:]) if others[1:] else made


@implements((Set, "difference"))
def difference(items: Any, /, *others: Any) -> Any:
    if not others:
        return union(items)
    made, other = empty_like(items), _as_set(others[0])
    for item in items:
        if item not in other:
            entries.add(made, item)
    return difference(made, *others[1:]) if others[1:] else made


@implements((Set, "symmetric_difference"))
def symmetric_difference(items: Any, other: Any, /) -> Any:
    other = _as_set(other)
    made = difference(items, other)
    _add_all(made, [item for item in other if item not in items])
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
    entries.add(items, item)


@implements((Set, "discard"))
def discard(items: Any, item: Any, /) -> None:
    _require_mutable(items)
    if (entry := entries.find(items, item)) != FREE:
        entries.delete(items, entry)


@implements((Set, "remove"))
def remove(items: Any, item: Any, /) -> None:
    _require_mutable(items)
    if (entry := entries.find(items, item)) == FREE:
        raise KeyError(item)
    entries.delete(items, entry)


@implements((Set, "pop"))
def pop(items: Any) -> Any:
    _require_mutable(items)
    return entries.take_last(items)


@implements((Set, "clear"))
def clear(items: Any) -> None:
    _require_mutable(items)
    entries.clear(items)


@implements((Set, "update"))
def update(items: Any, /, *others: Any) -> None:
    _require_mutable(items)
    for other in others:
        _add_all(items, other)


@implements((Set, "difference_update"))
def difference_update(items: Any, /, *others: Any) -> None:
    for other in others:
        for item in list(other):  # It may be the same set.
            discard(items, item)


@implements((Set, "intersection_update"))
def intersection_update(items: Any, /, *others: Any) -> None:
    kept = intersection(items, *others)
    clear(items)
    _add_all(items, kept)


@implements((Set, "symmetric_difference_update"))
def symmetric_difference_update(items: Any, other: Any, /) -> None:
    for item in set(other):
        if item in items:
            discard(items, item)
        else:
            add(items, item)


# Operators, which take only sets and the views of a dict


@intrinsic
def is_set_like(x: Any) -> Any:
    """Whether it is a set, or a view of a dict's keys or items."""


lowers(is_set_like)(lambda x: python_bool(isinstance(x, Set) or (isinstance(x, DictView) and x.shows != "values")))


def _operator(function: Any, items: Any, other: Any) -> Any:
    if not (is_set_like(items) and is_set_like(other)):
        unsupported("for a set and something else")
    return function(items, other)


def _in_place(change: Any, function: Any, items: Any, other: Any) -> Any:
    if isinstance(items, frozenset):
        return _operator(function, items, other)
    _operator(change, items, other)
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
    lowers((Set, f"__{_name}__"), (DictView, f"__{_name}__"))(_with_functions(_operator, _function))
    if _change is not None:
        lowers((Set, f"__i{_name}__"))(_with_functions(_in_place, _change, _function))
