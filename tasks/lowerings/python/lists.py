"""Lists.

A list starts out as a `Display`, whose items analysis holds like a tuple's, so that `np.zeros([n, m])` costs nothing.
The first attempt to change one raises `Widen`, and analysis starts again with that list on the heap. A wider item
does the same, so a list's element type is that of all that is ever put in it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, require_settled_closures
from kernelyard.tasks.analyze.joins import Widen, join, leaves
from kernelyard.tasks.analyze.subset import compiled
from kernelyard.tasks.analyze.term_types import (
    CompoundType,
    MaybeType,
    assemble,
    free_axes,
    leaf_types,
    packed_strides,
    type_of,
)
from kernelyard.tasks.analyze.terms import (
    NOTHING,
    Compound,
    Display,
    Iteration,
    List,
    Slice,
    Term,
    is_sequence,
    python_int,
)
from kernelyard.tasks.dialects import untyped
from kernelyard.tasks.dialects.arith import EXACT, MUL, maximum, minimum
from kernelyard.tasks.dialects.array import INSIDE, WRAP
from kernelyard.tasks.dialects.flow import check, fail, repeat
from kernelyard.tasks.dialects.lists import DELETE, GET, INSERT, LENGTH, NEW_LIST, PUT, RESERVE, ElementLayout, Item
from kernelyard.tasks.ir.core import ONE, ZERO, Constant, Statement, Value, integer
from kernelyard.tasks.lowerings.python import in_python, tables
from kernelyard.tasks.lowerings.python.iterating import item_of, iterate, length_of, pick, position, slice_steps
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.types import BOOLEAN, BUFFER, INT64, MAX_EXTENT, ArrayType, Type

AnyList = Display | List

_LAST = python_int(integer(-1))
#: Up to this many items are added without reserving room first.
_FEW = 64


def _words(kind: Type) -> list[tuple[Item, int, bool]]:
    """What is stored for an element, at which word, and whether it is one of the element's leaves."""

    def walk(kind: Type) -> Iterator[tuple[Item, bool]]:
        if isinstance(kind, ArrayType):
            yield from [(Item(BUFFER, True), True), *[(Item(INT64), True)] * kind.ndim]
            yield from [(Item(INT64), axis in free_axes(kind)) for axis in range(kind.ndim)]
        elif isinstance(kind, CompoundType):
            yield from (word for item in kind.items for word in walk(item))
        elif isinstance(kind, MaybeType):
            yield from [(Item(BOOLEAN), True), *walk(kind.present)]
        else:
            yield from ((Item(leaf), True) for leaf in leaf_types(kind))

    placed, at = [], 0
    for word, is_leaf in walk(kind):
        placed.append((word, at, is_leaf))
        at += 1 + word.addressed
    return placed


def _width(kind: Type) -> int:
    return max(sum(1 + word.addressed for word, _, _ in _words(kind)), 1)


def _get(items: List, k: Value) -> Term:
    first = MUL(k, integer(_width(items.element)), detail=EXACT)
    values = [GET(items.buffer, first + at, detail=word) for word, at, is_leaf in _words(items.element) if is_leaf]
    return assemble(items.element, iter(values))


def _put(items: List, k: Value, values: Sequence[Value]) -> None:
    first = MUL(k, integer(_width(items.element)), detail=EXACT)
    for (word, at, _), value in zip(_words(items.element), with_strides(items.element, iter(values)), strict=True):
        PUT(items.buffer, first + at, value, detail=word)


def with_strides(kind: Type, values: Iterator[Value]) -> Iterator[Value]:
    """A term's leaves, and the strides that follow from each array's layout, since the runtime reads them all."""
    if isinstance(kind, ArrayType):
        buffer, *shape = (next(values) for _ in range(1 + kind.ndim))
        implied = packed_strides(shape, kind.layout) if kind.layout in ("C", "F") else [ONE] * kind.ndim
        yield from [
            buffer,
            *shape,
            *(next(values) if axis in free_axes(kind) else implied[axis] for axis in range(kind.ndim)),
        ]
    elif isinstance(kind, CompoundType):
        for item in kind.items:
            yield from with_strides(item, values)
    elif isinstance(kind, MaybeType):
        yield next(values)
        yield from with_strides(kind.present, values)
    else:
        yield from [next(values) for _ in leaf_types(kind)]


def new_list(items: Sequence[Term]) -> Term:
    origins = frozenset([analysis().place])
    element = analysis().lists.get(analysis().place)
    if element is None:
        return Display(items, origins)
    owners = [at for word, at, _ in _words(element) if word.type is BUFFER]
    if any(at >= 64 for at in owners):
        raise CompileError("an item of this list holds too many arrays")
    made = List(NEW_LIST(detail=ElementLayout(_width(element), sum(1 << at for at in owners))), element, origins)

    def append_item(k: Value) -> None:
        _append(made, pick(items, k))

    if tables.is_table(items):
        repeat(ZERO, integer(len(items)), append_item)
    else:
        for item in items:
            _append(made, item)
    return made


def _on_heap(items: AnyList, *new: Term) -> List:
    """A list that is about to change, and to be given these items."""
    require_settled_closures(Display(new))
    types = [items.element] if isinstance(items, List) else [type_of(item) for item in items.items]
    element = reduce(join, [*types, *map(type_of, new)])
    if isinstance(items, Display) or element is not items.element:
        raise Widen(items.tag if isinstance(items, Display) else items.origins, element)
    return items


def _place(items: AnyList, index: Term, *new: Term) -> tuple[List, Value]:
    if isinstance(items, Display) and not items.items:
        fail(IndexError, "list index out of range")
    heap = _on_heap(items, *new)
    length = LENGTH(heap.buffer)
    k = WRAP(arguments.index(index), length)
    check(INSIDE(k, length), IndexError, "list index out of range")
    return heap, k


def _both(name: str) -> tuple[tuple[type, str], ...]:
    return (Display, name), (List, name)


@lowers(*_both("append"))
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
def _reserve(items: AnyList, more: Term, times: Term = python_int(ONE)) -> Term:
    """A display needs no room: once an item is added to it, analysis starts again with it on the heap."""
    count, runs = _count_ahead(more), arguments.index(times)
    if isinstance(items, List) and count is not None and not _are_few(count, runs):
        RESERVE(items.buffer, count, runs)
    return NOTHING


@lowers(untyped.COLLECT)
def _collect(s: Statement, items: AnyList, item: Term) -> Term:
    """Nothing else can see the list yet, so in an unrolled loop it stays a display."""
    if isinstance(items, Display):
        return Display([*items.items, item], items.tag)
    _append(items, item)
    return items


@lowers(*_both("insert"))
def _insert(items: AnyList, index: Term, item: Term, /) -> Term:
    heap = _on_heap(items, item)
    length = LENGTH(heap.buffer)
    return _open(heap, minimum(maximum(WRAP(arguments.index(index), length), 0), length), item)


def _open(items: List, k: Value, item: Term) -> Term:
    values = leaves(item, items.element)
    INSERT(items.buffer, k)
    _put(items, k, values)
    return NOTHING


@lowers(*_both("pop"))
def _pop(items: AnyList, index: Term = _LAST, /) -> Term:
    heap, k = _place(items, index)
    item = _get(heap, k)
    DELETE(heap.buffer, k)
    return item


@lowers(*_both("__delitem__"))
def _delete(items: AnyList, index: Term) -> Term:
    _pop(items, index)
    return NOTHING


@lowers(*_both("__setitem__"))
def _set(items: AnyList, index: Term, item: Term) -> Term:
    arguments.index(index)
    heap, k = _place(items, index, item)
    _put(heap, k, leaves(item, heap.element))
    return NOTHING


@lowers(*_both("__getitem__"))
def _item(items: AnyList, index: Term) -> Term:
    if not isinstance(index, Slice):
        return (
            item_of(items, index)
            if isinstance(items, Display)
            else _get(items, position(index, LENGTH(items.buffer), "list"))
        )
    first, count, step = slice_steps(
        index, LENGTH(items.buffer) if isinstance(items, List) else integer(len(items.items))
    )
    if (
        isinstance(items, Display)
        and isinstance(first, Constant)
        and isinstance(count, Constant)
        and isinstance(step, Constant)
    ):
        return new_list([items.items[first.value + k * step.value] for k in range(count.value)])
    return compiled(in_python.take)(items, python_int(first), python_int(count), python_int(step))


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
def _list(iterable: Term = Display(()), /) -> Term:
    if isinstance(iterable, Compound) and is_sequence(iterable):
        return new_list(iterable.items)
    count = _count_ahead(iterable)
    return compiled(in_python.to_short_list if count is not None and _are_few(count) else in_python.to_list)(iterable)


@lowers(*_both("__add__"))
def _concatenate(first: AnyList, second: Term) -> Term:
    if isinstance(first, Display) and isinstance(second, Display):
        return new_list([*first.items, *second.items])
    return compiled(in_python.concatenate)(first, second)


@lowers(*_both("__mul__"))
def _repeat(items: AnyList, count: Term) -> Term:
    times = arguments.exact_index(count)
    if isinstance(items, Display) and isinstance(times, Constant) and times.value <= 64:
        return new_list([*items.items] * times.value)
    return compiled(in_python.repeat)(items, python_int(times))


@lowers(*_both("__imul__"))
def _repeat_in_place(items: AnyList, count: Term) -> Term:
    return compiled(in_python.repeat_in_place)(items, python_int(arguments.exact_index(count)))


for _name in ("extend", "count", "remove", "clear", "reverse", "sort"):
    lowers(*_both(_name))(compiled(getattr(in_python, _name)))
lowers(*_both("index"))(compiled(in_python.find))
lowers(sorted)(compiled(in_python.in_order))
