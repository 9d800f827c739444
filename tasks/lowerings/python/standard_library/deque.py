"""`collections.deque`. `analyze.terms.deques` says how one is laid out."""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import index
from typing import Any

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.in_python import compiled, intrinsic, trusted, unsupported
from kernelyard.tasks.analyze.terms import Deque, Iteration, ListLiteral, Static, Term, Tuple, python_bool, python_int
from kernelyard.tasks.dialects.arith import equals, within
from kernelyard.tasks.dialects.flow import check
from kernelyard.tasks.ir.core import ZERO, Value, integer
from kernelyard.tasks.lowerings.python.containers.tables import implements
from kernelyard.tasks.lowerings.python.in_python import is_match
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.types import MAX_EXTENT

#: The places in the state.
HEAD, SIZE, CHANGES = 0, 1, 2

_MUTATED = "deque mutated during iteration"


@intrinsic
def assembled(state: list[int], ring: list[Any], maxlen: int | None) -> Any:
    """The deque that has these parts."""


@intrinsic
def parts(queue: Any) -> Any:
    """Its state and its ring."""


lowers(assembled)(takes_anything(lambda *given: Deque(given)))
lowers(parts)(lambda queue: Tuple([analysis().lists.refreshed(part) for part in queue.items[:2]]))
lowers((Deque, ".maxlen"))(lambda queue: queue.items[2])


@lowers((Deque, "is"))
def _is(queue: Deque, other: Term) -> Term:
    return apply(operator.is_, queue.items[0], other.items[0]) if isinstance(other, Deque) else python_bool(False)


def new(iterable: Iterable[Any] = (), maxlen: int | None = None) -> Any:
    if maxlen is not None and not isinstance(maxlen, int):
        raise TypeError("an integer is required")
    if maxlen is not None and maxlen < 0:
        raise ValueError("maxlen must be non-negative")
    made = assembled([0, 0, 0], [], None if maxlen is None else index(maxlen))
    for item in iterable:
        append(made, item)
    return made


lowers(collections.deque)(takes_anything(compiled(new)))


@implements((Deque, "copy"), (Deque, "__copy__"))
def copy(queue: Any) -> Any:
    return new(queue, queue.maxlen)


@implements((Deque, "__len__"))
@trusted
def size(queue: Any) -> Any:
    return parts(queue)[0][SIZE]


@implements((Deque, "__bool__"))
def truth(queue: Any) -> Any:
    return size(queue) > 0


@trusted
def _slot(queue: Any, at: int) -> Any:
    state, ring = parts(queue)
    return state[HEAD] + at & len(ring) - 1


@trusted
def _item(queue: Any, at: int) -> Any:
    return parts(queue)[1][_slot(queue, at)]


def _put(queue: Any, at: int, item: Any) -> None:
    parts(queue)[1][_slot(queue, at)] = item


@trusted
def _resize(queue: Any, shift: int, growth: int) -> None:
    """Move the head, and change the size."""
    state = parts(queue)[0]
    if shift:
        state[HEAD] = _slot(queue, shift)
    state[SIZE] += growth
    state[CHANGES] += 1


def _make_room(queue: Any, item: Any) -> None:
    """In a ring that is repeated, the items follow the head as they did."""
    ring = parts(queue)[1]
    if size(queue) == len(ring):
        if ring:
            ring.extend(ring)
        else:
            ring.append(item)


def _is_too_long(queue: Any) -> bool:
    maxlen = queue.maxlen
    return maxlen is not None and size(queue) > maxlen


# The ends


@implements((Deque, "append"))
def append(queue: Any, item: Any, /) -> None:
    _make_room(queue, item)
    _put(queue, size(queue), item)
    _resize(queue, 0, 1)
    if _is_too_long(queue):
        _resize(queue, 1, -1)


@implements((Deque, "appendleft"))
def appendleft(queue: Any, item: Any, /) -> None:
    _make_room(queue, item)
    _put(queue, -1, item)
    _resize(queue, -1, 1)
    if _is_too_long(queue):
        _resize(queue, 0, -1)


@implements((Deque, "pop"))
def pop(queue: Any) -> Any:
    if not queue:
        raise IndexError("pop from an empty deque")
    _resize(queue, 0, -1)
    return _item(queue, size(queue))


@implements((Deque, "popleft"))
def popleft(queue: Any) -> Any:
    if not queue:
        raise IndexError("pop from an empty deque")
    _resize(queue, 1, -1)
    return _item(queue, -1)


def _add_all(queue: Any, iterable: Any, add: Callable[[Any, Any], None]) -> None:
    # It may be the same deque.
    for item in list(iterable) if isinstance(iterable, collections.deque) else iterable:
        if queue.maxlen != 0:
            add(queue, item)


@implements((Deque, "extend"))
def extend(queue: Any, iterable: Iterable[Any], /) -> None:
    _add_all(queue, iterable, append)


@implements((Deque, "extendleft"))
def extendleft(queue: Any, iterable: Iterable[Any], /) -> None:
    _add_all(queue, iterable, appendleft)


@implements((Deque, "clear"))
def clear(queue: Any) -> None:
    if queue:
        _resize(queue, 0, -size(queue))
        state, ring = parts(queue)
        state[HEAD] = 0
        ring.clear()


@implements((Deque, "rotate"))
def rotate(queue: Any, n: int = 1, /) -> None:
    steps, count = index(n), size(queue)
    if count > 1:
        steps %= count
        _resize(queue, 0, 0)
        if steps <= count // 2:
            for _ in range(steps):
                _put(queue, -1, _item(queue, count - 1))
                _resize(queue, -1, 0)
        else:
            for _ in range(count - steps):
                _put(queue, count, _item(queue, 0))
                _resize(queue, 1, 0)


# The middle


def _position(queue: Any, given: int) -> int:
    at = index(given)
    if not -size(queue) <= at < size(queue):
        raise IndexError("deque index out of range")
    return at + size(queue) if at < 0 else at


def _bound(queue: Any, given: int) -> int:
    """As in a slice."""
    at = index(given)
    return max(at + size(queue), 0) if at < 0 else min(at, size(queue))


@implements((Deque, "__getitem__"))
def get_item(queue: Any, at: int) -> Any:
    return _item(queue, _position(queue, at))


@implements((Deque, "__setitem__"))
def set_item(queue: Any, at: int, item: Any) -> None:
    _put(queue, _position(queue, at), item)


@implements((Deque, "__delitem__"))
def delete_item(queue: Any, given: int) -> None:
    at = _position(queue, given)
    if at < size(queue) // 2:
        for k in range(at, 0, -1):
            _put(queue, k, _item(queue, k - 1))
        _resize(queue, 1, -1)
    else:
        for k in range(at + 1, size(queue)):
            _put(queue, k - 1, _item(queue, k))
        _resize(queue, 0, -1)


@implements((Deque, "insert"))
def insert(queue: Any, given: int, item: Any, /) -> None:
    at = _bound(queue, given)
    if size(queue) == queue.maxlen:
        raise IndexError("deque already at its maximum size")
    if at < size(queue) // 2:
        appendleft(queue, item)
        for k in range(at):
            _put(queue, k, _item(queue, k + 1))
    else:
        append(queue, item)
        for k in range(size(queue) - 1, at, -1):
            _put(queue, k, _item(queue, k - 1))
    _put(queue, at, item)


@implements((Deque, "reverse"))
def reverse(queue: Any) -> None:
    last = size(queue) - 1
    for k in range(size(queue) // 2):
        item = _item(queue, k)
        _put(queue, k, _item(queue, last - k))
        _put(queue, last - k, item)
    _resize(queue, 0, 0)


# Searching and comparing


def _find(queue: Any, wanted: Any, at: int, stop: int) -> int:
    """-1 if it is not there."""
    changes = parts(queue)[0][CHANGES]
    while at < stop and not is_match(_item(queue, at), wanted):
        if parts(queue)[0][CHANGES] != changes:
            raise RuntimeError(_MUTATED)
        at += 1
    return at if at < stop else -1


@implements((Deque, "__contains__"))
def contains(queue: Any, wanted: Any) -> bool:
    return _find(queue, wanted, 0, size(queue)) >= 0


@implements((Deque, "index"))
def find(queue: Any, wanted: Any, start: int = 0, stop: int = MAX_EXTENT, /) -> int:
    at = _find(queue, wanted, _bound(queue, start), _bound(queue, stop))
    if at < 0:
        raise ValueError("the value is not in the deque")
    return at


@implements((Deque, "remove"))
def remove(queue: Any, wanted: Any, /) -> None:
    delete_item(queue, find(queue, wanted))


@implements((Deque, "count"))
def count(queue: Any, wanted: Any, /) -> int:
    return operator.countOf(queue, wanted)


def _require_deque(other: Any) -> None:
    if not isinstance(other, collections.deque):
        unsupported("for a deque and something else")


def compare(function: Callable[[Any, Any], Any], first: Any, second: Any) -> bool:
    """By the first items that differ, or else by the lengths."""
    if function is operator.eq and isinstance(second, (list, tuple, str, int, type(None))):
        return False
    _require_deque(second)
    if function is operator.eq and (first is second or len(first) != len(second)):
        return first is second
    same = 0
    while same < min(len(first), len(second)) and is_match(first[same], second[same]):
        same += 1
    if same >= min(len(first), len(second)):
        return bool(function(len(first), len(second)))
    return False if function is operator.eq else bool(function(first[same], second[same]))


for _name in ("eq", "lt", "le", "gt", "ge"):
    lowers((Deque, f"__{_name}__"))(partial(compiled(compare), Static(getattr(operator, _name))))

# Operators


@implements((Deque, "__iadd__"))
def add_in_place(queue: Any, iterable: Iterable[Any]) -> Any:
    extend(queue, iterable)
    return queue


@implements((Deque, "__add__"))
def add(queue: Any, other: Any) -> Any:
    _require_deque(other)
    return add_in_place(copy(queue), other)


@implements((Deque, "__imul__"))
def repeat_in_place(queue: Any, given: int) -> Any:
    times, items, maxlen = index(given), list(queue), queue.maxlen
    if times <= 0:
        clear(queue)
    elif items:
        extend(queue, items * (times - 1 if maxlen is None else min(times - 1, maxlen // len(items) + 1)))
    return queue


@implements((Deque, "__mul__"))
def repeat(queue: Any, times: int) -> Any:
    return repeat_in_place(copy(queue), times)


# Iteration


@lowers((Deque, "__iter__"))
def _iterate(queue: Deque) -> Iteration:
    lists = analysis().lists

    def state(place: int) -> Value:
        return arguments.index(apply(operator.getitem, lists.refreshed(queue.items[0]), python_int(integer(place))))

    def more(k: Value) -> Value:
        check(equals(state(CHANGES), changes), RuntimeError, _MUTATED)
        return k < length

    def item(k: Value) -> Term:
        return compiled(_item)(queue, python_int(k))

    if isinstance(lists.refreshed(queue.items[1]), ListLiteral):  # Nothing is ever put in it.
        return Iteration(ZERO, ZERO, item)
    changes, length = state(CHANGES), within(state(SIZE), 0, MAX_EXTENT)
    return Iteration(ZERO, integer(MAX_EXTENT), item, more, lambda: length)


@implements((Deque, "own iterator"))
def forwards(queue: Any) -> Iterator[Any]:
    return _walk(queue, parts(queue)[0][CHANGES], range(size(queue)), True)


@implements((Deque, "__reversed__"))
def backwards(queue: Any) -> Iterator[Any]:
    return _walk(queue, parts(queue)[0][CHANGES], range(size(queue) - 1, -1, -1), False)


def _walk(queue: Any, changes: int, positions: range, checks_end: bool) -> Iterator[Any]:
    for at in positions:
        if parts(queue)[0][CHANGES] != changes:
            raise RuntimeError(_MUTATED)
        yield _item(queue, at)
    if checks_end and parts(queue)[0][CHANGES] != changes:
        raise RuntimeError(_MUTATED)
