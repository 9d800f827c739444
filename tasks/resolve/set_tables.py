"""Read the table of a global set, which decides the order of those made from it. No public call tells it."""

from __future__ import annotations

import sys


def table_of(items: set[object] | frozenset[object]) -> tuple[int, ...]:
    """Its size, where `pop` looks first, its items' slots and its deleted items'. Nothing, for an unknown Python."""
    import ctypes

    if sys.implementation.name != "cpython" or sys.version_info >= (3, 15):
        return ()
    _, _, mask, address, _, next_pop = (ctypes.c_ssize_t * 6).from_address(id(items) + object.__basicsize__)
    words = (ctypes.c_ssize_t * (2 * (mask + 1))).from_address(address)[:]
    taken = [at for at, key in enumerate(words[::2]) if key]
    return mask + 1, next_pop, *sorted(taken, key=lambda at: words[2 * at + 1] == -1)  # A deleted item has that hash.
