"""The few operations that a store needs, for each kind of file system. Paths are whole, and errors are the client's."""

from __future__ import annotations

import contextlib
import io
import threading
import weakref
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pyarrow import fs

from kernelyard.tasks.host.files import when_free


class Entry(NamedTuple):
    name: str
    size: int
    #: Seconds since the epoch, or 0 where the file system does not say.
    modified: float


class FileSystem(Protocol):
    """Any thread may call it."""

    #: Whether a file appears only once it is complete, so that it can be written under its final name.
    writes_whole: bool

    def entries(self, folder: str) -> list[Entry]:
        """Its files as they are now. A folder that is missing may raise FileNotFoundError."""

    def read(self, path: str) -> bytes: ...

    def read_part(self, path: str, start: int, size: int) -> bytes: ...

    def write(self, path: str, data: bytes) -> None: ...

    def make_folder(self, path: str) -> None:
        """With its parents, unless it exists."""

    def move(self, path: str, to: str) -> None:
        """Replaces what is there."""

    def delete(self, path: str) -> None: ...


def connect(location: Path | str) -> tuple[FileSystem, str]:
    """The file system, and the location's path in it. Raises ValueError for a URL that names none."""
    if isinstance(location, Path):
        return _Local(fs.LocalFileSystem()), location.as_posix()
    scheme = location.partition(":")[0]
    if scheme in _IN_ARROW:
        system, root = fs.FileSystem.from_uri(location)
        return _IN_ARROW[scheme](system), root
    remote = _IN_FSSPEC.get(scheme, _Fsspec)(location)
    return remote, remote.root


class _Arrow:
    writes_whole = False

    def __init__(self, system: fs.FileSystem) -> None:
        self._system = system

    def entries(self, folder: str) -> list[Entry]:
        found = self._system.get_file_info(fs.FileSelector(folder, allow_not_found=True))
        return [Entry(info.base_name, info.size, (info.mtime_ns or 0) / 1e9) for info in found if info.is_file]

    def read(self, path: str) -> bytes:
        with self._system.open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())

    def read_part(self, path: str, start: int, size: int) -> bytes:
        with self._system.open_input_file(path) as file:
            return bytes(file.read_at(size, start))

    def write(self, path: str, data: bytes) -> None:
        with self._system.open_output_stream(path, compression=None) as stream:
            stream.write(data)

    def make_folder(self, path: str) -> None:
        self._system.create_dir(path)

    def move(self, path: str, to: str) -> None:
        self._system.move(path, to)

    def delete(self, path: str) -> None:
        self._system.delete_file(path)


class _Local(_Arrow):
    """On Windows, a file cannot be renamed or deleted while another build reads it, nor read while that is done."""

    def read(self, path: str) -> bytes:
        return when_free(partial(super().read, path))

    def move(self, path: str, to: str) -> None:
        when_free(partial(super().move, path, to))

    def delete(self, path: str) -> None:
        when_free(partial(super().delete, path))


class _Bucket(_Arrow):
    """S3 or Google Cloud Storage."""

    writes_whole = True

    def make_folder(self, path: str) -> None:
        """A bucket has no folders."""


class _Azure(_Arrow):
    """Arrow makes an empty blob before it fills it, so a file cannot be written under its final name."""

    def entries(self, folder: str) -> list[Entry]:
        # Azure may finish a copy in the background, and until then it lists the copy as empty.
        return [entry for entry in super().entries(folder) if entry.size or not entry.name.endswith(".parquet")]

    def move(self, path: str, to: str) -> None:
        # Only an account with a hierarchical namespace can rename.
        self._system.copy_file(path, to)
        self.delete(path)


class _Fsspec:
    writes_whole = False

    def __init__(self, url: str, **options: object) -> None:
        import fsspec

        self._system, self.root = fsspec.url_to_fs(url, **options)
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def _client(self) -> Iterator[Any]:
        """A connection serves one thread at a time, and its cached listings lack what other builds have written."""
        with self._lock:
            self._system.invalidate_cache()
            yield self._system

    def entries(self, folder: str) -> list[Entry]:
        with self._client() as client:
            return _files(client.ls(folder, detail=True))

    def read(self, path: str) -> bytes:
        with self._client() as client:
            return bytes(client.cat_file(path))

    def read_part(self, path: str, start: int, size: int) -> bytes:
        with self._client() as client, client.open(path, "rb") as file:
            file.seek(start)
            return bytes(file.read(size))

    def write(self, path: str, data: bytes) -> None:
        with self._client() as client:
            client.pipe_file(path, data)

    def make_folder(self, path: str) -> None:
        # fsspec looks before it makes each level, and fails if another build makes that level in between.
        for levels_left in reversed(range(path.count("/") + 2)):
            with self._client() as client:
                try:
                    client.makedirs(path, exist_ok=True)
                    return
                except Exception:
                    if not levels_left:
                        raise

    def move(self, path: str, to: str) -> None:
        with self._client() as client:
            client.mv(path, to)

    def delete(self, path: str) -> None:
        with self._client() as client:
            client.rm_file(path)  # `rm` would take the path for a pattern.


class _Sftp(_Fsspec):
    def __init__(self, url: str) -> None:
        # fsspec would give the same connection to other stores, which do not hold our lock.
        super().__init__(url, skip_instance_cache=True)
        weakref.finalize(self, self._system.client.close)


class _Ftp(_Fsspec):
    """Transfers use fsspec's `ftplib` connection directly. Its own files need the server to resume and abort them."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._system.ftp.close()
        self._url = url

    @contextlib.contextmanager
    def _client(self) -> Iterator[Any]:
        """A new connection each time, since a server drops one that is idle during a long compile."""
        import fsspec

        client, _ = fsspec.url_to_fs(self._url)
        with contextlib.closing(client.ftp):
            yield client

    def entries(self, folder: str) -> list[Entry]:
        from ftplib import error_perm

        with self._client() as client:
            try:
                client.ftp.cwd(folder)
            except error_perm as error:
                raise FileNotFoundError(folder) from error
            # fsspec passes a listing that failed off as an empty or missing folder, but does not cache it.
            with contextlib.suppress(FileNotFoundError):
                client.ls(folder)
            if (listing := client.dircache.get(folder.rstrip("/") or "/")) is None:
                raise OSError(f"the server did not list {folder}")
            return _files([details for _, details in listing])

    def read(self, path: str) -> bytes:
        parts: list[bytes] = []
        with self._client() as client:
            client.ftp.retrbinary(f"RETR {path}", parts.append)
        return b"".join(parts)

    def read_part(self, path: str, start: int, size: int) -> bytes:
        with self._client() as client:
            client.ftp.voidcmd("TYPE I")
            with client.ftp.transfercmd(f"RETR {path}", start) as transfer, transfer.makefile("rb") as stream:
                data = bytes(stream.read(size))
        if len(data) < size:
            raise OSError(f"the transfer of {path} was cut short")
        return data

    def write(self, path: str, data: bytes) -> None:
        with self._client() as client:
            client.ftp.storbinary(f"STOR {path}", io.BytesIO(data))


def _files(listing: list[dict[str, Any]]) -> list[Entry]:
    """From fsspec's details, in which `mtime` is a number, a datetime or absent."""
    entries = []
    for details in listing:
        if details["type"] == "file":
            time = details.get("mtime") or 0
            seconds = time if isinstance(time, int | float) else time.timestamp()
            entries.append(Entry(details["name"].rpartition("/")[2], details["size"], seconds))
    return entries


_IN_ARROW = {
    "s3": _Bucket,
    "gs": _Bucket,
    "gcs": _Bucket,
    "abfs": _Azure,
    "abfss": _Azure,
    "hdfs": _Arrow,
    "viewfs": _Arrow,
}
_IN_FSSPEC: dict[str, type[_Fsspec]] = {"sftp": _Sftp, "ssh": _Sftp, "ftp": _Ftp}
