"""`heapq`. It makes the same comparisons as Python does, so a heap has the same layout, even after one has raised.

`before` says whether one item belongs nearer to the root than another.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from operator import index, lt
from typing import Any

from kernelyard.tasks.analyze.in_python import trusted, unsupported
from kernelyard.tasks.lowerings.python.containers.tables import implements
from kernelyard.tasks.lowerings.python.standard_library.iterators import iterator_of, iterators_of, take


def _require_list(heap: Any) -> None:
    if not isinstance(heap, list):
        unsupported("for anything but a list")


@trusted
def _is_before(heap: list[Any], first: int, second: int, before: Any) -> bool:
    size = len(heap)
    found = bool(before(heap[first], heap[second]))
    if len(heap) != size:
        raise RuntimeError("list changed size during iteration")
    return found


@trusted
def _rise(heap: list[Any], at: int, root: int, before: Any) -> None:
    while at > root:
        parent = at - 1 >> 1
        if not _is_before(heap, at, parent, before):
            break
        heap[at], heap[parent] = heap[parent], heap[at]
        at = parent


@trusted
def _sink(heap: list[Any], root: int, before: Any) -> None:
    """The item goes down to a leaf, and then back up as far as it must."""
    at, size = root, len(heap)
    while at < size >> 1:
        child = 2 * at + 1
        if child + 1 < size:
            child += not _is_before(heap, child, child + 1, before)
        heap[at], heap[child] = heap[child], heap[at]
        at = child
    _rise(heap, at, root, before)


def _arrange(heap: list[Any], before: Any) -> None:
    for root in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, root, before)


def _replace(heap: list[Any], item: Any, before: Any) -> Any:
    if not heap:
        raise IndexError("index out of range")
    first, heap[0] = heap[0], item
    _sink(heap, 0, before)
    return first


def _pop(heap: list[Any], before: Any) -> Any:
    if not heap:
        raise IndexError("index out of range")
    last = heap.pop()
    return _replace(heap, last, before) if heap else last


@implements(heapq.heapify)
def heapify(heap: list[Any], /) -> None:
    _require_list(heap)
    _arrange(heap, lt)


@implements(heapq.heappush)
def heappush(heap: list[Any], item: Any, /) -> None:
    _require_list(heap)
    heap.append(item)
    _rise(heap, len(heap) - 1, 0, lt)


@implements(heapq.heappop)
def heappop(heap: list[Any], /) -> Any:
    _require_list(heap)
    return _pop(heap, lt)


@implements(heapq.heapreplace)
def heapreplace(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    return _replace(heap, item, lt)


@implements(heapq.heappushpop)
def heappushpop(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    return _replace(heap, item, lt) if heap and heap[0] < item else item


# The rest keep entries: an item's key, a number that breaks ties, and the item.


def _entry(item: Any, key: Any, number: int) -> Any:
    return item if key is None else key(item), number, item


def _is_less(first: Any, second: Any) -> Any:
    return first[:2] < second[:2]


def _is_greater(first: Any, second: Any) -> Any:
    return second[:2] < first[:2]


def _best(n: int, iterable: Any, key: Any, largest: bool) -> list[Any]:
    """The worst of the best so far is at the root."""
    n, sign = index(n), -1 if largest else 1
    before = _is_less if largest else _is_greater
    if n != 1 and hasattr(iterable, "__len__") and n >= len(iterable):
        return sorted(iterable, key=key, reverse=largest)
    items, kept = iterator_of(iterable), []  # type: ignore[var-annotated]
    while len(kept) < n:
        if (got := take(items)) is None:
            break
        kept.append(_entry(got[0], key, sign * len(kept)))
    if kept:
        _arrange(kept, before)
        for number, item in enumerate(items, n):
            entry = _entry(item, key, sign * number)
            if kept[0][0] < entry[0] if largest else entry[0] < kept[0][0]:
                _replace(kept, entry, before)
        kept.sort(key=lambda entry: entry[:2], reverse=largest)
    return [entry[2] for entry in kept]


@implements(heapq.nsmallest)
def nsmallest(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    return _best(n, iterable, key, False)


@implements(heapq.nlargest)
def nlargest(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    return _best(n, iterable, key, True)


def _take_from(iterators: tuple[Any, ...], which: int) -> Any:
    if not iterators:
        return None
    return take(iterators[0]) if which == 0 else _take_from(iterators[1:], which - 1)


@implements(heapq.merge)
def merge(*iterables: Any, key: Any = None, reverse: bool = False) -> Iterator[Any]:
    return _merged(iterables, key, -1 if reverse else 1, [])


def _merged(iterables: tuple[Any, ...], key: Any, sign: int, heads: list[Any]) -> Iterator[Any]:
    iterators = iterators_of(iterables)
    _start_merge(iterators, key, sign, heads)
    while heads:
        yield heads[0][2]
        _advance_merge(iterators, key, sign, heads)


def _order(sign: int) -> Any:
    return lambda first, second: _is_less(first, second) if sign > 0 else _is_greater(first, second)


def _start_merge(iterators: tuple[Any, ...], key: Any, sign: int, heads: list[Any]) -> None:
    which = 0
    while which < len(iterators):
        if (got := _take_from(iterators, which)) is not None:
            heads.append(_entry(got[0], key, sign * which))
        which += 1
    _arrange(heads, _order(sign))


def _advance_merge(iterators: tuple[Any, ...], key: Any, sign: int, heads: list[Any]) -> None:
    rank, number, _ = heads[0]
    got = _take_from(iterators, abs(number))
    if got is None:
        _pop(heads, _order(sign))
    elif len(heads) == 1:  # Python asks for no more keys once there is nothing to compare them with.
        heads[0] = rank, number, got[0]
    else:
        _replace(heads, _entry(got[0], key, number), _order(sign))
