"""Dicts, with `defaultdict` and `Counter`. The methods are in the Python that kernels are written in."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.in_python import compiled, intrinsic, trusted, unsupported
from kernelyard.tasks.analyze.terms import NOTHING, Dict, DictView, Static, Term, Tuple
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.lowerings.python.containers import entries
from kernelyard.tasks.lowerings.python.containers.entries import add, columns, delete, find, take_last
from kernelyard.tasks.lowerings.python.containers.hashing import FREE
from kernelyard.tasks.lowerings.python.containers.tables import implements, new_table
from kernelyard.tasks.lowerings.python.in_python import contains, is_match
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError

# Making them


@lowers(untyped.DICT)
def _display(s: Statement, *keys_and_values: Term) -> Term:
    return new_table(dict, keys_and_values[::2], keys_and_values[1::2])


def _new(cls: type, factory: Term, sources: Sequence[Term], keywords: dict[str, Term]) -> Term:
    if not sources and cls is not Counter:
        return new_table(cls, [*map(Static, keywords)], [*keywords.values()], factory)
    _update(made := new_table(cls, (), (), factory), *sources, **keywords)
    return made


for _cls in dict, Counter:
    lowers(_cls)(takes_unions(partial(lambda cls, /, *source, **keywords: _new(cls, NOTHING, source, keywords), _cls)))
lowers(defaultdict)(lambda factory=NOTHING, /, *source, **keywords: _new(defaultdict, factory, source, keywords))


@intrinsic
def factory_of(table: Any) -> Any:
    """What makes a `defaultdict`'s missing values, or None."""


@intrinsic
def empty_like(table: Any) -> Any:
    """An empty dict of the same class."""


lowers(factory_of, (Dict, ".default_factory"))(lambda table: table.items[4])
lowers(empty_like)(lambda table: new_table(table.cls, (), (), table.items[4]))


@implements(dict.fromkeys)
def fromkeys(keys: Any, value: Any = None, /) -> Any:
    return {key: value for key in keys}  # noqa: C420


@implements((Dict, "copy"))
def copy(table: Any) -> Any:
    made = empty_like(table)
    _assign_all(made, table)
    return made


# One key


@implements((Dict, "__getitem__"))
@trusted
def item(table: Any, key: Any) -> Any:
    if (entry := find(table, key)) != FREE:
        return columns(table)[3][entry]
    if isinstance(table, Counter):
        return 0
    if factory_of(table) is None:
        raise KeyError(key)
    table[key] = value = factory_of(table)()
    return value


@implements((Dict, "get"))
@trusted
def get(table: Any, key: Any, default: Any = None, /) -> Any:
    entry = find(table, key)
    return default if entry == FREE else columns(table)[3][entry]


@implements((Dict, "setdefault"))
@trusted
def setdefault(table: Any, key: Any, default: Any = None, /) -> Any:
    entry = add(table, key, default)
    return default if entry == FREE else columns(table)[3][entry]


@implements((Dict, "pop"))
def pop(table: Any, key: Any, /, *default: Any) -> Any:
    if len(default) > 1:
        unsupported("with more than two arguments")
    if (entry := find(table, key)) != FREE:
        delete(table, entry)
        return columns(table)[3][entry]
    if not default:
        raise KeyError(key)
    return default[0]


@implements((Dict, "__delitem__"))
def delete_item(table: Any, key: Any) -> None:
    if (entry := find(table, key)) != FREE:
        delete(table, entry)
    elif not isinstance(table, Counter):
        raise KeyError(key)


implements((Dict, "popitem"))(take_last)
implements((Dict, "clear"))(entries.clear)


@implements((DictView, "__contains__"))
def view_contains(view: Any, wanted: Any) -> bool:
    table, shows = viewed(view)
    if shows == "keys":
        return wanted in table
    if shows == "values":
        return contains(view, wanted)
    return wanted[0] in table and is_match(table[wanted[0]], wanted[1])


@intrinsic
def viewed(view: Any) -> Any:
    """The dict, and which of its views this is."""


lowers(viewed)(lambda view: Tuple([view.items[0], Static(view.shows)]))

# Many keys


def _assign_all(table: Any, source: Any) -> None:
    for key, value in source.items() if isinstance(source, dict) else source:
        table[key] = value


def _count_all(table: Any, source: Any, sign: int) -> None:
    if isinstance(source, dict):
        for key, count in source.items():
            table[key] = table[key] + count if sign > 0 else table[key] - count
    else:
        for key in source:
            table[key] += sign


def _update_from(table: Any, source: Any) -> None:
    if isinstance(table, Counter):
        _count_all(table, source, 1)
    else:
        _assign_all(table, source)


@lowers((Dict, "update"))
@takes_unions
def _update(table: Term, /, *sources: Term, **keywords: Term) -> Term:
    if len(sources) > 1:
        raise CompileError(f"`{analysis().label}` takes at most one positional argument")
    named = [new_table(dict, [*map(Static, keywords)], [*keywords.values()])] if keywords else []
    for source in (*sources, *named):
        with analysis().unrolled_copy(source in named):
            analysis().lower(takes_unions(compiled(_update_from)), (table, source), {})
    return NOTHING


@implements((Dict, "__or__"))
def merged(table: Any, other: Any) -> Any:
    if isinstance(table, Counter) and isinstance(other, Counter):
        return _positive({key: max(table[key], other[key]) for key in {**table, **other}})
    if not isinstance(other, dict) or isinstance(table, Counter):
        unsupported("for these operands")
    made = empty_like(other if isinstance(other, defaultdict) and type(table) is dict else table)
    _assign_all(made, table)
    _assign_all(made, other)
    return made


@implements((Dict, "__ior__"))
def merge(table: Any, other: Any) -> Any:
    if isinstance(table, Counter):
        unsupported("for a Counter")
    _assign_all(table, other)
    return table


@implements((Dict, "__eq__"))
def equal(table: Any, other: Any) -> bool:
    if not isinstance(other, dict):
        return False
    if isinstance(table, Counter) and isinstance(other, Counter):
        return all(other[key] == table[key] for key in table) and all(other[key] == table[key] for key in other)
    return len(table) == len(other) and all(
        key in other and is_match(value, other[key]) for key, value in table.items()
    )


# Counters


def _require_counter(table: Any) -> None:
    if not isinstance(table, Counter):
        unsupported("for anything but a Counter")


@implements((Dict, "subtract"))
def subtract(table: Any, source: Any, /) -> None:
    _require_counter(table)
    _count_all(table, source, -1)


@implements((Dict, "total"))
def total(table: Any) -> Any:
    _require_counter(table)
    return sum(table.values())


@implements((Dict, "most_common"))
def most_common(table: Any, n: Any = None) -> Any:
    _require_counter(table)
    ordered = sorted(table.items(), key=lambda item: item[1], reverse=True)
    return ordered if n is None else ordered[: max(n, 0)]


@implements((Dict, "elements"))
def elements(table: Any) -> Any:
    _require_counter(table)
    return (key for key, count in table.items() for _ in range(count))


def _positive(counts: Any) -> Any:
    return Counter({key: count for key, count in counts.items() if count > 0})


@implements((Dict, "__and__"))
def common(table: Any, other: Any) -> Any:
    _require_counter(table)
    _require_counter(other)
    return _positive({key: count if count < other[key] else other[key] for key, count in table.items()})


def _combined(table: Any, other: Any, sign: int) -> Any:
    _require_counter(table)
    _require_counter(other)
    sums = table.copy()
    _count_all(sums, other, sign)
    return _positive(sums)


@implements((Dict, "__add__"))
def plus(table: Any, other: Any) -> Any:
    return _combined(table, other, 1)


@implements((Dict, "__sub__"))
def minus(table: Any, other: Any) -> Any:
    return _combined(table, other, -1)
