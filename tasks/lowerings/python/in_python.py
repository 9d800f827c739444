"""Builtins, list methods and `math` functions that are simplest in the Python that kernels are written in.

None of this runs as it stands: it is compiled into the kernels that use it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import eq, index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import intrinsic, unsupported
from kernelyard.tasks.model.limit_errors import BeyondInt64, BeyondTypes

TWO_NANS = "only their identity could tell whether two NaNs match"

# Builtins


def total(items: Iterable[Any], start: Any) -> Any:
    return sum((item for item in items), start)


def any_of(items: Iterable[Any], /) -> bool:
    found = False
    for item in items:
        if item:
            found = True
            break
    return found


def all_of(items: Iterable[Any], /) -> bool:
    return not any(not item for item in items)


@intrinsic
def is_match(item: Any, wanted: Any) -> bool:
    """Containers look for the same object, and only then for an equal one."""
    return item is wanted or bool(item == wanted)


def contains(items: Iterable[Any], wanted: Any) -> bool:
    return any(is_match(item, wanted) for item in items)


def range_contains(steps: range, wanted: Any) -> bool:
    if isinstance(wanted, (float, np.floating)):
        return bool(abs(float(wanted)) < 2.0**63 and wanted.is_integer()) and _has_int(steps, int(wanted))
    return _has_int(steps, int(wanted)) if isinstance(wanted, (int, np.integer)) else contains(steps, wanted)


def _has_int(steps: range, n: int) -> bool:
    if steps.stop == 2**63 - 1 and n >= steps.stop:  # A greater stop is kept as this one.
        raise BeyondInt64("a Python int does not fit in 64 bits")
    between = steps.start <= n < steps.stop if steps.step > 0 else steps.stop < n <= steps.start
    return between and n % steps.step == steps.start % steps.step


def part_of_range(steps: range, part: slice) -> range:
    start, stop, step = part.indices(len(steps))
    return range(steps.start + start * steps.step, steps.start + stop * steps.step, step * steps.step)


def slice_indices(part: slice, length: int, /) -> tuple[int, int, int]:
    length, step = index(length), 1 if part.step is None else index(part.step)
    if length < 0:
        raise ValueError("length should not be negative")
    if step == 0:
        raise ValueError("slice step cannot be zero")
    low, high = (0, length) if step > 0 else (-1, length - 1)
    start = (low if step > 0 else high) if part.start is None else _clamped(index(part.start), length, low, high)
    stop = (high if step > 0 else low) if part.stop is None else _clamped(index(part.stop), length, low, high)
    return start, stop, step


def _clamped(bound: int, length: int, low: int, high: int) -> int:
    return max(bound + length, low) if bound < 0 else min(bound, high)


def extreme(items: Iterable[Any], better: Callable[[Any, Any], Any], key: Any, default: tuple[Any, ...]) -> Any:
    found = False
    for item in items:
        rank = item if key is None else key(item)
        if not found or better(rank, best_rank):  # type: ignore[has-type]  # noqa: F821
            found, best, best_rank = True, item, rank  # noqa: F841
    if found:
        return best
    if not default:
        raise ValueError("the iterable argument is empty")
    return default[0]


def round_int(x: int, digits: int) -> int:
    if digits >= 0:
        return x
    if digits < -18:
        if digits == -19 and abs(x) > 5 * 10**18:
            raise BeyondInt64("a Python int does not fit in 64 bits")
        return 0
    unit: int = 10 ** abs(digits)
    quotient, rest = divmod(x, unit)
    return (quotient + (2 * rest > unit or (2 * rest == unit and quotient % 2 == 1))) * unit


def modular_power(base: int, exponent: int, modulus: int) -> int:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    if exponent < 0:
        size = abs(modulus)
        rest, other, inverse, following = base % size, size, 1, 0
        while other:
            quotient = rest // other
            rest, other = other, rest - quotient * other
            inverse, following = following, (inverse - quotient * following) % size
        if rest != 1:
            raise ValueError("base is not invertible for the given modulus")
        base, exponent = inverse % size, -exponent
    result = 1
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base = base * base % modulus
        exponent >>= 1
    return result % modulus


def bit_length(x: int) -> int:
    if not isinstance(x, int):
        unsupported("for anything but a Python int")
    length = 0
    while x != 0:
        x = x >> 1 if x > 0 else x + 1 >> 1
        length += 1
    return length


# Lists


@intrinsic
def reserve(items: list[Any], more: Iterable[Any], times: int = 1) -> None:
    """Make room for the items of `more`, `times` over. A list that cannot fit then raises before it fills memory."""


def extend(items: list[Any], more: Any) -> None:
    reserve(items, more)
    if isinstance(more, list):  # It may be the same list.
        for k in range(len(more)):
            items.append(more[k])
    else:
        for item in more:
            items.append(item)


def to_list(items: Iterable[Any] = (), /) -> list[Any]:
    made: list[Any] = []
    reserve(made, items)
    for item in items:
        made.append(item)
    return made


def to_short_list(items: Iterable[Any]) -> list[Any]:
    """A short comprehension is unrolled, so its length stays known at compile time."""
    return [item for item in items]  # noqa: C416


def mapped(function: Any, items: Iterable[Any], *extra: Any) -> list[Any]:
    return [function(item, *extra) for item in items]


def concatenate(first: list[Any], second: list[Any]) -> list[Any]:
    if not isinstance(second, list):
        unsupported("for a list and something else")
    return chained(first, second)


def chained(first: Iterable[Any], second: Iterable[Any]) -> list[Any]:
    joined = list(first)
    joined.extend(second)
    return joined


def repeat(items: list[Any], count: int) -> list[Any]:
    made: list[Any] = []
    reserve(made, items, count)
    for _ in range(count if items else 0):
        for item in items:
            made.append(item)
    return made


def repeat_in_place(items: list[Any], count: int) -> None:
    if count <= 0:
        clear(items)
    elif items:
        reserve(items, items, count - 1)
        for k in range(len(items) * (count - 1)):
            items.append(items[k])


def take(items: list[Any], first: int, count: int, step: int) -> list[Any]:
    return [items[first + k * step] for k in range(count)]


def assign_slice(items: list[Any], new: list[Any], first: int, count: int, step: int) -> None:
    if step != 1 and len(new) != count:
        raise ValueError(f"attempt to assign sequence of size {len(new)} to extended slice of size {count}")
    for k in range(min(count, len(new))):
        items[first + k * step] = new[k]
    if len(new) > count:
        after = items[first + count :]
        delete_slice(items, first + count, len(after), 1)
        items.extend(new[count:])
        items.extend(after)
    else:
        delete_slice(items, first + len(new), count - len(new), 1)


def delete_slice(items: list[Any], first: int, count: int, step: int) -> None:
    if count:
        first, step = (first, step) if step > 0 else (first + (count - 1) * step, -step)
        kept = first
        for k in range(first, len(items)):
            if (k - first) % step or (k - first) // step >= count:
                items[kept] = items[k]
                kept += 1
        for _ in range(count):
            items.pop()


def find(items: Any, wanted: Any, start: int = 0, stop: int = 2**62, /) -> int:
    start, stop = [max(index(bound) + len(items), 0) if bound < 0 else index(bound) for bound in (start, stop)]
    for k in range(start, min(stop, len(items))):
        if is_match(items[k], wanted):
            return k
    raise ValueError("the value is not in the sequence")


def count(items: list[Any], wanted: Any, /) -> int:
    return sum(1 for item in items if is_match(item, wanted))


def remove(items: list[Any], wanted: Any, /) -> None:
    del items[find(items, wanted)]


def clear(items: list[Any]) -> None:
    while items:
        items.pop()


def reverse(items: list[Any]) -> None:
    for k in range(len(items) // 2):
        items[k], items[-1 - k] = items[-1 - k], items[k]


@intrinsic
def are_alike(first: Any, second: Any) -> bool:
    """Whether two items leave their sequences equal. Two NaNs are taken to be two objects."""
    return first is second or bool(first == second)


@intrinsic
def are_nans(first: Any, second: Any) -> bool:
    """Whether both are NaNs of one type, and so may be one object."""
    raise NotImplementedError


def compare(function: Callable[[Any, Any], Any], first: list[Any], second: list[Any]) -> Any:
    """By the first items that differ, or else by the lengths.

    Two NaNs make the answer false, unless they are one object. So it is certain if it is false without them too.
    """
    if function is eq and len(first) != len(second):
        return False
    same, doubtful = 0, False
    while same < min(len(first), len(second)):
        if not are_alike(first[same], second[same]):
            if not are_nans(first[same], second[same]):
                break
            doubtful = True
        same += 1
    if same == min(len(first), len(second)):
        answer = function(len(first), len(second))
    else:
        answer = False if function is eq else function(first[same], second[same])
    if doubtful and answer:
        raise BeyondTypes(TWO_NANS)
    return False if doubtful else answer


def sort(items: list[Any], *, key: Any = None, reverse: bool = False) -> None:
    if key is None:
        _merge_sort(items, lambda item: item, reverse)
    else:
        pairs = [(key(item), item) for item in items]
        _merge_sort(pairs, lambda pair: pair[0], reverse)
        for k, pair in enumerate(pairs):
            items[k] = pair[1]


def _merge_sort(items: list[Any], rank: Callable[[Any], Any], reverse: bool) -> None:
    """Stable, and from the bottom up."""
    n, width = len(items), 1
    while width < n:
        runs = to_list(items)
        for start in range(0, n, 2 * width):
            middle, end = min(start + width, n), min(start + 2 * width, n)
            left, right = start, middle
            for k in range(start, end):
                from_right = left == middle
                if not from_right and right < end:
                    x, y = rank(runs[left]), rank(runs[right])
                    if x != x or y != y:
                        raise BeyondTypes("a list with a NaN has no order: sort an array instead")
                    from_right = bool(x < y if reverse else y < x)
                items[k] = runs[right if from_right else left]
                right += from_right
                left += not from_right
        width *= 2


def in_order(items: Iterable[Any], /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    ordered = list(items)
    sort(ordered, key=key, reverse=reverse)
    return ordered


# math


def gcd(*integers: int) -> int:
    result = 0
    for integer in integers:
        other = index(integer)
        while other:
            result, other = other, result % other
    return abs(result)


def lcm(*integers: int) -> int:
    result = 1
    for integer in integers:
        other = index(integer)
        result = abs(result // gcd(result, other) * other) if result and other else 0
    return result


def perm(n: int, k: int | None = None, /) -> int:
    n = index(n)
    k = n if k is None else index(k)
    if n < 0 or k < 0:
        raise ValueError("not defined for negative values")
    result = int(k <= n)
    for factor in range(n, n - k if k <= n else n, -1):
        result *= factor
    return result


def factorial(n: int, /) -> int:
    return perm(n)


def comb(n: int, k: int, /) -> int:
    n, k = index(n), index(k)
    if n < 0 or k < 0:
        raise ValueError("not defined for negative values")
    result = int(k <= n)
    for j in range(min(k, n - k)):
        shared = gcd(result, j + 1)  # Dividing first keeps every step below the result.
        result = result // shared * ((n - j) // ((j + 1) // shared))
    return result


def isqrt(n: int, /) -> int:
    n = index(n)
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    root = int(float(n) ** 0.5)
    return root - 1 if root > 0 and root > n // root else root


def prod(items: Iterable[Any], /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


def isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    a, b, rel_tol, abs_tol = float(a), float(b), float(rel_tol), float(abs_tol)
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    gap, infinity = abs(b - a), float("inf")
    finite = abs(a) < infinity and abs(b) < infinity
    return a == b or (finite and (gap <= abs(rel_tol * a) or gap <= abs(rel_tol * b) or gap <= abs_tol))
