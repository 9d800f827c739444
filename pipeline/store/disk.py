"""A store's files as bytes, in a folder or behind a URL."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa
from pyarrow import fs

from kernelyard.pipeline.deadlines import within
from kernelyard.pipeline.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.store.location import shown

T = TypeVar("T")

#: These show an object whole or not at all, and have no folders.
_OBJECT_STORES = ("s3", "gcs")
#: A transfer gets the usual wait, and more for its size.
_SLOWEST_BYTES_PER_SECOND = 100_000


class Entry(NamedTuple):
    name: str
    size: int
    #: Seconds since the epoch, or 0 where the file system does not say.
    modified: float


def temporary_name(kind: str) -> str:
    return f"{os.urandom(8).hex()}.{kind}"


def is_temporary(name: str, kind: str) -> bool:
    """Whether `temporary_name` gave it. Any other file in `tmp/` is the user's own."""
    return re.fullmatch(rf"[0-9a-f]{{16}}\.{kind}", name) is not None


class Disk:
    """Each method raises FileNotFoundError for a file that has gone, and EnvironmentFailure for anything else."""

    def __init__(self, location: Path | str, wait: float) -> None:
        self.name = shown(location)
        self.local = isinstance(location, Path)
        self._wait = wait
        if isinstance(location, Path):
            self._system, self._root = fs.LocalFileSystem(), str(location)
        else:
            self._system, self._root = self._attempt("reach", lambda: _connect(location))
        self._flat = self._system.type_name in _OBJECT_STORES

    def entries(self, folder: str) -> list[Entry]:
        def scan() -> list[Entry]:
            try:
                found = self._system.get_file_info(fs.FileSelector(self._path(folder), allow_not_found=True))
            except FileNotFoundError:
                return []
            return [Entry(info.base_name, info.size, (info.mtime_ns or 0) / 1e9) for info in found if info.is_file]

        return sorted(self._attempt("read", scan))

    def read(self, name: str, size: int = 0) -> bytes:
        def load() -> bytes:
            with self._system.open_input_stream(self._path(name), compression=None) as stream:
                return bytes(stream.read())

        return self._attempt("read", load, size)

    def read_part(self, name: str, start: int, size: int) -> bytes:
        def load() -> bytes:
            with self._system.open_input_file(self._path(name)) as file:
                return bytes(file.read_at(size, start))

        return self._attempt("read", load, size)

    def write(self, name: str, data: bytes | pa.Buffer) -> None:
        """Put a file in place whole. It is written elsewhere first, since a partial one would break every reader."""
        draft = name if self._flat else f"tmp/{temporary_name('draft')}"

        def save() -> None:
            self._make_parent(draft)
            with self._system.open_output_stream(self._path(draft), compression=None) as stream:
                stream.write(data)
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
                raise EnvironmentFailure(f"cannot write to the store {self.name}: {error}") from error
            raise

    def move(self, name: str, to: str) -> None:
        self._attempt("write to", lambda: self._make_parent(to))
        self._attempt("write to", lambda: self._system.move(self._path(name), self._path(to)))

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._attempt("write to", lambda: self._system.delete_file(self._path(name)))

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    def _make_parent(self, name: str) -> None:
        if not self._flat:
            self._system.create_dir(self._path(name).rpartition("/")[0])

    def _attempt(self, verb: str, action: Callable[[], T], size: int = 0) -> T:
        try:
            return action() if self.local else within(self._wait + size / _SLOWEST_BYTES_PER_SECOND, action)
        except (FileNotFoundError, ConfigError):
            raise
        except Exception as error:  # Each of fsspec's back ends raises its own kinds.
            raise EnvironmentFailure(f"cannot {verb} the store {self.name}: {error}") from error


def _connect(url: str) -> tuple[fs.FileSystem, str]:
    try:
        if url.partition(":")[0] in ("s3", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss"):
            system, root = fs.FileSystem.from_uri(url)
            return system, root
        import fsspec

        found, root = fsspec.url_to_fs(url)
    except ValueError as error:
        raise ConfigError(f"--store: {str(error).replace(url, shown(url))}") from None
    except FileNotFoundError as error:
        raise OSError(str(error)) from error
    return fs.PyFileSystem(fs.FSSpecHandler(found)), root
