"""Notice a workload changing what Numba has already compiled into some function.

Numba keeps a compiled callee, and what an overload returned, whatever has since become of the values that they read.
A later caller would take in that old code, and be stored under a key that shows the new values.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from numba.core.dispatcher import Dispatcher

from kernelyard.tasks.numba.shipped.fingerprint import MARK, Fingerprint, Unstorable
from kernelyard.tasks.numba.shipped.origins import full_name
from kernelyard.tasks.numba.shipped.plain_data import own_attributes, plain_text
from kernelyard.tasks.numba.shipped.requests import Request


class ChangeWatch:
    def __init__(self) -> None:
        #: The texts that each function has had, by its id.
        self._texts: dict[int, set[str]] = defaultdict(set)
        #: What was first seen in an item, by its id and the part of it.
        self._first: dict[tuple[int, str | None], object] = {}
        #: Keeps the items alive, so that no id is used twice.
        self._items: list[object] = []

    def check(self, request: Request) -> None:
        """Raises Unstorable if the request reaches something that an earlier one saw with another value."""
        fingerprint = request.identity.fingerprint
        self._items.append(fingerprint.items)
        # Both run to their end, so that all of this request's values are noted.
        if reasons := [*self._changed_functions(request), *self._changed_objects(fingerprint)]:
            raise Unstorable(reasons[0])

    def _changed_functions(self, request: Request) -> Iterator[str]:
        fingerprint = request.identity.fingerprint
        stubs = set(map(id, fingerprint.stubs))
        for item, text in zip(fingerprint.items, fingerprint.texts, strict=True):
            if callable(item) and not isinstance(item, type) and id(item) not in stubs:
                texts = self._texts[id(item)]
                texts.add(re.sub(f"{MARK}(\\d+);", lambda found: str(id(fingerprint.items[int(found[1])])), text))
                afresh = item in (request.owner, request.function) and request.function not in fingerprint.recursive
                if len(texts) > 1 and not afresh:
                    yield f"an option or a global of {full_name(item)} changed after Numba had compiled that function"

    def _changed_objects(self, fingerprint: Fingerprint) -> Iterator[str]:
        for number, item in enumerate(fingerprint.items):
            for part, state in _parts(item, fingerprint.names):
                if self._first.setdefault((id(item), part), state) != state:
                    yield f"{fingerprint.path_to(number)} changed after Numba had compiled code that reads it"


def _parts(item: Any, names: set[str]) -> Iterator[tuple[str | None, object]]:
    """The settings in an item. Other values are left out, since they are mostly caches that compiling fills."""
    if isinstance(item, list):
        yield None, list(filter(None, map(plain_text, item)))
    elif isinstance(item, FunctionType | Dispatcher):
        yield from ((name, plain_text(value)) for name, value in own_attributes(item).items() if name in names)
    else:
        members = item if isinstance(item, dict) else own_attributes(item)
        members = {name: value for name, value in members.items() if isinstance(name, str)}
        yield None, {name: text for name, value in members.items() if (text := plain_text(value))}
        # A cache may gain a function, but only a setting has one replaced.
        yield from ((name, value) for name, value in members.items() if isinstance(value, FunctionType | Dispatcher))
