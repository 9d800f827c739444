"""What a docstring in NumPy's or Google's style says of the parameters' types."""

from __future__ import annotations

import re
from typing import NamedTuple

_NUMPY_STYLE = re.compile(r"^[ \t]*(\w+(?:, *\w+)*) *: +(\S.*)$", re.MULTILINE)
_GOOGLE_STYLE = re.compile(r"^[ \t]*(\w+) \((.*?)\):", re.MULTILINE)
_RESULTS = re.compile(r"^\s*(Returns?|Yields):?\s*$", re.MULTILINE)
#: From here on, a line is about the default.
_DEFAULT = re.compile(r"[,(\s]*\b(optional|default).*")
_ARRAY = re.compile(r"array|matrix|vector")
_SCALAR = re.compile(r"(?<![a-z])(u?int(?:8|16|32|64)|float(?:32|64)|complex(?:64|128)|int|float|complex|bool|str)")


class Described(NamedTuple):
    #: As a signature spells it. For an array, that of its elements. Empty if the text has none.
    scalar: str
    is_array: bool
    #: Zero if the text does not say.
    ndim: int
    #: Whether it is a tuple or a list of such things, and which.
    container: str


def described_parameters(docstring: str) -> dict[str, Described]:
    text = _RESULTS.split(docstring)[0]
    found: dict[str, Described] = {}
    for names, words in (*_NUMPY_STYLE.findall(text), *_GOOGLE_STYLE.findall(text)):
        if described := _described(_DEFAULT.sub("", words.lower())):
            found = dict.fromkeys(re.findall(r"\w+", names), described) | found
    return found


def _described(words: str) -> Described | None:
    alternatives = words.split(" or ")
    if len({bool(_ARRAY.search(each)) for each in alternatives if not each.startswith(("none", "list"))}) > 1:
        return None
    is_array = bool(_ARRAY.search(words))
    scalar = _SCALAR.search(words) if is_array or "(" in words else _SCALAR.match(words)
    if not scalar and not is_array:
        return None
    rank = re.search(r"ndim *= *(\d)|\b(\d)-?d(?:im\w*)?\b", words)
    shape = re.search(r"shape[ =:]*[(\[]([^)\].]*)[)\]]", words)
    ndim = int(rank[1] or rank[2]) if rank else len(shape[1].strip(", ").split(",")) if shape else 0
    container = re.match(r"(tuple|list)(\(|\[| of)", words)
    return Described(scalar[1] if scalar else "", is_array, ndim, container[1] if container else "")
