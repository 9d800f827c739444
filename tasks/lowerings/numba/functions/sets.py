"""Sets, in Numba's order. Frozen sets and globals, which Numba does not take, keep Python's."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Array, Iteration, List, ListLiteral, Range, Set, Term, Tuple
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.lowerings.numba.containers import is_typed_list
from kernelyard.tasks.lowerings.numba.flags import flags, has_numbas_meaning
from kernelyard.tasks.lowerings.numba.functions import set_tables
from kernelyard.tasks.lowerings.numba.numbers import are_numbers, unify
from kernelyard.tasks.lowerings.numba.registry import lowers, rule
from kernelyard.tasks.lowerings.numba.typing_functions import table_of_types
from kernelyard.tasks.lowerings.python import dialect as python
from kernelyard.tasks.lowerings.python.containers import entries
from kernelyard.tasks.lowerings.python.containers.tables import new_set
from kernelyard.tasks.lowerings.python.lists import new_list
from kernelyard.tasks.model.diagnostics import CompileError

# Making them


def _count(items: Term) -> Term:
    """The length of those iterables that Numba makes room for, and otherwise None."""
    is_sized = isinstance(items, Array | Tuple | Range | Set | List | ListLiteral) and not is_typed_list(items)
    return apply(len, items) if is_sized else NOTHING


@rule(set)
def _new(items: Term = Tuple(()), /) -> Term:
    count = _count(items)
    compiled(set_tables.fill)(made := new_set(set), items, lift(0) if count is NOTHING else count)
    return made


def _constant(item: Any) -> Any:
    """The value of a constant number or tuple of numbers, or else None. Strings have no fixed order."""
    if isinstance(item, Tuple):
        parts = tuple(map(_constant, item.items))
        return None if None in parts else parts
    return item.literal if are_numbers(item) and item.literal == item.literal else None


@lowers(untyped.SET)
def _display(s: Statement, *items: Any) -> Term:
    if flags().typing and (of_types := table_of_types(items, None)):
        return of_types
    if not has_numbas_meaning() or not any(are_numbers(item) or isinstance(item, Tuple) for item in items):
        return python.lowerings[untyped.SET](s, *items)  # type: ignore[no-any-return]
    if are_numbers(*items):
        items = tuple(astype(item, unify(each.type for each in items)) for item in items)
    by_value = {_constant(item): item for item in items}
    if None in by_value or (len(by_value) < len(items) and not s.detail):
        return _new(Tuple(items[::-1]))
    slots, ordered = set_tables.laid_out([*by_value], s.detail)
    made, keys = [], [by_value[key] for key in ordered]
    for number, column in enumerate(([*map(lift, slots)], [lift(0)] * len(keys), keys)):
        with analysis().unrolled_copy(number):
            made.append(new_list(column))
    return Set(made, set)


lowers(entries.index_set)(compiled(set_tables.index))
lowers((Set, "__contains__"))(takes_unions(compiled(set_tables.contains)))


# Changes. Python's own would spoil Numba's table, so these replace them for all code.


def _update(table: Set, items: Term) -> Term:
    return compiled(set_tables.update)(table, items, _count(items))


def _method(name: str, change: Callable[..., Term], table: Set, /, *args: Term) -> Term:
    if table.cls is frozenset:
        return analysis().lower(python.lowerings[Set, name], (table, *args), {})
    if not name.endswith("update"):
        return change(table, *args)
    for number, other in enumerate(args):
        with analysis().unrolled_copy(number):
            change(table, other if isinstance(other, Set) or name == "update" else _new(other))
    return NOTHING


def _in_place(name: str, change: Callable[..., Term], table: Set, other: Term) -> Term:
    if table.cls is frozenset or not isinstance(other, Set):
        return analysis().lower(python.lowerings[Set, name], (table, other), {})
    change(table, other)
    return table


# New sets from two


def _copy(table: Term, /) -> Term | None:
    if not isinstance(table, Set) or table.cls is not set:
        return None
    compiled(set_tables.copy_to)(made := new_set(set), table)
    return made


def _combine(change: Callable[..., Term], starts_with_first: Any, x: Term, y: Term, /) -> Term | None:
    """Numba copies one of the two, by their lengths, and changes that."""
    if not isinstance(x, Set) or not isinstance(y, Set) or not x.cls is y.cls is set:
        return None
    if starts_with_first:
        first = apply(starts_with_first, apply(len, x), apply(len, y))
        x, y = arguments.items(compiled(_ordered)(first, x, y))
    made = _copy(x)
    with analysis().unrolled_copy("change"):
        change(made, y)
    return made


def _ordered(as_given: bool, x: Any, y: Any) -> Any:
    return (x, y) if as_given else (y, x)


rule((Set, "copy"))(_copy)
for _name in "add", "discard", "remove", "pop", "clear":
    lowers((Set, _name))(takes_unions(partial(_method, _name, compiled(getattr(set_tables, _name)))))
for _name, _symbol, _starts_with_first in (
    ("union", "or", operator.gt),
    ("intersection", "and", operator.lt),
    ("difference", "sub", None),
    ("symmetric_difference", "xor", operator.gt),
):
    _changer = "update" if _name == "union" else f"{_name}_update"
    _change = _update if _name == "union" else compiled(getattr(set_tables, _changer))
    lowers((Set, _changer))(partial(_method, _changer, _change))
    lowers((Set, f"__i{_symbol}__"))(partial(_in_place, f"__i{_symbol}__", _change))
    rule((Set, _name), getattr(operator, f"__{_symbol}__"))(partial(_combine, _change, _starts_with_first))


@lowers((Set, "__iter__"))
def _iterate(items: Set) -> Iteration:
    if analysis().in_authors_code and flags().python_depth:
        raise CompileError("an `objmode` block cannot give a set's items in Python's order", "loop over `sorted(...)`")
    iteration: Iteration = python.lowerings[Set, "__iter__"](items)
    return iteration
