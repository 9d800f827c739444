"""What a tuple of any length leaves to its list, and `zip(*rows)`, which makes such tuples."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Slice, Term, VariableTuple
from kernelyard.tasks.lowerings.python import in_python
from kernelyard.tasks.lowerings.python.iterating import frozen, iterate
from kernelyard.tasks.lowerings.python.registry import lowers


def _list_in(whole: VariableTuple) -> Term:
    return analysis().lists.refreshed(whole.items[0])


lowers((VariableTuple, "__iter__"))(lambda whole: iterate(_list_in(whole)))
lowers((VariableTuple, "__len__"))(lambda whole: apply(len, _list_in(whole)))
lowers((VariableTuple, "__mul__"))(lambda whole, count: frozen(apply(operator.mul, _list_in(whole), count)))
lowers((VariableTuple, "__contains__"))(takes_unions(compiled(in_python.contains)))


@lowers((VariableTuple, "__getitem__"))
@takes_unions
def _item(whole: VariableTuple, index: Term) -> Term:
    found = apply(operator.getitem, _list_in(whole), index)
    return frozen(found) if isinstance(index, Slice) else found


def _transposed(rows: tuple[Any, ...], *, strict: bool = False) -> Iterator[Any]:
    return _columns([iter(row) for row in rows], strict)


def _columns(rows: list[Iterator[Any]], strict: bool) -> Iterator[Any]:
    while rows:
        column = []
        for row in rows:
            for item in row:
                column.append(item)
                break
            else:
                break
        if len(column) < len(rows):
            if strict and (column or any(True for row in rows[1:] for _ in row)):
                raise ValueError("zip() arguments differ in length")
            return
        yield tuple(column)


lowers((zip, "*"))(compiled(_transposed))
