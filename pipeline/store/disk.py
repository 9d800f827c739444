"""Read and write a store's files, locally or at a URL, with timeouts and uniform errors."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from kernelyard.pipeline.deadlines import call_with_deadline
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.store.file_systems import Entry as Entry
from kernelyard.pipeline.store.file_systems import FileSystem, connect
from kernelyard.pipeline.store.location import shown, without_queries
from kernelyard.pipeline.store.rows import RUN_ID, new_run_id

T = TypeVar("T")

#: A transfer gets the usual wait, and more for its size.
_SLOWEST_BYTES_PER_SECOND = 100_000


def temporary_name(kind: str) -> str:
    return f"{os.urandom(8).hex()}.{kind}"


def is_temporary(name: str, kind: str) -> bool:
    """Whether `temporary_name` gave it, or `Disk.write` gave it a time too. Any other file in `tmp/` is the user's."""
    return re.fullmatch(rf"({RUN_ID}-)?[0-9a-f]{{16}}\.{kind}", name) is not None


class Disk:
    """Each method raises FileNotFoundError for a file that has gone, and EnvironmentFailure for anything else."""

    def __init__(self, location: Path | str, wait: float) -> None:
        self.name = shown(location)
        self.local = isinstance(location, Path)
        self._wait = wait
        self._system, self._root = self._attempt("reach", lambda: _connect(location))

    def entries(self, folder: str) -> list[Entry]:
        try:
            return sorted(self._attempt("read", lambda: self._system.entries(self._path(folder))))
        except FileNotFoundError:
            return []

    def read(self, name: str, size: int = 0) -> bytes:
        return self._attempt_on(name, "read", self._system.read, size)

    def read_part(self, name: str, start: int, size: int) -> bytes:
        return self._attempt_on(name, "read", lambda path: self._system.read_part(path, start, size), size)

    def write(self, name: str, data: bytes) -> None:
        """Write a file atomically, through a temporary one, since a partial file would break every reader."""
        draft = name if self._system.writes_whole else f"tmp/{new_run_id()}-{temporary_name('draft')}"

        def save() -> None:
            self._make_parent(draft)
            self._system.write(self._path(draft), data)
            if draft != name:
                self._make_parent(name)
                self._system.move(self._path(draft), self._path(name))

        try:
            self._attempt("write to", save, len(data))
        except BaseException as error:
            if self.local:
                with contextlib.suppress(OSError):
                    os.unlink(self._path(draft))
            if isinstance(error, FileNotFoundError):
                raise self._failure("write to", error) from error
            raise

    def move(self, name: str, to: str) -> None:
        self._attempt("write to", lambda: self._make_parent(to))
        self._attempt_on(name, "write to", lambda path: self._system.move(path, self._path(to)))

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._attempt_on(name, "write to", self._system.delete)

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    def _make_parent(self, name: str) -> None:
        self._system.make_folder(self._path(name).rpartition("/")[0] or "/")

    def _attempt_on(self, name: str, verb: str, action: Callable[[str], T], size: int = 0) -> T:
        """Act on a file's path. Not every client tells a missing file from other faults, so then a listing does."""
        try:
            return self._attempt(verb, lambda: action(self._path(name)), size)
        except EnvironmentFailure as failure:
            folder, _, base = name.rpartition("/")
            if isinstance(failure.__cause__, TimeoutError) or any(entry.name == base for entry in self.entries(folder)):
                raise
            raise FileNotFoundError(name) from failure

    def _attempt(self, verb: str, action: Callable[[], T], size: int = 0) -> T:
        try:
            return action() if self.local else call_with_deadline(self._wait + size / _SLOWEST_BYTES_PER_SECOND, action)
        except (FileNotFoundError, ConfigError):
            raise
        except Exception as error:  # Each client raises its own kinds.
            raise self._failure(verb, error) from error

    def _failure(self, verb: str, error: Exception) -> EnvironmentFailure:
        reason = without_queries(str(error)) or type(error).__name__
        return EnvironmentFailure(f"cannot {verb} the store {self.name}: {reason}")


def _connect(location: Path | str) -> tuple[FileSystem, str]:
    try:
        return connect(location)
    except ValueError as error:
        raise ConfigError(f"--store: {str(error).replace(str(location), shown(location))}") from None
    except FileNotFoundError as error:
        raise OSError(str(error)) from error
