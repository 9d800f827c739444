"""The files and environment variables that a recording depends on.

Each is named relative to its package or the project, so that any machine can check it without importing anything.
"""

from __future__ import annotations

import ast
import hashlib
import importlib.util
import os
import warnings
from collections.abc import Iterable, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from kernelyard.tasks.numba.shipped import differences
from kernelyard.tasks.numba.source_facts import facts_in

#: Anchors that no package can have.
PROJECT = "."
ENVIRONMENT = "$"


class Input(NamedTuple):
    #: A top-level package, relative to whose parent folder `path` is; or PROJECT; or ENVIRONMENT for a variable.
    anchor: str
    path: str
    #: A hash of the bytes, and one that leaves out Python's comments and layout.
    exact: str
    meaning: str
    #: Of a Python file, encoded by `differences`.
    facts: bytes = b""


class InputLocator:
    """Finds and hashes inputs on this machine."""

    def __init__(self, sources: Sequence[Path], project: Path | None) -> None:
        self._sources = list(sources)
        self._project = project
        self._homes: dict[str, Path | None] = {}
        importlib.invalidate_caches()

    def home(self, package: str) -> Path | None:
        """The folder or file that importing a top-level name would load."""
        if package not in self._homes:
            try:
                spec = PathFinder.find_spec(package, [*map(str, self._sources)])
                # A plain folder of the same name gives way to a package that is installed.
                if spec is None or spec.origin is None:
                    installed = importlib.util.find_spec(package)
                    spec = installed if installed and (installed.origin or not spec) else spec
            except (ImportError, ValueError):
                spec = None
            places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else [None]
            self._homes[package] = Path(os.path.abspath(places[0])) if places[0] else None
        return self._homes[package]

    def in_sources(self, package: str) -> bool:
        home = self.home(package)
        return home is not None and home.parent in self._sources

    def file(self, anchor: str, path: str) -> Path | None:
        if anchor == ENVIRONMENT:
            return None
        folder = self._project if anchor == PROJECT else (home := self.home(anchor)) and home.parent
        return Path(os.path.normpath(folder / path)) if folder else None

    def read(self, anchor: str, path: str, before: Input | None = None) -> Input:
        """The input as it is now."""
        if anchor == ENVIRONMENT:
            value = _hash(ascii(os.environ.get(path)).encode())
            return Input(anchor, path, value, value)
        file = self.file(anchor, path)
        try:
            data = file.read_bytes() if file else None
        except OSError:
            data = None
        if data is None:
            return Input(anchor, path, "missing", "missing")
        exact = _hash(data)
        if before and before.exact == exact:
            return before
        meaning, facts = (path.endswith(".py") and _parse(data)) or (exact, b"")
        return Input(anchor, path, exact, meaning, facts)

    def changed(self, inputs: Iterable[Input]) -> list[Input]:
        """The inputs that have changed, as they are now."""
        pairs = ((before, self.read(before.anchor, before.path, before)) for before in inputs)
        return [now for before, now in pairs if now.meaning != before.meaning]


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _parse(source: bytes) -> tuple[str, bytes] | None:
    """A hash of the syntax, and the facts."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = [(statement, ast.dump(statement)) for statement in ast.parse(source).body]
        syntax = "\n".join(dump for _, dump in statements)
        return _hash(syntax.encode(errors="backslashreplace")), differences.encode(facts_in(statements))
    except (SyntaxError, ValueError, RecursionError):
        return None
