"""Finding, adding and deleting the items of a set, in the Python that kernels are written in.

A set's order is that of its table. So this table has the sizes, the probes and the marks for deleted items that
CPython's has. New items go at the end of the keys, which `arrange` puts in the table's order before a loop.
The functions on columns also run as they stand, to lay out the tables of constants.

A kernel that only adds, deletes and looks for items cannot see their order, and has the quicker tables of `entries`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kernelyard.tasks.analyze.in_python import intrinsic, out_of_line, trusted
from kernelyard.tasks.dialects.untyped import COPIED
from kernelyard.tasks.lowerings.python.containers import entries
from kernelyard.tasks.lowerings.python.containers.entries import fixed_position, sets_have_order
from kernelyard.tasks.lowerings.python.containers.hashing import CHANGES, DELETED, FREE, LIVE, SMALLEST_TABLE
from kernelyard.tasks.lowerings.python.containers.set_hashing import set_hash

#: The further places in `slots`: how many slots are not free, where `pop` looks first, the count of changes at which
#: the keys were last in order, the one below, and the table's start. A slot is a key's position and its hash.
FILLED, NEXT_POP, ARRANGED, START = 2, 3, 4, 6
#: The keys of a set from Python whose table is not known are in its order, and deleting some keeps them so.
#: While that lasts, this place has one more than the first position that may be live. Otherwise it has zero.
GIVEN = 5
#: In place of a position, for a slot whose key was deleted.
_VACATED = -2
#: How many of the following slots a search tries before it jumps.
_RUN = 9


@intrinsic
def ordered_columns(table: Any) -> Any:
    """Its slots, hashes and keys. Asking for them gives all the kernel's sets this module's tables."""


def size_of(slots: list[int]) -> int:
    return (len(slots) - START) >> 1


def _is_crowded(filled: int, size: int) -> bool:
    return 5 * filled >= 3 * (size - 1)


def _room_for(count: int) -> int:
    return count * (2 if count > 50_000 else 4)


def _size_above(count: int) -> int:
    size = SMALLEST_TABLE
    while size <= count:
        size *= 2
    return size


def _following(first: int, at: int, rest: int, mask: int) -> tuple[int, int, int]:
    """A search's next state: the start of its run, its slot, and the bits of the hash that it has yet to use."""
    if at < first + _RUN <= mask:
        return first, at + 1, rest
    rest = rest >> 5 & 2**59 - 1
    first = (5 * first + 1 + rest) & mask
    return first, first, rest


@trusted
def _probe(slots: list[int], keys: list[Any], key: Any, hashed: int) -> int:
    """The place of the slot that holds a key, or else of the one that would be given it."""
    mask = size_of(slots) - 1
    first, at, rest, chosen = hashed & mask, hashed & mask, hashed, FREE
    while (entry := slots[START + 2 * at]) != FREE:
        if entry == _VACATED:
            chosen = at
        elif slots[START + 2 * at + 1] == hashed and keys[entry] == key:
            chosen = at
            break
        first, at, rest = _following(first, at, rest, mask)
    return START + 2 * (at if chosen == FREE else chosen)


@trusted
def _place(slots: list[int], entry: int, hashed: int) -> None:
    """In a table that does not have this key, and has no vacated slot."""
    mask = size_of(slots) - 1
    first, at, rest = hashed & mask, hashed & mask, hashed
    while slots[START + 2 * at] != FREE:
        first, at, rest = _following(first, at, rest, mask)
    slots[START + 2 * at], slots[START + 2 * at + 1] = entry, hashed


def _shorten(column: list[Any], length: int) -> None:
    while len(column) > length:
        column.pop()


@trusted
def _blank(slots: list[int], size: int) -> None:
    _shorten(slots, START + 2 * size)
    slots.extend(range(START + 2 * size - len(slots)))
    for at in range(START, len(slots)):
        slots[at] = FREE


@out_of_line
def resize(slots: list[int], more_than: int) -> None:
    old = [slots[at + k] for at in range(START, len(slots), 2) if slots[at] >= 0 for k in (0, 1)]
    _blank(slots, _size_above(more_than))
    for at in range(0, len(old), 2):
        _place(slots, old[at], old[at + 1])
    slots[FILLED], slots[GIVEN] = slots[LIVE], 0
    slots[CHANGES] += 1


@out_of_line
def _reorder(all_columns: Any) -> None:
    slots, hashes, keys = all_columns
    old, count = [keys[entry] for entry in range(len(keys))], 0
    places = [at for at in range(START, len(slots), 2) if slots[at] >= 0]
    if slots[GIVEN]:
        by_entry = [FREE] * len(old)
        for at in places:
            by_entry[slots[at]] = at
        places, slots[GIVEN] = [at for at in by_entry if at != FREE], 1
    for at in places:
        keys[count], hashes[count] = old[slots[at]], 0
        slots[at] = count
        count += 1
    _shorten(keys, count)
    _shorten(hashes, count)
    slots[ARRANGED] = slots[CHANGES]


@trusted
def _add(all_columns: Any, key: Any) -> None:
    slots, hashes, keys = all_columns
    hashed = set_hash(key)
    at = _probe(slots, keys, key, hashed)
    if (was := slots[at]) < 0:
        keys.append(key)
        hashes.append(0)
        slots[at], slots[at + 1] = len(hashes) - 1, hashed
        slots[LIVE] += 1
        slots[CHANGES] += 1
        slots[FILLED] += was == FREE
        slots[GIVEN] = 0
        if was == FREE and _is_crowded(slots[FILLED], size_of(slots)):
            resize(slots, _room_for(slots[LIVE]))
        if len(hashes) > size_of(slots):  # Or deleted keys would pile up.
            _reorder(all_columns)


@trusted
def _vacate(table: Any, at: int) -> None:
    slots, hashes, _ = ordered_columns(table)
    hashes[slots[at]] = DELETED
    slots[at] = _VACATED
    slots[LIVE] -= 1
    slots[CHANGES] += 1


# What sets do


def arrange(table: Any) -> None:
    """Before a loop over the keys."""
    slots = ordered_columns(table)[0]
    if slots[ARRANGED] != slots[CHANGES]:
        _reorder(ordered_columns(table))


@trusted
def contains(table: Any, key: Any) -> bool:
    if not sets_have_order():
        return entries.contains(table, key)
    if (known := fixed_position(table, key)) is not None:
        return bool(known != FREE)
    slots, _, keys = ordered_columns(table)
    return bool(slots[_probe(slots, keys, key, set_hash(key))] >= 0)


def add(table: Any, key: Any) -> None:
    if not sets_have_order():
        entries.add(table, key)
    elif (known := fixed_position(table, key)) is None or known == FREE:
        _add(ordered_columns(table), key)


@trusted
def discard(table: Any, key: Any) -> bool:
    """Whether it was there."""
    if (known := fixed_position(table, key)) is not None and known == FREE:
        return False
    if not sets_have_order():
        if found := bool((entry := entries.find(table, key)) != FREE):
            entries.delete(table, entry)
        return found
    slots, _, keys = ordered_columns(table)
    at = _probe(slots, keys, key, set_hash(key))
    if found := bool(slots[at] >= 0):
        _vacate(table, at)
    return found


@trusted
def pop(table: Any) -> Any:
    slots, hashes, keys = ordered_columns(table)
    if not slots[LIVE]:
        raise KeyError("pop from an empty set")
    mask = size_of(slots) - 1
    at = slots[NEXT_POP] & mask
    if slots[GIVEN]:
        while hashes[slots[GIVEN] - 1] == DELETED:
            slots[GIVEN] += 1
        first = keys[slots[GIVEN] - 1]
        at = (_probe(slots, keys, first, set_hash(first)) - START) >> 1
    while slots[START + 2 * at] < 0:
        at = (at + 1) & mask
    key = keys[slots[START + 2 * at]]
    slots[NEXT_POP] = at + 1
    _vacate(table, START + 2 * at)
    return key


def clear(table: Any) -> None:
    slots, hashes, keys = ordered_columns(table)
    _shorten(keys, 0)
    _shorten(hashes, 0)
    _blank(slots, SMALLEST_TABLE)
    slots[CHANGES] += slots[LIVE] > 0
    slots[LIVE] = slots[FILLED] = slots[GIVEN] = 0


def make_room(table: Any, count: int) -> None:
    """Before the items of a set or a dict are added."""
    slots = ordered_columns(table)[0]
    if _is_crowded(slots[FILLED] + count, size_of(slots)):
        resize(slots, 2 * (slots[LIVE] + count))


def drop_vacated(table: Any) -> None:
    """After many items may have been deleted."""
    slots = ordered_columns(table)[0]
    if slots[FILLED] - slots[LIVE] > (size_of(slots) - 1) // 4:
        resize(slots, _room_for(slots[LIVE]))


@trusted
def become(table: Any, source: Any) -> None:
    """Give a set the items of another, each in the same slot."""
    clear(table)
    slots, hashes, keys = ordered_columns(table)
    for key in source:
        keys.append(key)
        hashes.append(0)
    theirs = ordered_columns(source)[0]
    _blank(slots, size_of(theirs))
    for at in range(START, len(theirs)):
        slots[at] = theirs[at]
    slots[LIVE], slots[FILLED], slots[GIVEN] = theirs[LIVE], theirs[FILLED], theirs[GIVEN]
    slots[ARRANGED] = slots[CHANGES] = slots[CHANGES] + 1


def merge(table: Any, source: Any) -> None:
    if not source:
        return
    make_room(table, len(source))
    slots, theirs = ordered_columns(table)[0], ordered_columns(source)[0]
    if not slots[FILLED] and len(slots) == len(theirs) and theirs[FILLED] == theirs[LIVE]:
        become(table, source)
    else:
        for key in source:
            add(table, key)


# Sets that Python has made


def index(all_columns: Any) -> None:
    """Make a table for keys that are in Python's order.

    In place of the hashes there may be a description of Python's own table: its size, where `pop` looks first, the slot
    of each key, and the slots that are vacated.
    """
    slots, hashes, keys = all_columns
    if not (len(hashes) > 1 and _copy_table(slots, hashes, keys)):
        _shorten(slots, 0)
        _guess_table(slots, keys)
    _shorten(hashes, 0)
    hashes.extend([0] * len(keys))


@trusted
def _copy_table(slots: list[int], described: list[int], keys: list[Any]) -> bool:
    """Whether that works. It does not for keys that Python hashes in another way, as it does strings."""
    slots.extend([len(keys), 0, len(described) - 2, described[1], 0, 0])
    _blank(slots, described[0])
    for k in range(2, len(described)):
        slots[START + 2 * described[k]] = _VACATED
    for entry, key in enumerate(keys):
        at = START + 2 * described[2 + entry]
        slots[at], slots[at + 1] = entry, set_hash(key)
    found = 0
    for entry, key in enumerate(keys):
        at = START + 2 * described[2 + entry]
        found += _probe(slots, keys, key, slots[at + 1]) == at
    return found == len(keys)


def _guess_table(slots: list[int], keys: list[Any]) -> None:
    """It has the size that adding the keys one by one would give, and they keep their order until one is added."""
    size = SMALLEST_TABLE
    while _is_crowded(len(keys), size):
        size = _size_above(_room_for((3 * (size - 1) + 4) // 5))
    slots.extend([len(keys), 0, len(keys), 0, 0, 1])
    _blank(slots, size)
    for entry, key in enumerate(keys):
        _place(slots, entry, set_hash(key))


def laid_out(keys: Sequence[Any], precompiled: str | None = None) -> tuple[list[int], list[Any]]:
    """At compile time, the slots and the order of a set that is given these keys one by one.

    Python may compile a display of literals to a frozen set, which it builds twice, and then loops over or copies.
    """
    slots: list[int] = [0] * START + [FREE] * (2 * SMALLEST_TABLE)
    made = slots, list[int](), list[Any]()
    for key in keys:
        _add(made, key)
    _reorder(made)
    if precompiled is None:
        return slots, made[2]
    slots, ordered = laid_out(made[2])
    has_other_size = _is_crowded(len(keys), SMALLEST_TABLE) and size_of(slots) != _size_above(2 * len(keys))
    if precompiled == COPIED and has_other_size:
        resize(slots, 2 * len(keys))
        _reorder((slots, made[1], ordered))
    return slots, ordered
