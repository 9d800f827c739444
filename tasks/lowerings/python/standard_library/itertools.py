"""`itertools`.

Python checks the arguments at the call, and takes items only when it is asked for one. So most of these are a function
that does the first, and returns a generator for the second. What depends on types is decided in the function too.
"""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from operator import add, index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.cases import takes_anything
from kernelyard.tasks.analyze.in_python import compiled, intrinsic, unsupported
from kernelyard.tasks.analyze.terms import Static, Term, Tuple, VariableTuple, python_bool, python_int
from kernelyard.tasks.lowerings.python.generators import as_instance, each
from kernelyard.tasks.lowerings.python.in_python import is_match
from kernelyard.tasks.lowerings.python.iterating import fixed_or_variable
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.lowerings.python.standard_library.iterators import (
    implements_iterator,
    iterator_of,
    iterators_of,
    take,
)
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.resolve.limits import MAX_UNPACKED

_ENDLESS = 2**63 - 1


@intrinsic
def copies(item: Any, length: int) -> tuple[Any, ...]:
    """A tuple's length is part of its type, so this is how a generator is told a constant."""
    raise NotImplementedError


@lowers(copies)
def _copies(item: Term, length: Term) -> Term:
    return fixed_or_variable(lambda: _fixed_copies(item, length), lambda: compiled(_copies_in_list)(item, length))


def _copies_in_list(item: Any, length: int) -> list[Any]:
    return [item] * length


@intrinsic
def _is_variable(items: tuple[Any, ...]) -> bool:
    """Whether its length is known only at run time. Its items then have one type, so a loop can take them."""
    raise NotImplementedError


lowers(_is_variable)(lambda items: python_bool(isinstance(items, VariableTuple)))


def _fixed_copies(item: Term, length: Term) -> Term:
    times = arguments.known(python_int(arguments.exact_index(length)), "the length of its tuples")
    if times > MAX_UNPACKED:
        raise CompileError(f"this makes tuples of {times:,} items, and the limit is {MAX_UNPACKED:,}")
    return Tuple([item] * times)


# Without an end


@implements_iterator(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    for number in (start, step):
        if isinstance(number, bool) or not isinstance(number, (int, float, complex, np.number)):
            unsupported("for anything but numbers")
    return _counted(start, step)


def _counted(number: Any, step: Any) -> Iterator[Any]:
    while True:
        yield number
        number = number + step


@implements_iterator(itertools.cycle)
def cycle(iterable: Iterable[Any], /) -> Iterator[Any]:
    return _cycled(iterator_of(iterable), [])


def _cycled(items: Iterator[Any], seen: list[Any]) -> Iterator[Any]:
    for item in items:
        seen.append(item)
        yield item
    while seen:
        yield from seen


@implements_iterator(itertools.repeat)
def repeat(object: Any, times: Any = ...) -> Iterator[Any]:
    return _repeated(object, _ENDLESS if times is ... else index(times))


def _repeated(item: Any, times: int) -> Iterator[Any]:
    while times > 0:
        times -= 1
        yield item


# One pass


@implements_iterator(itertools.accumulate)
def accumulate(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    items = iterator_of(iterable)
    return _accumulated(items, add if func is None else func, None if initial is None else (initial,))


def _accumulated(items: Iterator[Any], function: Any, initial: Any) -> Iterator[Any]:
    first = take(items) if initial is None else initial
    if first is None:
        return
    total = first[0]
    yield total
    for item in items:
        total = function(total, item)
        yield total


@implements_iterator(itertools.chain)
def chain(*iterables: Any) -> Iterator[Any]:
    return _chained(iterables)


def _chained(iterables: tuple[Any, ...]) -> Iterator[Any]:
    """By halves, since no one loop can take iterables of several types."""
    if _is_variable(iterables):
        return _flattened(iter(iterables))
    if len(iterables) < 2:
        return each(iterables[0] if iterables else ())
    half = len(iterables) // 2
    return _in_turn(_chained(iterables[:half]), _chained(iterables[half:]))


lowers((itertools.chain, "*"))(lambda iterables: apply(itertools.chain.from_iterable, iterables))


def _in_turn(first: Iterator[Any], second: Iterator[Any]) -> Iterator[Any]:
    yield from first
    yield from second


@implements_iterator(itertools.chain.from_iterable)
def from_iterable(iterable: Any, /) -> Iterator[Any]:
    return _chained(iterable) if isinstance(iterable, tuple) else _flattened(iterator_of(iterable))


def _flattened(iterables: Iterator[Any]) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@implements_iterator(itertools.compress)
def compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    return _compressed(iterator_of(data), iterator_of(selectors))


def _compressed(items: Iterator[Any], selectors: Iterator[Any]) -> Iterator[Any]:
    for item in items:
        selector = take(selectors)
        if selector is None:
            return
        if selector[0]:
            yield item


@implements_iterator(itertools.dropwhile)
def dropwhile(predicate: Any, iterable: Iterable[Any], /) -> Iterator[Any]:
    return _dropped(predicate, iterator_of(iterable))


def _dropped(predicate: Any, items: Iterator[Any]) -> Iterator[Any]:
    dropping = True
    for item in items:
        dropping = dropping and bool(predicate(item))
        if not dropping:
            yield item


@implements_iterator(itertools.takewhile)
def takewhile(predicate: Any, iterable: Iterable[Any], /) -> Iterator[Any]:
    return _taken(predicate, iterator_of(iterable))


def _taken(predicate: Any, items: Iterator[Any]) -> Iterator[Any]:
    for item in items:
        if not predicate(item):
            return
        yield item


@implements_iterator(itertools.filterfalse)
def filterfalse(function: Any, iterable: Iterable[Any], /) -> Iterator[Any]:
    return _rejected(bool if function is None else function, iterator_of(iterable))


def _rejected(predicate: Any, items: Iterator[Any]) -> Iterator[Any]:
    for item in items:
        if not predicate(item):
            yield item


@implements_iterator(itertools.islice)
def islice(iterable: Iterable[Any], /, *bounds: Any) -> Iterator[Any]:
    if not 1 <= len(bounds) <= 3:
        unsupported("without two to four arguments")
    given = slice(*bounds)
    start = 0 if given.start is None else index(given.start)
    stop = _ENDLESS if given.stop is None else index(given.stop)
    step = 1 if given.step is None else index(given.step)
    if start < 0 or stop < 0:
        raise ValueError("Indices for islice() must be None or an integer: 0 <= x <= sys.maxsize.")
    if step < 1:
        raise ValueError("Step for islice() must be a positive integer or None.")
    return _sliced(iterator_of(iterable), start, stop, step)


def _sliced(items: Iterator[Any], wanted: int, stop: int, step: int) -> Iterator[Any]:
    """It uses up the items before `start` and before `stop`, even those that follow the last one that it gives."""
    at, end = 0, max(wanted, stop)
    while at < end:
        got = take(items)
        if got is None:
            return
        at += 1
        if at > wanted:
            wanted += min(step, stop - wanted)
            yield got[0]


@implements_iterator(itertools.pairwise)
def pairwise(iterable: Iterable[Any], /) -> Iterator[Any]:
    return _neighbours(iterator_of(iterable))


def _neighbours(items: Iterator[Any]) -> Iterator[Any]:
    first = take(items)
    if first is None:
        return
    before = first[0]
    for item in items:
        yield before, item
        before = item


@implements_iterator(itertools.starmap)
def starmap(function: Any, iterable: Iterable[Any], /) -> Iterator[Any]:
    return _spread(function, iterator_of(iterable))


def _spread(function: Any, rows: Iterator[Any]) -> Iterator[Any]:
    for row in rows:
        yield function(*row)


@implements_iterator(itertools.zip_longest)
def zip_longest(*iterables: Any, fillvalue: Any = None) -> Iterator[Any]:
    return _padded_rows(iterators_of(iterables), fillvalue)


def _padded_rows(iterators: tuple[Any, ...], fill: Any) -> Iterator[Any]:
    while True:
        found, row = _padded_row(iterators, fill)
        if not found:
            return
        yield row


def _padded_row(iterators: tuple[Any, ...], fill: Any) -> tuple[bool, tuple[Any, ...]]:
    if not iterators:
        return False, ()
    got = take(iterators[0])
    found, rest = _padded_row(iterators[1:], fill)
    return found or got is not None, (fill if got is None else got[0], *rest)


# Several iterators over one pass


@implements_iterator(itertools.groupby)
def groupby(iterable: Iterable[Any], key: Any = None) -> Iterator[Any]:
    return _groups(iterator_of(iterable), key, [], [0])


def _look_ahead(items: Iterator[Any], key: Any, ahead: list[Any]) -> bool:
    """Whether there is an item that no group has given yet. `ahead` then holds it, after its key."""
    if not ahead and (got := take(items)) is not None:
        ahead.append((got[0] if key is None else key(got[0]), got[0]))
    return bool(ahead)


def _groups(items: Iterator[Any], key: Any, ahead: list[Any], latest: list[int]) -> Iterator[Any]:
    """`latest` has the number of the one group that may still give items."""
    while _look_ahead(items, key, ahead):
        label = ahead[0][0]
        yield label, as_instance(_class_of_groups(), _group(items, key, ahead, label, latest, latest[0]))
        latest[0] += 1
        while _look_ahead(items, key, ahead) and is_match(label, ahead[0][0]):
            ahead.pop()


@intrinsic
def _class_of_groups() -> Any:
    """It has no public name."""


lowers(_class_of_groups)(lambda: Static(type(next(itertools.groupby([0]))[1])))


def _group(
    items: Iterator[Any], key: Any, ahead: list[Any], label: Any, latest: list[int], number: int
) -> Iterator[Any]:
    while latest[0] == number and _look_ahead(items, key, ahead) and is_match(label, ahead[0][0]):
        yield ahead.pop()[1]


@intrinsic
def _class_of_branches() -> Any:
    """It has no public name."""


lowers(_class_of_branches)(lambda: Static(type(itertools.tee(())[0])))


def tee(iterable: Iterable[Any], n: int = 2, /) -> tuple[Any, ...]:
    if n < 0:
        raise ValueError("n must be >= 0")
    if isinstance(iterable, _class_of_branches()):
        unsupported("for what `tee` gave, which it treats differently in different versions of Python")
    sources = copies(iterator_of(iterable), n)
    if _is_variable(sources):
        unsupported("unless the length of its tuples is a constant")
    return _branches(sources, deque(), [0] * n)


lowers(itertools.tee)(takes_anything(compiled(tee)))


def _branches(sources: tuple[Any, ...], waiting: deque[Any], places: list[int]) -> tuple[Any, ...]:
    if not sources:
        return ()
    last = as_instance(_class_of_branches(), _branch(sources[0], waiting, places, len(sources) - 1))
    return (*_branches(sources[1:], waiting, places), last)


def _branch(items: Iterator[Any], waiting: deque[Any], places: list[int], number: int) -> Iterator[Any]:
    """`waiting` has the items that some branch has yet to give, and `places` how many each has given."""
    while True:
        at = places[number] - min(places)
        if at == len(waiting):
            got = take(items)
            if got is None:
                return
            waiting.append(got[0])
        item = waiting[at]
        places[number] += 1
        if at == 0 and min(places) == places[number]:
            waiting.popleft()
        yield item


# Selections. Each steps a list of positions through its values in order.


def _selections(pools: tuple[Any, ...], positions: list[int], step: Any, more: bool) -> Iterator[Any]:
    while more:
        yield _selected(pools, positions, 0)
        more = step(pools, positions)


def _selected(pools: tuple[Any, ...], positions: list[int], k: int) -> tuple[Any, ...]:
    if _is_variable(pools):
        return tuple([pool[positions[at]] for at, pool in enumerate(pools)])
    return (pools[k][positions[k]], *_selected(pools, positions, k + 1)) if k < len(pools) else ()


def _lists_of(iterables: tuple[Any, ...]) -> tuple[Any, ...]:
    if _is_variable(iterables):
        return tuple([list(iterable) for iterable in iterables])
    return (list(iterables[0]), *_lists_of(iterables[1:])) if iterables else ()


def _lengths_of(pools: tuple[Any, ...]) -> tuple[int, ...]:
    if _is_variable(pools):
        return tuple([len(pool) for pool in pools])
    return (len(pools[0]), *_lengths_of(pools[1:])) if pools else ()


def _pools(pool: list[Any], r: int) -> tuple[Any, ...]:
    if r < 0:
        raise ValueError("r must be non-negative")
    return copies(pool, r)


@implements_iterator(itertools.product)
def product(*iterables: Any, repeat: int = 1) -> Iterator[Any]:
    return _product_of(iterables, repeat=repeat)


@lowers((itertools.product, "*"))
def _product_of_many(iterables: Term, **keywords: Term) -> Term:
    return compiled(as_instance)(Static(itertools.product), compiled(_product_of)(iterables, **keywords))


def _product_of(iterables: tuple[Any, ...], *, repeat: int = 1) -> Iterator[Any]:
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    times = len(copies(None, repeat))
    pools = _lists_of(iterables) * times if times else ()
    return _selections(pools, [0] * len(pools), _next_in_product, 0 not in _lengths_of(pools))


def _next_in_product(pools: tuple[Any, ...], positions: list[int]) -> bool:
    lengths, k = _lengths_of(pools), len(pools) - 1
    while k >= 0 and positions[k] + 1 == lengths[k]:
        positions[k] = 0
        k -= 1
    if k >= 0:
        positions[k] += 1
    return k >= 0


@implements_iterator(itertools.combinations)
def combinations(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    pool = list(iterable)
    pools = _pools(pool, r)
    return _selections(pools, list(range(len(pools))), _next_combination, len(pools) <= len(pool))


@implements_iterator(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    pool = list(iterable)
    pools = _pools(pool, r)
    return _selections(pools, [0] * len(pools), _next_multiset, not pools or bool(pool))


def _next_combination(pools: tuple[Any, ...], positions: list[int]) -> bool:
    return bool(pools) and _next_ascending(positions, len(pools[0]), 1)


def _next_multiset(pools: tuple[Any, ...], positions: list[int]) -> bool:
    return bool(pools) and _next_ascending(positions, len(pools[0]), 0)


def _next_ascending(positions: list[int], size: int, gap: int) -> bool:
    """Each position is at least `gap` more than the one before."""
    k, greatest = len(positions) - 1, size - 1
    while k >= 0 and positions[k] == greatest:
        k, greatest = k - 1, greatest - gap
    if k >= 0:
        positions[k] += 1
        for later in range(k + 1, len(positions)):
            positions[later] = positions[later - 1] + gap
    return k >= 0


@implements_iterator(itertools.permutations)
def permutations(iterable: Iterable[Any], r: int | None = None) -> Iterator[Any]:
    pool = list(iterable)
    size = len(iterable if isinstance(iterable, (str, bytes)) else pool)  # A constant string's is a constant.
    pools = _pools(pool, size if r is None else r)
    return _selections(pools, list(range(len(pool))), _next_permutation, len(pools) <= len(pool))


def _next_permutation(pools: tuple[Any, ...], positions: list[int]) -> bool:
    """The positions that are not in use follow the others, in ascending order."""
    _reverse_from(positions, len(pools))
    k = len(positions) - 2
    while k >= 0 and positions[k] > positions[k + 1]:
        k -= 1
    if k >= 0:
        other = len(positions) - 1
        while positions[other] < positions[k]:
            other -= 1
        positions[k], positions[other] = positions[other], positions[k]
        _reverse_from(positions, k + 1)
    return k >= 0


def _reverse_from(positions: list[int], low: int) -> None:
    high = len(positions) - 1
    while low < high:
        positions[low], positions[high] = positions[high], positions[low]
        low, high = low + 1, high - 1
