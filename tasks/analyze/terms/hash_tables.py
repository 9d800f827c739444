"""Dicts and sets. Each is a few lists, so it is typed, joined, owned and interpreted as those are.

    slots       how many entries are live, how often that has changed, and then the table: positions of entries
    hashes      for each entry in the order of insertion, its key's hash, or `DELETED`
    keys        its key
    values      for a dict, its value

In a kernel that can see a set's order, each set keeps its hashes in its table, and sorts its entries by that: see
`lowerings/python/containers/set_entries.py`.

As with any list, a column that nothing changes stays a literal. So a constant dict needs no memory, and a dict with
fixed keys may hold values that no list could hold together.
"""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kernelyard.tasks.analyze.terms.compounds import Compound, CompoundType, PlainCompounds
from kernelyard.tasks.analyze.terms.lists import ListLiteralType, Mode, heap_lists
from kernelyard.tasks.analyze.terms.protocol import Term, from_signature, to_result
from kernelyard.tasks.analyze.terms.statics import StaticType
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.object_types import HashTableType, StringType
from kernelyard.tasks.model.types import NONE, TupleType, Type


@dataclass(slots=True, eq=False)
class HashTable(Compound):
    #: Such as `dict` or `Counter`.
    cls: type

    @property
    def columns(self) -> Sequence[Term]:
        return self.items[:4]


@dataclass(slots=True, eq=False)
class Dict(HashTable):
    """The columns, and then what makes the missing values of a `defaultdict`, or None."""

    described = "a dict"


@dataclass(slots=True, eq=False)
class Set(HashTable):
    described = "a set"


@dataclass(slots=True, eq=False)
class DictView(Compound):
    """The dict that it is a view of."""

    described = "a view of a dict"
    #: The method that gave it: `keys`, `values` or `items`.
    shows: str


@dataclass(frozen=True, eq=False, repr=False)
class ColumnsType(CompoundType):
    """The type of a dict or a set inside a kernel."""

    @property
    def entries(self) -> tuple[Type, ...]:
        """The columns after the slots."""
        return self.items[1:4]


def column_result(kind: Type) -> Type:
    return to_result(TupleType(kind.items) if isinstance(kind, ListLiteralType) else kind)


class _HashTables(PlainCompounds, classes=(Dict, Set, ColumnsType, HashTableType)):
    type_class = ColumnsType

    def python_class(self, term: Compound) -> type:
        assert isinstance(term, HashTable)
        return term.cls

    def from_signature(self, kind: Any) -> Type:
        own = enumerate(from_signature(column.element) for column in kind.columns)
        columns = tuple(heap_lists.get().of_parameter((kind, k), element) for k, element in own)
        cls = getattr(builtins, kind.name)
        return ColumnsType(Dict, (cls,), (*columns, NONE)) if cls is dict else ColumnsType(Set, (cls,), columns)

    def to_result(self, kind: CompoundType) -> Type:
        (cls,), factory = kind.fields, (*kind.items[4:], NONE)[0]
        assert isinstance(cls, type)
        if factory is not NONE and not (isinstance(factory, StaticType) and factory.value in _FACTORIES):
            raise CompileError(f"a kernel cannot return a `defaultdict` of {factory}", "return `dict(...)` of it")
        name = factory.value.__name__ if isinstance(factory, StaticType) else ""
        columns = tuple(map(column_result, kind.items[:4]))
        ordered = kind.cls is Set and Mode.SET_ORDER in heap_lists.get().modes and has_pythons_hashes(kind.items[2])
        return HashTableType(cls.__name__, name, columns, ordered)


def has_pythons_hashes(keys: Type) -> bool:
    """Python's hash of a string changes with each process."""
    return not any(
        isinstance(part, StringType) or (isinstance(part, StaticType) and part.cls in (str, bytes))
        for part in keys.walk()
    )


_FACTORIES = bool, int, float, complex, tuple, list, set, dict


class _Views(PlainCompounds, classes=(DictView,)):
    def python_class(self, term: Compound) -> type:
        assert isinstance(term, DictView)
        return type(getattr({}, term.shows)())
