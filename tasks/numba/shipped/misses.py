"""Count a pack's hits and misses, and explain or refuse a miss as `KERNELYARD_PACKS` asks."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from numba.core.dispatcher import Dispatcher

from . import differences
from .activation import Tally
from .entry_table import EntryTable
from .fingerprint import Unstorable
from .hooks import Loop
from .origins import module_of
from .requests import Request
from .serving import Server

_MOST_SIGNATURES = 4


class CountingServer(Server):
    """A *miss* is a function of the pack's modules, or a loop around one, that no pack supplied."""

    def __init__(self, entry_table: EntryTable, warn: Callable[[str], None], tally: Tally) -> None:
        super().__init__(entry_table, warn)
        modules, self._refusals, self._counts, self._causes = tally
        self._prefixes = tuple(f"{module}." for module in modules)

    def wants(self, function: Any) -> bool:
        return super().wants(function) or f"{module_of(function)}.".startswith(self._prefixes)

    def load(self, request: Request) -> Any:
        result = super().load(request)
        self._counts["hits"] += result is not None
        return result

    def unserved(self, request: Request) -> None:
        if _mode() == "strict" and self._causes is None and not request.is_part_of_caller and _compiles(request):
            self.save(request, None)

    def save(self, request: Request, result: Any) -> None:
        if not request.is_part_of_caller:
            self._miss(lambda: (request.name, _spell(request), self._cause(request)))

    def loop(self, loop: Loop, build: Callable[[], Any]) -> Any:
        def missing() -> Any:
            name = self.entry_table.entries[self.entry_of[loop.inner].key].name if self.entry_table.entries else ""
            self._miss(lambda: (name, f"({loop.kind} loop)", "the pack has its kernel, but not this loop"))
            return build()

        info = super().loop(loop, missing)
        self._counts["hits"] += self.owns(info.library)
        return info

    def _miss(self, describe: Callable[[], tuple[str, str, str]]) -> None:
        self._counts["misses"] += 1
        if self._causes is None and _mode() not in ("explain", "strict"):
            return
        name, signature, cause = describe()
        message = f"the pack {__package__} missed {name}{signature}: {cause}"
        if self._causes is not None:
            self._causes[name, signature] = cause
        elif _mode() == "strict":
            raise RuntimeError(f"{message} (KERNELYARD_PACKS=strict)")
        else:
            print(message, file=sys.stderr)

    def _cause(self, request: Request) -> str:
        from .facts import SIGNATURE, facts_of

        if request in self.lacking:
            return f"its code needs {self.lacking[request]}, which this process lacks"
        try:
            now = facts_of(request)
        except Unstorable as reason:
            return str(reason)
        entries = (entry for entry in self.entry_table.entries.values() if entry.name == request.name)
        held = [differences.decode(entry.facts) for entry in entries if entry.facts]
        if alike := [facts for facts in held if facts[SIGNATURE] == now[SIGNATURE]]:
            nearest = min(alike, key=lambda facts: differences.distance(facts, now))
            return differences.changes(nearest, now) or "a type or an object that it reaches changed"
        if refusal := self._refusals.get(request.name):
            return f"the build could not store it: {refusal}"
        if not held:
            return "a new function, which the build did not compile"
        signatures = sorted({facts[SIGNATURE] for facts in held})
        more = f" and {len(signatures) - _MOST_SIGNATURES} more" * (len(signatures) > _MOST_SIGNATURES)
        return f"a new signature; the pack has {', '.join(signatures[:_MOST_SIGNATURES])}{more}"


def _mode() -> str:
    return os.environ.get("KERNELYARD_PACKS", "")


def _spell(request: Request) -> str:
    from .facts import spell

    return spell(request.arguments)


def _compiles(request: Request) -> bool:
    """Libraries try signatures to see which ones Numba accepts. No pack can hold one that it refuses."""
    if isinstance(request.owner, Dispatcher):
        try:
            request.owner._compiler.compile(request.arguments, request.return_type)
        except Exception as error:
            return "(KERNELYARD_PACKS=strict)" in str(error)  # A callee has missed.
    return True
