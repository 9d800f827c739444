"""The methods and operators of lists. `analyze.terms.lists` says which lists are literals, and which on the heap."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from functools import partial

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, refuse_escaping_closures
from kernelyard.tasks.analyze.cases import takes_unions
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Compound,
    Conflict,
    HeapListType,
    Iteration,
    List,
    ListLiteral,
    Range,
    Slice,
    Static,
    Term,
    Tuple,
    VariableTuple,
    assemble,
    flatten,
    is_sequence,
    python_bool,
    python_int,
    type_of,
)
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.arith import EXACT, MUL, maximum, minimum
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.dialects.flow import check, fail, repeat
from kernelyard.tasks.dialects.lists import (
    DELETE,
    GET,
    INSERT,
    LENGTH,
    NEW_LIST,
    PUT,
    RESERVE,
    SAME,
    ElementLayout,
    Item,
)
from kernelyard.tasks.ir.core import ONE, ZERO, Constant, Statement, Value, integer
from kernelyard.tasks.lowerings.python import in_python, tables
from kernelyard.tasks.lowerings.python.iterating import item_of, iterate, length_of, pick, position, slice_steps
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import BUFFER, INT64, MAX_EXTENT, Role, Type, Word

AnyList = ListLiteral | List

_IMMUTABLE = Tuple, VariableTuple, Range
_LAST = python_int(integer(-1))
#: Up to this many items are added without reserving room first.
_FEW = 64


def _width(element: Type) -> int:
    return max(len(element.words), 1)


def _stored(element: Type) -> Iterator[tuple[int, Word, Item]]:
    """Each word of an element that is read or written by itself. An array's address goes with its owner."""
    words = element.words
    for at, word in enumerate(words):
        if word.role is Role.OWNER:
            yield at, word, Item(BUFFER, addressed=words[at + 1 : at + 2] == (Word(word.leaf),))
        elif (kind := INT64 if word.leaf is None else element.leaves[word.leaf]) is not BUFFER:
            yield at, word, Item(kind)


def read_words(buffer: Value, first: Value, kind: Type) -> Term:
    """The value that a list holds from a word on."""
    leaves = [GET(buffer, first + at, detail=item) for at, word, item in _stored(kind) if word.leaf is not None]
    return assemble(kind, iter(leaves))


def write_words(buffer: Value, first: Value, kind: Type, leaves: Sequence[Value]) -> None:
    for at, word, item in _stored(kind):
        value = word.implied(leaves, integer, operator.mul) if word.leaf is None else leaves[word.leaf]
        PUT(buffer, first + at, value, detail=item)


def _get(items: List, k: Value) -> Term:
    return read_words(items.buffer, MUL(k, integer(_width(items.element)), detail=EXACT), items.element)


def _put(items: List, k: Value, leaves: Sequence[Value]) -> None:
    write_words(items.buffer, MUL(k, integer(_width(items.element)), detail=EXACT), items.element, leaves)


def new_list(items: Sequence[Term]) -> Term:
    origins = frozenset([analysis().place])
    element = analysis().lists.elements.get(analysis().place)
    if element is None:
        analysis().lists.note_items(origins, items)
        return ListLiteral(items, origins)
    made = List(NEW_LIST(detail=ElementLayout.of(element)), element, origins)

    def append_item(k: Value) -> None:
        _append(made, pick(items, k, element))

    if tables.are_many_constants(items) and analysis().lists.on_heap(made, map(type_of, items)) is made:
        repeat(ZERO, integer(len(items)), append_item)
    else:
        for item in items:
            _append(made, item)
    return made


@lowers((List, "copy to the heap"))
def _filled(items: Sequence[Term], kind: HeapListType) -> Value:
    made = List(NEW_LIST(detail=ElementLayout.of(kind.element)), kind.element, kind.origins)
    for item in items:
        _open(made, LENGTH(made.buffer), item)
    return made.buffer


def _on_heap(items: AnyList, *new: Term) -> List:
    """A list that is about to change, and to be given these items."""
    refuse_escaping_closures(ListLiteral(new))
    analysis().lists.note_items(items.origins, new)
    return analysis().lists.on_heap(items, map(type_of, new))


def _place(items: AnyList, index: Term, *new: Term) -> tuple[List, Value]:
    if isinstance(items, ListLiteral) and not items.items:
        fail(IndexError, "list index out of range")
    heap = _on_heap(items, *new)
    length = LENGTH(heap.buffer)
    k = WRAP(arguments.index(index), length)
    check(INSIDE(k, length), IndexError, "list index out of range")
    return heap, k


def _both(name: str) -> tuple[tuple[type, str], ...]:
    return (ListLiteral, name), (List, name)


@lowers(*_both("append"))
@takes_unions
def _append(items: AnyList, item: Term, /) -> Term:
    heap = _on_heap(items, item)
    return _open(heap, LENGTH(heap.buffer), item)


def _count_ahead(iterable: Term) -> Value | None:
    """How many items a loop over it would give, if that is known beforehand. An iterator is not used up."""
    iteration = iterable if isinstance(iterable, Iteration) else iterate(iterable)
    return None if iteration.more and not iteration.size else length_of(iteration)


def _are_few(count: Value, times: Value = ONE) -> bool:
    return max(count.high, 0) * max(times.high, 0) <= _FEW


@lowers(in_python.reserve)
@takes_unions
def _reserve(items: AnyList, more: Term, times: Term = python_int(ONE)) -> Term:
    """A literal needs no room: if an item is added to it, the next pass of analysis has it on the heap."""
    count, runs = _count_ahead(more), arguments.index(times)
    if isinstance(items, List) and count is not None and not _are_few(count, runs):
        RESERVE(items.buffer, count, runs)
    return NOTHING


@lowers(untyped.COLLECT)
def _collect(s: Statement, items: AnyList | Conflict, item: Term) -> Term:
    """Nothing else can see the list yet, so in an unrolled loop it stays a literal."""
    if isinstance(items, ListLiteral):
        analysis().lists.note_items(items.origins, (item,))
        return ListLiteral([*items.items, item], items.origins)
    if isinstance(items, Conflict):
        raise CompileError(f"a list holds one kind of item, and this would be {type_of(items)}")
    _append(items, item)
    return items


@lowers(*_both("insert"))
@takes_unions
def _insert(items: AnyList, index: Term, item: Term, /) -> Term:
    heap = _on_heap(items, item)
    length = LENGTH(heap.buffer)
    return _open(heap, minimum(maximum(WRAP(arguments.index(index), length), 0), length), item)


def _open(items: List, k: Value, item: Term) -> Term:
    values = flatten(item, items.element)
    INSERT(items.buffer, k)
    _put(items, k, values)
    return NOTHING


@lowers(*_both("pop"))
@takes_unions
def _pop(items: AnyList, index: Term = _LAST, /) -> Term:
    heap, k = _place(items, index)
    item = _get(heap, k)
    DELETE(heap.buffer, k)
    return item


def _steps(items: AnyList, index: Slice) -> list[Term]:
    return [*map(python_int, slice_steps(index, length_of(iterate(items))))]


@lowers(*_both("__delitem__"))
@takes_unions
def _delete(items: AnyList, index: Term) -> Term:
    if isinstance(index, Slice):
        return compiled(in_python.delete_slice)(items, *_steps(items, index))
    _pop(items, index)
    return NOTHING


@lowers(*_both("__setitem__"))
@takes_unions
def _set(items: AnyList, index: Term, item: Term) -> Term:
    if isinstance(index, Slice):
        return compiled(in_python.assign_slice)(items, _list(item), *_steps(items, index))
    arguments.index(index)
    heap, k = _place(items, index, item)
    _put(heap, k, flatten(item, heap.element))
    return NOTHING


@lowers(*_both("__getitem__"))
@takes_unions
def _item(items: AnyList, index: Term) -> Term:
    if not isinstance(index, Slice):
        return (
            item_of(items, index)
            if isinstance(items, ListLiteral)
            else _get(items, position(index, LENGTH(items.buffer), "list"))
        )
    first, count, step = slice_steps(index, length_of(iterate(items)))
    if (
        isinstance(items, ListLiteral)
        and isinstance(first, Constant)
        and isinstance(count, Constant)
        and isinstance(step, Constant)
    ):
        return new_list([items.items[first.value + k * step.value] for k in range(count.value)])
    return compiled(in_python.take)(items, python_int(first), python_int(count), python_int(step))


@lowers(*_both("is"))
def _is(items: AnyList, other: Term) -> Term:
    """Only lists on the heap have addresses, so two that may be one are moved there."""
    if not isinstance(other, AnyList) or items is other or not items.origins & other.origins:
        return python_bool(items is other)
    first, second = (_on_heap(each) for each in (items, other))
    return python_bool(SAME(first.buffer, second.buffer))


@lowers((List, "__len__"))
def _length(items: List) -> Term:
    return python_int(LENGTH(items.buffer))


@lowers((List, "__iter__"))
def _iterate(items: List) -> Iteration:
    return Iteration(
        ZERO,
        integer(MAX_EXTENT),
        lambda k: _get(items, k),
        lambda k: k < LENGTH(items.buffer),
        lambda: LENGTH(items.buffer),
    )


@lowers(list, *_both("copy"))
def _list(iterable: Term = ListLiteral(()), /) -> Term:
    if isinstance(iterable, Compound) and is_sequence(iterable):
        return new_list(iterable.items)
    count = _count_ahead(iterable)
    return compiled(in_python.to_short_list if count is not None and _are_few(count) else in_python.to_list)(iterable)


@lowers(*_both("__add__"))
def _concatenate(first: AnyList, second: Term) -> Term:
    if isinstance(first, ListLiteral) and isinstance(second, ListLiteral):
        return new_list([*first.items, *second.items])
    return compiled(in_python.concatenate)(first, second)


@lowers(*_both("__mul__"))
def _repeat(items: AnyList, count: Term) -> Term:
    times = arguments.exact_index(count)
    if isinstance(items, ListLiteral) and isinstance(times, Constant) and times.value <= 64:
        return new_list([*items.items] * times.value)
    return compiled(in_python.repeat)(items, python_int(times))


@lowers(*_both("__imul__"))
def _repeat_in_place(items: AnyList, count: Term) -> Term:
    return compiled(in_python.repeat_in_place)(items, python_int(arguments.exact_index(count)))


for _name in ("extend", "count", "remove", "clear", "reverse", "sort"):
    lowers(*_both(_name))(takes_unions(compiled(getattr(in_python, _name))))
lowers(*((cls, "count") for cls in _IMMUTABLE))(takes_unions(compiled(in_python.count)))
lowers(*_both("index"), *((cls, "index") for cls in _IMMUTABLE))(takes_unions(compiled(in_python.find)))
lowers(sorted)(compiled(in_python.in_order))
for _name in ("eq", "lt", "le", "gt", "ge"):
    lowers(*_both(f"__{_name}__"))(partial(compiled(in_python.compare), Static(getattr(operator, _name))))
