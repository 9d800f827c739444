"""Answer Numba's requests from a pack's entry table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numba.core.registry import cpu_target

from . import loading
from .entry_table import EntryTable
from .fingerprint import Unstorable
from .hooks import Loop
from .origins import full_name
from .requests import Request, digest


class EntryReference(NamedTuple):
    """The key of the entry that a Numba code library belongs to, and the items that its data refers to."""

    key: str
    items: Sequence[object]


def loop_key(inner_key: str, kind: str, shape: tuple[object, ...]) -> str:
    return digest(inner_key, kind, shape)


class Server:
    def __init__(self, entry_table: EntryTable, warn: Callable[[str], None]) -> None:
        self.entry_table = entry_table
        self.entry_of: dict[Any, EntryReference] = {}
        #: The symbol for want of which an entry could not be loaded.
        self.lacking: dict[Request, str] = {}
        self._warn = warn
        #: The JIT would have compiled the callees of each served function, with options inherited from it, and
        #: would go on using those results. By dispatcher and overload, these are their keys.
        self._implied: dict[tuple[object, str], str] = {}

    def wants(self, function: Any) -> bool:
        return full_name(function) in self.entry_table.names

    def load(self, request: Request) -> Any:
        try:
            return self._load(request)
        except Unstorable:
            return None
        except loading.MissingSymbol as symbol:
            self.lacking[request] = str(symbol)
            return None
        except Exception as error:
            self._give_up(request.name, error)
            return None

    def _load(self, request: Request) -> Any:
        if request.slot not in self.entry_table.slots:
            return None
        overload, own_key, items, _ = request.identity
        for key in (self._implied.get((request.owner, overload)), own_key):
            if key is None or key not in self.entry_table.entries:
                continue
            payload = loading.unpack(self.entry_table.entries[key].data, items)
            if key != own_key and request.return_type not in (None, payload.signature.return_type):
                continue
            if tuple(payload.signature.args) != request.arguments and not payload.objectmode:
                continue
            result = loading.load_function(payload)
            self.entry_of[result.library] = EntryReference(key, items)
            for callee, callee_overload, callee_key in payload.callees:
                self._implied.setdefault((callee, callee_overload), callee_key)
            return result
        return None

    def outdates(self, request: Request) -> bool:
        try:
            return request.slot in self.entry_table.slots
        except Unstorable:
            return False

    def unserved(self, request: Request) -> None:
        pass

    def save(self, request: Request, result: Any) -> None:
        pass

    def owns(self, library: Any) -> bool:
        return library in self.entry_of

    def loop(self, loop: Loop, build: Callable[[], Any]) -> Any:
        inner = self.entry_of[loop.inner]
        key = loop_key(inner.key, loop.kind, loop.shape)
        if entry := self.entry_table.entries.get(key):
            try:
                info = loading.load_loop(loading.unpack(entry.data, inner.items), loop.environment)
            except Exception as error:
                self._give_up(entry.name, error)
            else:
                self.entry_of[info.library] = EntryReference(key, inner.items)
                return info
        # Building a loop relies on what compiling its kernel would have set up.
        cpu_target.target_context.refresh()
        return build()

    def _give_up(self, name: str, error: Exception) -> None:
        self.entry_table = EntryTable()
        self._warn(f"loading {name} failed ({error!r}); build the pack again")
