"""`bisect`. It looks at the same items as Python does, so it agrees even where they are not in order."""

from __future__ import annotations

import bisect
from operator import index
from typing import Any

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.python.containers.tables import implements


def _search(items: Any, wanted: Any, lo: int, hi: int | None, key: Any, right: bool) -> int:
    if isinstance(items, dict):
        unsupported("for a dict")
    low, high = index(lo), -1 if hi is None else index(hi)
    if low < 0:
        raise ValueError("lo must be non-negative")
    if high == -1:  # Python takes this for None.
        high = len(items)
    while low < high:
        middle = low + (high - low >> 1)
        rank = items[middle] if key is None else key(items[middle])
        if not wanted < rank if right else rank < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@implements(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _search(a, x, lo, hi, key, False)


@implements(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _search(a, x, lo, hi, key, True)


@implements(bisect.insort_left)
def insort_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(_search(a, x if key is None else key(x), lo, hi, key, False), x)


@implements(bisect.insort_right)
def insort_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(_search(a, x if key is None else key(x), lo, hi, key, True), x)
