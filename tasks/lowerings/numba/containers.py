"""Lists and dicts, whose items have one type under Numba.

A `typed.List` and every dict cast what they are given to the type that was declared, or that they were given first. A
plain list does so in `x[i] = v`, while `append` and its kin promote all of its items.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.in_python import compiled, intrinsic
from kernelyard.tasks.analyze.terms import (
    GLOBAL_LIST,
    Dict,
    HeapLists,
    List,
    ListLiteral,
    Scalar,
    Set,
    Slice,
    Static,
    Term,
    Tuple,
    join,
    type_of,
)
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.analyze.terms.lists import Origins
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.lowerings.numba.flags import flags, has_numbas_meaning
from kernelyard.tasks.lowerings.numba.numbers import typed, unify
from kernelyard.tasks.lowerings.numba.registry import lowers, rule
from kernelyard.tasks.lowerings.numba.type_values import as_type, declared_type
from kernelyard.tasks.lowerings.numba.typing_functions import table_of_types
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.lowerings.python.containers.tables import new_table
from kernelyard.tasks.lowerings.python.lists import new_list
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.jitted import NumbaName
from kernelyard.tasks.model.numba_types import STRING, NumbaType
from kernelyard.tasks.model.numba_typing import UNSAFE, cost
from kernelyard.tasks.model.object_types import STR
from kernelyard.tasks.model.types import STRONG, UINT64, OptionalType, ScalarType, TupleType, Type

_LISTS = List, ListLiteral
_KEYS, _VALUES = 2, 3


# The type of the items


def _is_declared(origins: Origins) -> bool:
    lists = analysis().lists
    return bool(origins & lists.declared or origins & lists.passed_in)


def _is_cast(given: ScalarType, held: ScalarType) -> bool:
    """Numba casts within a kind of number and from integers to floats, even at a loss. It refuses other losses."""
    kinds = given.kind.replace("u", "i") + held.kind.replace("u", "i")
    return kinds in ("ii", "if", "ff") or cost(STRONG[given], STRONG[held]) < UNSAFE


@lowers((HeapLists, "join"))
def _join(origins: Origins, old: Type, new: Type) -> Type:
    if flags().python_depth and not _is_declared(origins):
        return join(old, new)
    if isinstance(old, ScalarType) and isinstance(new, ScalarType):
        if _is_declared(origins):
            if not _is_cast(new, old):
                hint = "cast it, or declare the type with `empty_list` or `Dict.empty`"
                raise CompileError(f"this container holds {STRONG[old]}, and is given {STRONG[new]}", hint)
            return old
        # Python's own numbers are library code's, which must not have an int and a `uint64` become floats.
        is_librarys = (old.weak and new.weak) or ((old.weak or new.weak) and UINT64 in (old, new))
        return join(old, new) if is_librarys else unify((old, new))
    joined = join(old, new)
    if isinstance(joined, TupleType) and isinstance(old, TupleType) and isinstance(new, TupleType):
        return joined.with_items(tuple(map(partial(_join, origins), old.items, new.items)))
    if isinstance(old, OptionalType) and isinstance(joined, OptionalType) and isinstance(old.present, ScalarType):
        given = new.present if isinstance(new, OptionalType) else new
        return OptionalType(_join(origins, old.present, given)) if isinstance(given, ScalarType) else joined
    return joined


def _cast(term: Term, kind: Type | None, truncating: bool = False) -> Term:
    if isinstance(term, Scalar) and isinstance(kind, ScalarType):
        return (
            astype(term, STRONG[kind]) if _is_cast(term.type, kind) or (truncating and term.type.kind != "c") else term
        )
    if isinstance(term, Tuple) and isinstance(kind, TupleType) and len(term.items) == len(kind.items):
        return Tuple([_cast(*pair, truncating) for pair in zip(term.items, kind.items, strict=True)], term.cls)
    return term


def _as_item(items: Term, term: Term, truncating: bool = False) -> Term:
    items = analysis().lists.refreshed(items)
    if isinstance(items, ListLiteral):
        return _cast(term, type_of(items.items[0]), truncating) if items.items else term
    return _cast(term, items.element, truncating) if isinstance(items, List) else term


def _declare(items: Term, kind: NumbaType | None = None) -> Term:
    """Have a new list keep the type of its items: this one, or else that of the first."""
    assert isinstance(items, _LISTS)
    a = analysis()
    a.lists.declared |= items.origins - GLOBAL_LIST
    if kind is not None and (element := _element(kind)):
        a.lists.widen(items.origins, [element])
    return a.lists.refreshed(items)


def _element(kind: NumbaType) -> Type | None:
    """None where it is left to the first item. That of a container is the type of one that is made for the purpose."""
    a = analysis()
    if kind.is_a("BaseTuple"):
        parts = []
        for position, part in enumerate(kind):
            with a.unrolled_copy(position):
                parts.append(_element(part))
        return TupleType(tuple(filter(None, parts))) if all(parts) else None
    if kind.is_a("ListType") or kind.is_a("DictType"):
        parts = [kind.dtype] if kind.is_a("ListType") else [kind.key_type, kind.value_type]
        mark = a.mark()
        with a.unrolled_copy("item"):
            sample = (_empty_list if kind.is_a("ListType") else _empty_dict)(*map(Static, parts))
        a.undo(mark)
        return type_of(sample)
    found = STR if kind == STRING else declared_type(kind)
    return None if isinstance(found, OptionalType) and isinstance(found.present, TupleType) else found


# Lists


@lowers(NumbaName("typed.List"))
def _typed_list(iterable: Term | None = None, /) -> Term:
    return _declare(new_list([]) if iterable is None else apply(list, iterable))


@lowers(NumbaName("typed.List.empty_list"))
def _empty_list(item_type: Term, allocated: Term | None = None) -> Term:
    return _declare(new_list([]), as_type(item_type))


def is_typed_list(term: Term) -> bool:
    return isinstance(term, _LISTS) and bool(term.origins & analysis().lists.declared)


def _method(name: str, owner: Term, *args: Term) -> Term:
    return analysis().lower(python.lowerings[type(owner), name], (owner, *args), {})


def _search(name: str, items: Term, wanted: Term, /, *bounds: Term) -> Term | None:
    return _method(name, items, _as_item(items, wanted), *bounds) if is_typed_list(items) else None


for _name in ("count", "index", "remove"):
    rule(*((cls, _name) for cls in _LISTS))(partial(_search, _name))


@rule(*((cls, "copy") for cls in _LISTS))
def _copy_list(items: Term, /) -> Term | None:
    return _declare(_method("copy", items)) if is_typed_list(items) else None


# Dicts


def _declare_columns(table: Term, *kinds: NumbaType) -> Term:
    assert isinstance(table, Dict)
    columns = list(table.items)
    for position, kind in zip((_KEYS, _VALUES), kinds or (None, None), strict=True):
        with analysis().unrolled_copy(("column", position)):
            columns[position] = _declare(columns[position], kind)
    return Dict(columns, table.cls)


@lowers(NumbaName("typed.Dict.empty"))
def _empty_dict(key_type: Term, value_type: Term, n_keys: Term | None = None) -> Term:
    return _declare_columns(new_table(dict, (), ()), as_type(key_type), as_type(value_type))


@lowers(NumbaName("typed.Dict"))
@rule(dict)
def _typed_dict(*source: Term) -> Term:
    return _declare_columns(apply(dict, *source))


@lowers(untyped.DICT)
def _display(s: Statement, *items: Term) -> Term:
    keys, values = items[::2], items[1::2]
    if not has_numbas_meaning():
        return (table_of_types(keys, values) if flags().typing else None) or new_table(dict, keys, values)
    if _is_record(keys, values):
        return new_table(dict, keys, values)
    columns = ([_cast(item, type_of(column[0])) for item in column] for column in (keys, values))
    return _declare_columns(new_table(dict, next(columns), next(columns)))


def _is_record(keys: Sequence[Term], values: Sequence[Term]) -> bool:
    """Under constant strings, values keep their own types unless all convert safely to the first's."""

    def converts(value: Term) -> bool:
        kind, first = type_of(value), type_of(values[0])
        return cost(kind, first) < UNSAFE if type(kind) is type(first) is ScalarType else kind is first

    return all(isinstance(key, Static) for key in keys) and not all(map(converts, values))


def _by_key(name: str, table: Dict, key: Term, /, *default: Term) -> Term:
    stored = [_as_item(table.items[_VALUES], each) for each in default] if name == "setdefault" else default
    return _method(name, table, _as_item(table.items[_KEYS], key), *stored)


for _name in ("get", "pop", "setdefault"):
    rule((Dict, _name))(partial(_by_key, _name))
rule((Dict, "copy"))(lambda table, /: _declare_columns(_method("copy", table)))


@intrinsic
def _as_key(table: Any, key: Any) -> Any:
    """The key, cast to the type of the dict's."""


lowers(_as_key)(lambda table, key: _as_item(table.items[_KEYS], typed(key)))


def _update(table: Any, other: Any) -> None:
    for key, value in other.items():
        table[_as_key(table, key)] = value


rule((Dict, "update"))(lambda table, other, /: compiled(_update)(table, other) if isinstance(other, Dict) else None)


# Subscripts, and `in`


def _subscript(function: Callable[..., Any], owner: Term, index: Term, /, *value: Term) -> Term | None:
    if isinstance(owner, Dict):
        return apply(function, owner, _as_item(owner.items[_KEYS], index), *value)
    if function is operator.contains and isinstance(owner, Set):  # Numba finds 7.5 in `{7}`.
        return apply(function, owner, _as_item(owner.items[_KEYS], index, truncating=True))
    if function is operator.contains and is_typed_list(owner):
        return apply(function, owner, _as_item(owner, index))
    if function is operator.getitem and isinstance(index, Slice) and is_typed_list(owner):
        return _declare(apply(function, owner, index))
    if value and isinstance(owner, _LISTS) and not isinstance(index, Slice):
        return apply(function, owner, index, _as_item(owner, value[0], truncating=not is_typed_list(owner)))
    return None


for _function in (operator.getitem, operator.setitem, operator.delitem, operator.contains):
    rule(_function)(partial(_subscript, _function))
