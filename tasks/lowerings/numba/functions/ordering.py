"""Sorts and selections. Numba's are not stable, so the order of ties, and of NaNs, follows from their very steps.

Both split a range about the median of its ends and its middle. A sort finishes short ranges by insertion.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled, trusted
from kernelyard.tasks.analyze.terms import NOTHING, Array, List, ListLiteral, Static, Term, python_bool
from kernelyard.tasks.lowerings.numba.functions.statistics import numbas_division
from kernelyard.tasks.lowerings.numba.functions.writing import for_arrays, is_numeric, with_method
from kernelyard.tasks.lowerings.numba.registry import rule
from kernelyard.tasks.lowerings.numpy.in_python.ordering import sorts_before

#: The longest range that is sorted by insertion.
_SHORT = 15
_QUICKSORT, _FORWARDS = Static("quicksort"), python_bool(False)


def _less(x: Any, y: Any) -> Any:
    return x < y


def _greater(x: Any, y: Any) -> Any:
    return x > y


@trusted
def _exchange(keys: Any, places: Any, i: int, j: int) -> None:
    keys[i], keys[j] = keys[j], keys[i]
    if places is not None:
        places[i], places[j] = places[j], places[i]


@trusted
def _split(keys: Any, places: Any, first: int, last: int, before: Any) -> int:
    """Put one key where it belongs among these, and say where that is. `places` moves with `keys`."""
    middle = (first + last) >> 1
    for left, right in (first, middle), (middle, last), (first, middle):
        if before(keys[right], keys[left]):
            _exchange(keys, places, left, right)
    _exchange(keys, places, middle, last)
    pivot, up, down = keys[last], first - 1, last
    while True:
        up, down = up + 1, down - 1
        while up < last and before(keys[up], pivot):
            up += 1
        while down >= first and before(pivot, keys[down]):
            down -= 1
        if up >= down:
            _exchange(keys, places, up, last)
            return up
        _exchange(keys, places, up, down)


@trusted
def _sorting_order(keys: Any, before: Any) -> Any:
    """It sorts `keys` too."""
    places, waiting = np.arange(len(keys)), [(0, len(keys) - 1)]
    while waiting:
        first, last = waiting.pop()
        while last - first >= _SHORT:
            cut = _split(keys, places, first, last, before)
            waiting.append((cut + 1, last))
            last = cut - 1
        for start in range(first + 1, last + 1):
            key, place, hole = keys[start], places[start], start
            while hole > first and before(key, keys[hole - 1]):
                keys[hole], places[hole] = keys[hole - 1], places[hole - 1]
                hole -= 1
            keys[hole], places[hole] = key, place
    return places


def _order_of(a: Any) -> Any:
    if a.dtype.kind == "c" or np.any(a != a):
        return _sorting_order(a.copy(), sorts_before)
    return _sorting_order(a.copy(), _less)


@rule(*with_method(np.argsort))
def _argsort(a: Term, *, kind: Term = _QUICKSORT) -> Term | None:
    quick = type(a) is Array and a.ndim == 1 and arguments.known(kind, "`kind`") == "quicksort"
    return compiled(_order_of)(a) if quick else None


def _by_key(iterable: Any, key: Any, reverse: Any) -> Any:
    items = list(iterable)
    keys = [key(item) for item in items]
    places = _sorting_order(keys, _greater) if reverse else _sorting_order(keys, _less)
    return [items[place] for place in places]


def _by_key_in_place(items: Any, key: Any, reverse: Any) -> None:
    items[:] = _by_key(items, key, reverse)


@rule(sorted)
def _sorted(iterable: Term, /, key: Term = NOTHING, reverse: Term = _FORWARDS) -> Term | None:
    """Without a key, ties cannot be told apart."""
    return None if key is NOTHING else compiled(_by_key)(iterable, key, reverse)


@rule((List, "sort"), (ListLiteral, "sort"))
def _sort(items: Term, /, key: Term = NOTHING, reverse: Term = _FORWARDS) -> Term | None:
    return None if key is NOTHING else compiled(_by_key_in_place)(items, key, reverse)


def _select(keys: Any, places: Any, rank: int, first: int, last: int, before: Any) -> None:
    while (cut := _split(keys, places, first, last, before)) != rank:
        first, last = (cut + 1, last) if cut < rank else (first, cut - 1)


def _neighbours(keys: Any, rank: int) -> Any:
    """The keys of this rank and of the next."""
    first, last = 0, len(keys) - 1
    while not rank <= (cut := _split(keys, None, first, last, _less)) <= rank + 1:
        first, last = (cut + 1, last) if cut < rank else (first, cut - 1)
    other, first, last = (rank + 1, cut + 1, last) if cut == rank else (rank, first, cut - 1)
    _select(keys, None, other, first, last, _less)
    return keys[rank], keys[rank + 1]


def _partitioned(a: Any, kth: Any, places: Any) -> Any:
    rows, length = a.copy(), a.shape[-1]
    if a.size:
        ranks = np.asarray(kth).astype(np.int64).ravel()
        if np.any(np.abs(ranks) >= length):
            raise ValueError("kth out of bounds")
        ranks = np.unique(ranks % length)
        for at in np.ndindex(a.shape[:-1]):
            first = 0
            for rank in ranks:
                _select(rows[at], None if places is None else places[at], int(rank), first, length - 1, sorts_before)
                first = int(rank)
    return rows


@for_arrays(np.partition, kinds="biuf")
def _partition(a: Any, kth: Any) -> Any:
    return _partitioned(a, kth, None)


@for_arrays(np.argpartition, kinds="biuf")
def _argpartition(a: Any, kth: Any) -> Any:
    places = np.broadcast_to(np.arange(a.shape[-1]), a.shape).copy()
    _partitioned(a, kth, places)
    return places


@for_arrays(np.median, kinds="biuf")
def _median(a: Any) -> Any:
    keys, half = a.flatten(), a.size >> 1
    if a.size == 0:
        return np.float64(np.nan)
    if a.size & 1:
        _select(keys, None, half, 0, a.size - 1, _less)
        return np.float64(keys[half])
    low, high = _neighbours(keys, half - 1)
    if a.dtype.kind != "f" and a.dtype != np.uint64:
        return numbas_division(np.int64(low) + np.int64(high), 2)
    return np.float64(low + high) / 2


@for_arrays(np.nanmedian, kinds="biuf")
def _nan_median(a: Any) -> Any:
    return _median(a[a == a])


def _lowest(keys: Any) -> Any:
    """Numba gives NaN for those mixes of infinities for which NumPy once did."""
    above, below = np.sum(keys == np.inf), np.sum(keys == -np.inf)
    finite = len(keys) - above - below
    lost = finite == 0 or below > 1 or (above == 1 and len(keys) == 2) or (finite == 1 and above > 1 and below != 1)
    return np.float64(np.nan) if lost else keys.min()


def _percentile(keys: Any, percent: Any) -> Any:
    if len(keys) == 1 or percent == 100:
        return keys.max() if np.isfinite(keys.max()) else np.float64(np.nan)
    if percent == 0:
        return _lowest(keys)
    rank = 1 + (len(keys) - 1) * (percent / 100)
    whole = min(int(rank), len(keys) - 1)
    low, high = _neighbours(keys, whole - 1)
    return low * (1 - (rank - whole)) + high * (rank - whole)


def _percentiles(a: Any, q: Any, top: float, skips_nans: bool) -> Any:
    wanted, values = np.asarray(q).astype(np.float64), np.asarray(a).astype(np.float64).ravel()
    if not np.all((wanted >= 0) & (wanted <= top)):
        raise ValueError(f"{'Percentiles' if top == 100 else 'Quantiles'} must be in the range [0, {int(top)}]")
    keys, found = values[values == values], np.full(wanted.size, np.nan)
    if len(keys) and (skips_nans or len(keys) == len(values)):
        for place, each in enumerate(wanted.flat):
            found[place] = _percentile(keys, each * (100 / top))
    return found if wanted.ndim else found[0]


def _define_percentiles(function: object, top: float, skips_nans: bool) -> None:
    @rule(function)
    def lowering(a: Term, q: Term) -> Term | None:
        return None if is_numeric(a, "c") else compiled(_percentiles)(a, q, lift(top), lift(skips_nans))


for _name, _top in ("percentile", 100.0), ("quantile", 1.0):
    _define_percentiles(getattr(np, _name), _top, skips_nans=False)
    _define_percentiles(getattr(np, f"nan{_name}"), _top, skips_nans=True)
