"""What strings do most often, in the Python that kernels are written in. Each takes `str` or `bytes`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import eq
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import intrinsic, out_of_line, trusted

_LATIN_1 = "".join(map(chr, range(256)))


@intrinsic
def codes(text: Any) -> Any:
    """Its code points or bytes. In a kernel they are an array."""
    return list(text if isinstance(text, bytes) else map(ord, text))


@intrinsic
def like(model: Any, made: Any) -> Any:
    """A string of the model's class: from a new array of codes, or from a string that must be of that class too."""


@intrinsic
def by_python(name: str, text: Any) -> Any:
    """Python's own method, which knows all of Unicode."""


@trusted
def _matches_at(whole: Any, part: Any, start: int) -> bool:
    count = 0
    while count < len(part) and whole[start + count] == part[count]:
        count += 1
    return count == len(part)


@trusted
def compare(function: Callable[[Any, Any], bool], first: Any, second: Any) -> bool:
    x, y = codes(first), codes(second)
    if function is eq:
        return len(x) == len(y) and _matches_at(x, y, 0)
    same = 0
    while same < min(len(x), len(y)) and x[same] == y[same]:
        same += 1
    return function(len(x), len(y)) if same == min(len(x), len(y)) else function(int(x[same]), int(y[same]))


def repeat(text: Any, count: int) -> Any:
    x = codes(text)
    made = np.empty((max(count, 0) if text else 0, len(x)), x.dtype)
    for k in range(len(made)):
        made[k] = x
    return like(text, made.reshape(made.size))


def take(text: Any, steps: slice) -> Any:
    return like(text, codes(text)[steps].copy())


def character(code: int) -> Any:
    if not 0 <= code < 0x110000:
        raise ValueError("chr() arg not in range(0x110000)")
    return _LATIN_1[code] if code < 256 else like("", np.full(1, code, np.uint32))


@out_of_line
@trusted
def decimal(negative: bool, magnitude: Any) -> Any:
    digits, start = np.empty(21, np.uint32), 21
    while start == 21 or magnitude:
        start -= 1
        digits[start] = 48 + magnitude % 10
        magnitude //= 10
    digits[start - 1] = 45
    return like("", digits[start - negative :])


@trusted
def integer(text: Any) -> Any:
    x, value = codes(text), 0
    plain = 0 < len(x) <= 18
    for k in range(len(x) * plain):
        plain &= 48 <= int(x[k]) <= 57
        value = 10 * value + int(x[k]) % 16
    return value if plain else int(text, 10)


# Searching


def _bounds(length: int, start: int, end: int) -> tuple[int, int]:
    """Unlike a slice's, the start may lie beyond the end of the string. Not even an empty string is found there."""
    return max(start + length, 0) if start < 0 else start, max(end + length, 0) if end < 0 else min(end, length)


def find(text: Any, part: Any, start: int = 0, end: int = 2**62) -> int:
    at, end = _bounds(len(text), start, end)
    while at <= end - len(part) and not _matches_at(codes(text), codes(part), at):
        at += 1
    return at if at <= end - len(part) else -1


def rfind(text: Any, part: Any, start: int = 0, end: int = 2**62) -> int:
    start, end = _bounds(len(text), start, end)
    at = end - len(part)
    while at >= start and not _matches_at(codes(text), codes(part), at):
        at -= 1
    return at if at >= start else -1


def index(text: Any, part: Any, start: int = 0, end: int = 2**62) -> int:
    if (at := find(text, part, start, end)) < 0:
        raise ValueError("substring not found")
    return at


def contains(text: Any, part: Any) -> bool:
    return find(text, part) >= 0


def count(text: Any, part: Any, start: int = 0, end: int = 2**62) -> int:
    found = 0
    while (at := find(text, part, start, end)) >= 0:
        found, start = found + 1, at + max(len(part), 1)
    return found


def startswith(text: Any, part: Any, start: int = 0, end: int = 2**62) -> bool:
    start, end = _bounds(len(text), start, end)
    return start <= end - len(part) and _matches_at(codes(text), codes(part), start)


def endswith(text: Any, part: Any, start: int = 0, end: int = 2**62) -> bool:
    start, end = _bounds(len(text), start, end)
    return start <= end - len(part) and _matches_at(codes(text), codes(part), end - len(part))


# Splitting and joining


def _is_blank(text: Any, code: int) -> bool:
    if code == 32 or 9 <= code <= 13 or isinstance(text, bytes):
        return code == 32 or 9 <= code <= 13
    return 28 <= code <= 31 if code < 128 else by_python("isspace", chr(code))


def _is_stripped(text: Any, at: int, characters: Any) -> bool:
    return _is_blank(text, int(codes(text)[at])) if characters is None else text[at : at + 1] in characters


def lstrip(text: Any, characters: Any = None) -> Any:
    start = 0
    while start < len(text) and _is_stripped(text, start, characters):
        start += 1
    return text[start:]


def rstrip(text: Any, characters: Any = None) -> Any:
    end = len(text)
    while end and _is_stripped(text, end - 1, characters):
        end -= 1
    return text[:end]


def strip(text: Any, characters: Any = None) -> Any:
    return rstrip(lstrip(text, characters), characters)


def split(text: Any, separator: Any = None, limit: int = -1) -> list[Any]:
    parts, start = [], 0
    if separator is None:
        for at in range(len(text) + 1):
            if at == len(text) or _is_stripped(text, at, None):
                if start < at:
                    parts.append(text[start:at])
                start = at + 1
        return parts
    if not separator:
        raise ValueError("empty separator")
    while len(parts) != limit and (at := find(text, separator, start)) >= 0:
        parts.append(text[start:at])
        start = at + len(separator)
    parts.append(text[start:])
    return parts


def join(separator: Any, items: Iterable[Any]) -> Any:
    joined, later = separator[:0], False
    for item in items:
        joined = (joined + separator if later and separator else joined) + like(separator, item)
        later = True
    return joined


def replace(text: Any, old: Any, new: Any, limit: int = -1) -> Any:
    made, done, start = text[:0], 0, 0
    while limit and (at := find(text, old, start)) >= 0:
        made = made + text[done:at] + new
        done, start, limit = at + len(old), at + max(len(old), 1), max(limit - 1, -1)
    return made + text[done:] if start else text


# Classes of characters. Beyond ASCII, these ask Python.


def _is_ascii(text: Any) -> bool:
    highest = 0
    for code in codes(text):
        highest |= int(code)
    return highest < 128


def _count_between(text: Any, first: str, last: str) -> int:
    return sum(ord(first) <= int(code) <= ord(last) for code in codes(text))


def isdigit(text: Any) -> Any:
    return 0 < _count_between(text, "0", "9") == len(text) if _is_ascii(text) else by_python("isdigit", text)


def _letters(text: Any) -> int:
    return _count_between(text, "a", "z") + _count_between(text, "A", "Z")


def isalpha(text: Any) -> Any:
    return 0 < _letters(text) == len(text) if _is_ascii(text) else by_python("isalpha", text)


def isalnum(text: Any) -> Any:
    if not _is_ascii(text):
        return by_python("isalnum", text)
    return 0 < _letters(text) + _count_between(text, "0", "9") == len(text)


def isupper(text: Any) -> Any:
    return 0 < _count_between(text, "A", "Z") == _letters(text) if _is_ascii(text) else by_python("isupper", text)


def islower(text: Any) -> Any:
    return 0 < _count_between(text, "a", "z") == _letters(text) if _is_ascii(text) else by_python("islower", text)


def isspace(text: Any) -> bool:
    return bool(text) and not lstrip(text)


@trusted
def _with_case(text: Any, first: str) -> Any:
    """With the letters from `first` on in the other case."""
    x = codes(text)
    made = np.empty_like(x)
    for k in range(len(x)):
        made[k] = int(x[k]) ^ 32 * (0 <= int(x[k]) - ord(first) < 26)
    return like(text, made)


def upper(text: Any) -> Any:
    return _with_case(text, "a") if _is_ascii(text) else by_python("upper", text)


def lower(text: Any) -> Any:
    return _with_case(text, "A") if _is_ascii(text) else by_python("lower", text)
