"""One folder of Parquet files: how a file is named, written, checked and set aside.

Parquet readers do not detect flipped bits. So a file's name ends with its size and a hash of its bytes, which
cover the footer too; its pages carry checksums for when only part of it is read.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.store.disk import Disk, Entry
from kernelyard.pipeline.store.schemas import FORMAT, FORMAT_KEY, SCHEMAS

_CHECKSUM_SUFFIX = re.compile(r"\.(\d+)-([0-9a-f]{12})\.parquet$")
#: Small groups of artifacts make it cheap to read one.
_ROWS_PER_GROUP = {"artifacts": 32, "timings": 1 << 16, "runs": 1 << 16}


class Damaged(Exception):
    """A file is not what was written."""


class Dataset:
    def __init__(self, disk: Disk, name: str, on_damage: Callable[[str, str], None]) -> None:
        """`on_damage` is given the path within the store of each damaged file that is met, and its fault."""
        self.disk = disk
        self.name = name
        self.schema = SCHEMAS[name]
        self._on_damage = on_damage

    def files(self) -> list[Entry]:
        """Oldest first."""
        return [entry for entry in self.disk.entries(self.name) if entry.name.endswith(".parquet")]

    def path(self, entry: Entry) -> str:
        return f"{self.name}/{entry.name}"

    def write(self, stem: str, table: pa.Table, metadata: dict[str, str] | None = None) -> Entry:
        """The file is finished in memory: a writer that is interrupted leaves one that looks whole."""
        sink = pa.BufferOutputStream()
        names = self.schema.names
        pq.write_table(
            table.replace_schema_metadata(self.schema.metadata | (metadata or {})),
            sink,
            row_group_size=_ROWS_PER_GROUP[self.name],
            compression="zstd",
            use_dictionary=self.name != "artifacts",
            write_statistics=[name for name in ("key", "run_id", "started_at") if name in names],
            write_page_checksum=True,
        )
        data = sink.getvalue().to_pybytes()
        entry = Entry(f"{stem}.{len(data)}-{_hash(data)}.parquet", len(data), 0)
        self.disk.write(self.path(entry), data)
        return entry

    @contextlib.contextmanager
    def guard(self, entry: Entry) -> Iterator[None]:
        """If reading the file in the block shows it to be damaged, report it and suppress the exception."""
        try:
            yield
        except FileNotFoundError:
            raise
        except (Damaged, pa.ArrowException, OSError, UnicodeDecodeError) as error:
            # The disk's own errors are EnvironmentFailures, so these come from decoding.
            self._on_damage(self.path(entry), str(error).partition("\n")[0])

    def open(self, entry: Entry, whole: bool = True) -> pq.ParquetFile:
        """Use it under `guard`. Unless `whole`, only what is asked for is read, and the name's hash is not checked."""
        data = self.disk.read(self.path(entry), entry.size) if whole else None
        source = _LazyFile(self.disk, self.path(entry), entry.size) if data is None else pa.BufferReader(data)
        if has_wrong_size(entry) and (b"" if data is None else data)[-4:] != b"PAR1":
            raise Damaged("its size is not the size that was written")
        file = pq.ParquetFile(source, page_checksum_verification=True)
        self._refuse_newer(entry, file)
        suffix = _CHECKSUM_SUFFIX.search(entry.name)
        if suffix and data is not None and _hash(data) != suffix[2]:
            raise Damaged("its bytes are not those that were written")
        if file.schema_arrow.names != self.schema.names:
            raise Damaged(f"its columns are not those of {self.name}")
        return file

    def _refuse_newer(self, entry: Entry, file: pq.ParquetFile) -> None:
        # Arrow writes the version twice, and a flipped bit changes only one copy.
        first, second = ((held or {}).get(FORMAT_KEY) for held in (file.metadata.metadata, file.schema_arrow.metadata))
        if first == second and first is not None and first.isdigit() and int(first) > FORMAT:
            raise EnvironmentFailure(
                f"the store {self.disk.name} has format {int(first)} ({self.path(entry)}), which is newer than this "
                f"kernelyard's format {FORMAT}; upgrade kernelyard, or give another --store"
            )


def has_wrong_size(entry: Entry) -> bool:
    """Whether the listed size differs from the size in the file's name."""
    suffix = _CHECKSUM_SUFFIX.search(entry.name)
    return suffix is not None and int(suffix[1]) != entry.size


def has_checksum_suffix(name: str) -> bool:
    """Whether a name ends with a size and a hash, as those that kernelyard gives do."""
    return _CHECKSUM_SUFFIX.search(name) is not None


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


class _LazyFile(io.RawIOBase):
    """A file that is read on demand, through the disk's deadlines and errors."""

    def __init__(self, disk: Disk, name: str, size: int) -> None:
        self._disk, self._name, self._size = disk, name, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> Any:
        if not 0 <= self._position <= self._size:
            raise Damaged("it refers to bytes that it does not have")
        left = self._size - self._position
        data = self._disk.read_part(self._name, self._position, left if size < 0 else min(size, left))
        self._position += len(data)
        return data
