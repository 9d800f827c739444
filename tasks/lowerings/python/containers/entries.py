"""Finding, adding and deleting the entries of a dict, in the Python that kernels are written in.

Sets use this too, without values, in a kernel that never sees their order.
"""

from __future__ import annotations

from typing import Any

from kernelyard.tasks.analyze.in_python import intrinsic, out_of_line, trusted
from kernelyard.tasks.lowerings.python.containers.hashing import (
    CHANGES,
    DELETED,
    FREE,
    LIVE,
    SMALLEST_TABLE,
    TABLE,
    hash_of,
    probe,
    rebuild,
)


@intrinsic
def columns(table: Any) -> Any:
    """Its slots, hashes, keys and, for a dict, values."""


@intrinsic
def sets_have_order() -> bool:
    """Whether this kernel's sets have the tables of `set_entries`."""
    raise NotImplementedError


@intrinsic
def fixed_position(table: Any, key: Any) -> Any:
    """What `find` gives, if that is known at compile time, and otherwise None."""


@trusted
def find(table: Any, key: Any) -> Any:
    """The position of a key's entry, or `FREE`."""
    if (known := fixed_position(table, key)) is not None:
        return known
    slots, hashes, keys = columns(table)[:3]
    return slots[probe(slots, hashes, keys, key, hash_of(key))]


@trusted
def add(table: Any, key: Any, *value: Any) -> Any:
    """Add an entry unless the key has one. Return the position that it had, or `FREE`."""
    if (known := fixed_position(table, key)) is not None and known != FREE:
        return known
    slots, hashes, keys = columns(table)[:3]
    hashed = hash_of(key)
    slot = probe(slots, hashes, keys, key, hashed)
    entry = slots[slot]
    if entry == FREE:
        if value:
            columns(table)[3].append(value[0])
        keys.append(key)
        hashes.append(hashed)
        slots[slot] = len(hashes) - 1
        slots[LIVE] += 1
        slots[CHANGES] += 1
        if 3 * len(hashes) > 2 * (len(slots) - TABLE):
            compact(columns(table))
    return entry


@trusted
def delete(table: Any, entry: int) -> None:
    """Its slot stays taken, so that searches go on past it."""
    slots, hashes = columns(table)[:2]
    hashes[entry] = DELETED
    slots[LIVE] -= 1
    slots[CHANGES] += 1


@out_of_line
def compact(all_columns: Any) -> None:
    """Drop the deleted entries, and make room for more."""
    slots, hashes = all_columns[:2]
    if slots[LIVE] < len(hashes):
        _keep_live(all_columns[2], hashes)
        if len(all_columns) > 3:
            _keep_live(all_columns[3], hashes)
        _keep_live(hashes, hashes)
    rebuild(slots, hashes)


def _keep_live(column: list[Any], hashes: list[int]) -> None:
    count = 0
    for entry in range(len(column)):
        if hashes[entry] != DELETED:
            column[count] = column[entry]
            count += 1
    while len(column) > count:
        column.pop()


def make_dense(table: Any) -> None:
    """Before a loop over the entries, which cannot skip any."""
    slots, hashes = columns(table)[:2]
    if slots[LIVE] < len(hashes):
        compact(columns(table))


@trusted
def take_last(table: Any) -> Any:
    """Delete the newest entry, and return its key and value.

    The entries after it are dropped too, so that emptying a table takes linear time. That frees their slots, which is
    safe only for the newest: no other entry's search went past them.
    """
    slots, hashes, keys = columns(table)[:3]
    if not slots[LIVE]:
        raise KeyError("popitem(): dictionary is empty")
    while True:
        hashed, key = hashes[-1], keys[-1]
        slots[_slot_of(slots, len(keys) - 1, hash_of(key))] = FREE
        taken = keys.pop(), columns(table)[3].pop()
        hashes.pop()
        if hashed != DELETED:
            break
    slots[LIVE] -= 1
    slots[CHANGES] += 1
    return taken


@trusted
def _slot_of(slots: list[int], entry: int, hashed: int) -> int:
    mask = len(slots) - TABLE - 1
    at, rest = hashed & mask, hashed
    while slots[TABLE + at] != entry:
        rest >>= 5
        at = (5 * at + rest + 1) & mask
    return TABLE + at


def contains(table: Any, key: Any) -> bool:
    return bool(find(table, key) != FREE)


def size(table: Any) -> Any:
    return columns(table)[0][LIVE]


def clear(table: Any) -> None:
    while table:
        take_last(table)


@intrinsic
def holds_tables(value: Any) -> bool:
    """Whether its type has a dict or a set anywhere inside."""
    raise NotImplementedError


@intrinsic
def parts_of(value: Any) -> Any:
    """The values directly inside a container or an object, in something to loop over."""


@intrinsic
def index_each(value: Any) -> None:
    """`index_tables`, for each type that the value may have."""


@intrinsic
def index_set(all_columns: Any) -> None:
    """`set_entries.index`."""


def index_tables(value: Any) -> None:
    """The dicts and sets in an argument arrive with only their keys and values."""
    if not holds_tables(value):
        return
    if isinstance(value, (dict, set, frozenset)):
        slots, hashes, keys = columns(value)[:3]
        if not slots:  # Or it was passed twice.
            for column in columns(value)[2:]:
                index_each(column)
            if isinstance(value, dict) or not sets_have_order():
                hashes.extend([hash_of(key) for key in keys])
                slots.extend([len(keys), 0] + [FREE] * SMALLEST_TABLE)
                rebuild(slots, hashes)
            else:
                index_set(columns(value))
    else:
        for part in parts_of(value):
            index_each(part)
