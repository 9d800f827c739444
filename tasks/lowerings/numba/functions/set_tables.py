"""Sets with the table that Numba's have, since that decides their order. In the Python that kernels are written in.

The columns are those of `python/containers/set_entries.py`, so its loops and lengths serve here too. The sizes and the
probes differ. One more number at the end of `slots` marks such a table, and any other becomes one when it is changed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kernelyard.tasks.analyze.in_python import out_of_line, trusted
from kernelyard.tasks.dialects.untyped import COPIED, FROZEN
from kernelyard.tasks.lowerings.python.containers import set_entries
from kernelyard.tasks.lowerings.python.containers.entries import columns, fixed_position
from kernelyard.tasks.lowerings.python.containers.hashing import CHANGES, DELETED, FREE, LIVE
from kernelyard.tasks.lowerings.python.containers.set_entries import FILLED, NEXT_POP, START, arrange, size_of
from kernelyard.tasks.lowerings.python.containers.set_hashing import set_hash

_SMALLEST = 16
#: How many of the following slots a search tries before it starts to jump.
_RUN = 3
#: In place of a position, for a slot whose key was deleted.
_VACATED = -2


def _is_numbas(slots: list[int]) -> bool:
    return (len(slots) - START) & 1 == 1


def _hash(key: Any) -> int:
    """Numba keeps -2 as its mark for a deleted key."""
    hashed = set_hash(key)
    return -43 if hashed == -2 else hashed


def _size_for(count: int) -> int:
    size = _SMALLEST
    while size < 2 * count:
        size *= 2
    return size


def _following(at: int, tried: int, rest: int, mask: int) -> tuple[int, int, int]:
    """A search's next state: its slot, how many it has tried, and the bits of the hash that it has yet to use."""
    if tried < _RUN:
        return (at + 1) & mask, tried + 1, rest
    rest = rest >> 5 & 2**59 - 1
    return (5 * at + 1 + rest) & mask, tried, rest


@trusted
def _probe(slots: list[int], keys: list[Any], key: Any, hashed: int) -> int:
    """The place of the slot that holds a key, or else of the first that could be given it."""
    mask = size_of(slots) - 1
    at, tried, rest, chosen = hashed & mask, 0, hashed, FREE
    while (entry := slots[START + 2 * at]) != FREE:
        if entry == _VACATED:
            chosen = at if chosen == FREE else chosen
        elif slots[START + 2 * at + 1] == hashed and keys[entry] == key:
            chosen = at
            break
        at, tried, rest = _following(at, tried, rest, mask)
    return START + 2 * (at if chosen == FREE else chosen)


@out_of_line
def _lay_out(slots: list[int], size: int, hashed_entries: list[int]) -> None:
    """A new table of the given keys, in this order. Each is two numbers, as in a slot."""
    while len(slots) > START:
        slots.pop()
    slots.extend([FREE] * (2 * size + 1))
    for k in range(0, len(hashed_entries), 2):
        hashed = hashed_entries[k + 1]
        at, tried, rest = hashed & size - 1, 0, hashed
        while slots[START + 2 * at] != FREE:
            at, tried, rest = _following(at, tried, rest, size - 1)
        slots[START + 2 * at], slots[START + 2 * at + 1] = hashed_entries[k], hashed
    slots[LIVE] = slots[FILLED] = len(hashed_entries) >> 1
    slots[NEXT_POP] = 0
    slots[CHANGES] += 1


@out_of_line
def _resize(slots: list[int], size: int) -> None:
    _lay_out(slots, size, [slots[at + k] for at in range(START, len(slots), 2) if slots[at] >= 0 for k in (0, 1)])


def _grow(slots: list[int], count: int) -> None:
    size = size_of(slots)
    while size <= 2 * count:
        size *= 4
    # Numba would search for ever in a table with no free slot.
    if size > size_of(slots) or slots[FILLED] == size:
        _resize(slots, size)


def _shrink(slots: list[int]) -> None:
    if size_of(slots) >= 4 * max(2 * slots[LIVE], _SMALLEST):
        _resize(slots, _size_for(slots[LIVE]))


@trusted
def _insert(all_columns: Any, key: Any) -> None:
    slots, hashes, keys = all_columns
    hashed = _hash(key)
    at = _probe(slots, keys, key, hashed)
    if (was := slots[at]) < 0:
        keys.append(key)
        hashes.append(0)
        slots[at], slots[at + 1] = len(hashes) - 1, hashed
        slots[LIVE] += 1
        slots[CHANGES] += 1
        slots[FILLED] += was == FREE
        _grow(slots, slots[LIVE])


@trusted
def _delete(table: Any, key: Any) -> bool:
    """Whether it was there. The table keeps its size."""
    slots, hashes, keys = columns(table)
    at = _probe(slots, keys, key, _hash(key))
    if found := bool(slots[at] >= 0):
        hashes[slots[at]] = DELETED
        slots[at] = _VACATED
        slots[LIVE] -= 1
        slots[CHANGES] += 1
    return found


# Making them


@out_of_line
def _index_keys(all_columns: Any) -> None:
    slots, _, keys = all_columns
    _lay_out(slots, _size_for(len(keys)), [k for entry, key in enumerate(keys) for k in (entry, _hash(key))])


def index(all_columns: Any) -> None:
    """For an argument, whose keys are in Python's order."""
    slots, hashes, keys = all_columns
    slots.extend([0] * START)
    hashes.extend([0] * len(keys))
    _index_keys(all_columns)


def _convert(table: Any) -> None:
    if not _is_numbas(columns(table)[0]):
        arrange(table)
        _index_keys(columns(table))


def _empty(count: int) -> tuple[list[int], list[int], list[Any]]:
    slots = [0] * START
    _lay_out(slots, _size_for(count), [])
    return slots, [], []


def _in_order(made: tuple[list[int], list[int], list[Any]]) -> list[Any]:
    return [made[2][entry] for entry in made[0][START::2] if entry >= 0]


def laid_out(keys: Sequence[Any], precompiled: str | None) -> tuple[list[int], list[Any]]:
    """At compile time, the slots and the order of a display of constants. `precompiled` is as `untyped.SET` has it.

    Numba adds items from the last: the display's, or those of the frozen set that Python has made of it.
    """
    given = set_entries.laid_out(keys, FROZEN)[1] if precompiled else keys
    made = _empty(len(given))
    for key in reversed(given):
        _insert(made, key)
    if precompiled == COPIED:  # An empty set is updated with that one.
        given, made = _in_order(made), _empty(0)
        _grow(made[0], len(given))
        for key in given:
            _insert(made, key)
        _shrink(made[0])
    slots, ordered = made[0], _in_order(made)
    for entry, at in enumerate(at for at in range(START, len(slots), 2) if slots[at] >= 0):
        slots[at] = entry
    slots[set_entries.ARRANGED] = slots[CHANGES]
    return slots, ordered


def fill(table: Any, items: Any, count: int) -> None:
    """For an empty set. `count` is how many items Numba expects."""
    _resize(columns(table)[0], _size_for(count))
    for item in items:
        _insert(columns(table), item)


@trusted
def copy_to(made: Any, table: Any) -> None:
    """`made` is empty."""
    slots, hashes, keys = columns(made)
    for key in table:
        keys.append(key)
        hashes.append(0)
    theirs = columns(table)[0]
    if _is_numbas(theirs) and theirs[FILLED] == theirs[LIVE]:
        slots[:] = theirs
        slots[NEXT_POP] = 0
    else:
        _index_keys(columns(made))


# Their methods


@trusted
def contains(table: Any, key: Any) -> bool:
    if (known := fixed_position(table, key)) is not None:
        return bool(known != FREE)
    slots, _, keys = columns(table)
    if not _is_numbas(slots):
        return set_entries.contains(table, key)
    return bool(slots[_probe(slots, keys, key, _hash(key))] >= 0)


def add(table: Any, key: Any, /) -> None:
    _convert(table)
    _insert(columns(table), key)
    if len(columns(table)[1]) > size_of(columns(table)[0]):  # Or deleted keys would pile up.
        arrange(table)


def _discard(table: Any, key: Any) -> bool:
    _convert(table)
    if found := _delete(table, key):
        _shrink(columns(table)[0])
    return found


def discard(table: Any, key: Any, /) -> None:
    _discard(table, key)


def remove(table: Any, key: Any, /) -> None:
    if not _discard(table, key):
        raise KeyError("set.remove(): key not in set")


@trusted
def pop(table: Any) -> Any:
    _convert(table)
    slots, _, keys = columns(table)
    if not slots[LIVE]:
        raise KeyError("set.pop(): empty set")
    mask = size_of(slots) - 1
    at = (slots[NEXT_POP] + 1) & mask
    while slots[START + 2 * at] < 0:
        at = (at + 1) & mask
    slots[NEXT_POP] = at
    key = keys[slots[START + 2 * at]]
    _discard(table, key)
    return key


def clear(table: Any) -> None:
    slots, hashes, keys = columns(table)
    hashes.clear()
    keys.clear()
    _lay_out(slots, _SMALLEST, [0] * 0)


def update(table: Any, items: Any, count: int | None) -> None:
    """`count` is None for items whose number Numba does not ask for."""
    given = [item for item in items]  # noqa: C416 - It may be the same set.
    _convert(table)
    slots = columns(table)[0]
    if count is not None:
        _grow(slots, slots[LIVE] + count)
    for item in given:
        add(table, item)
    if count is not None:
        _shrink(slots)


def _delete_all(table: Any, keys: list[Any]) -> None:
    for key in keys:
        _delete(table, key)
    _shrink(columns(table)[0])


def difference_update(table: Any, other: Any) -> None:
    _convert(table)
    _delete_all(table, list(other))


def intersection_update(table: Any, other: Any) -> None:
    _convert(table)
    _delete_all(table, [key for key in table if key not in other])


def symmetric_difference_update(table: Any, other: Any) -> None:
    _convert(table)
    for key in list(other):
        if not _delete(table, key):
            add(table, key)
    _shrink(columns(table)[0])
