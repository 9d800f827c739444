"""Pass Numba's `typed.List` and `typed.Dict` through plain copies, and give them the kernel's changes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

#: The names of the types whose numbers are Python's own.
_PLAIN = "bool", "int64", "float64", "complex128"


def is_typed(value: object) -> bool:
    typed = sys.modules.get("numba.typed")
    return typed is not None and type(value) in (typed.List, typed.Dict)


def holds_one(value: object) -> bool:
    return any(map(holds_one, value)) if type(value) is tuple else is_typed(value)


class Copies:
    def __init__(self) -> None:
        #: By the address of its storage: each container, its copy, and what that held at first.
        self._made: dict[int, tuple[Any, Any, Any]] = {}

    def plain(self, value: Any, kind: Any = None) -> Any:
        """Numba gives Python's numbers for every width. `kind` has the width, which must choose the signature."""
        if type(value) is tuple:
            return tuple(map(self.plain, value, [None] * len(value) if kind is None else kind))
        if isinstance(value, int | float | complex) and kind is not None:
            name = getattr(kind, "type", kind).name  # An optional's is that of the number.
            return value if name in _PLAIN or name not in np.sctypeDict else np.sctypeDict[name](value)
        if not is_typed(value):
            return value
        address = value._opaque.data if value._typed else id(value)
        if address not in self._made:
            copy = self._copy(value)
            self._made[address] = value, copy, copy.copy()
        return self._made[address][1]

    def _copy(self, value: Any) -> Any:
        if not hasattr(value, "keys"):
            return [self.plain(item, value._dtype) for item in value] if value._typed else []
        kind = value._dict_type
        return {self.plain(key, kind.key_type): self.plain(item, kind.value_type) for key, item in value.items()}

    def original(self, value: Any) -> Any:
        """With each copy replaced by the container that it is of."""
        if type(value) is tuple:
            return tuple(map(self.original, value))
        is_container = type(value) in (list, dict)
        return (
            next((given for given, copy, _ in self._made.values() if copy is value), value) if is_container else value
        )

    def write_back(self) -> None:
        for given, copy, before in self._made.values():
            if isinstance(copy, list):
                self._write_list(given, copy, before)
            else:
                self._write_dict(given, copy, before)

    def _write_list(self, given: Any, copy: list[Any], before: list[Any]) -> None:
        for _ in range(len(before) - len(copy)):
            given.pop()
        for position, item in enumerate(copy):
            if position >= len(before):
                given.append(self._item(item, given._dtype if given._typed else None))
            elif item is not before[position]:
                given[position] = self._item(item, given._dtype)

    def _write_dict(self, given: Any, copy: dict[Any, Any], before: dict[Any, Any]) -> None:
        kept = [key for key in before if key in copy]
        if kept != [*copy][: len(kept)]:  # A key was deleted and added again, which moves it to the end.
            kept = []
        stays = set(kept)
        for key in before.keys() - stays:
            del given[key]
        for key, item in copy.items():
            if key not in stays or item is not before[key]:
                given[key] = self._item(item, given._dict_type.value_type if given._typed else None)

    def _item(self, value: Any, kind: Any) -> Any:
        """What to store in a container whose items have this type."""
        value, typed = self.original(value), sys.modules["numba.typed"]
        if type(value) is tuple:
            return tuple(map(self._item, value, [None] * len(value) if kind is None else kind))
        if type(value) is list:
            items = typed.List() if kind is None else typed.List.empty_list(kind.item_type)
            self._write_list(items, value, [])
            return items
        if type(value) is dict:
            entries = typed.Dict() if kind is None else typed.Dict.empty(kind.key_type, kind.value_type)
            self._write_dict(entries, value, {})
            return entries
        return value


def call(kernel: Callable[..., object], arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
    copies = Copies()
    plain, named = copies.plain(arguments), {name: copies.plain(value) for name, value in keywords.items()}
    try:
        return copies.original(kernel(*plain, **named))
    finally:
        copies.write_back()
