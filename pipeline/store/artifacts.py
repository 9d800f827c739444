"""Finding artifacts by key.

Opening every file would cost a millisecond for each earlier build, so an index remembers a 32-bit hash of the keys in
each. It is only a hint: a file that it lacks is opened, and a file that it names is checked.
"""

from __future__ import annotations

import contextlib
import hashlib
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.dataset import Damaged, Dataset, has_wrong_size
from kernelyard.pipeline.store.disk import Entry
from kernelyard.pipeline.store.rows import ArtifactRow

_INDEX = "kernelyard.index"
#: Older stores have it under this name. That is never written, because a file of the user's own may have it too.
_OLD_INDEX = "index"
#: The index is written again once this much is missing from it.
_UNINDEXED_FILES = 8
_UNINDEXED_BYTES = 8 << 20
#: A file is read and checked whole unless it is larger, and little of it is wanted.
_WHOLE_BYTES = 1 << 20
_FILTER_MASK = (1 << 20) - 1


class Artifacts:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._hashes = self._read_index()
        self._indexed = set(self._hashes)
        self._files: dict[str, Entry] = {}
        self.refresh()

    def refresh(self) -> None:
        files = {}
        for entry in self._dataset.files():
            with contextlib.suppress(FileNotFoundError), self._dataset.guard(entry):
                if entry.name not in self._hashes or has_wrong_size(entry):
                    self._hashes[entry.name] = _hashes(keys_in(self._dataset.open(entry))).tobytes()
                files[entry.name] = entry
        self._files = files

    def fetch(self, keys: Collection[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for _ in range(3):
            try:
                for entry, candidates in self._candidates([key for key in keys if key not in found]):
                    if wanted := candidates.difference(found):
                        found.update(self._read(entry, wanted))
                break
            except FileNotFoundError:  # Compaction has moved its rows to a file that was not listed.
                self.refresh()
        return found

    def add(self, stem: str, rows: Sequence[ArtifactRow]) -> None:
        entry = self._dataset.write(stem, table_of(sorted(rows, key=lambda row: row.key), self._dataset.schema))
        self._hashes[entry.name] = _hashes(row.key for row in rows).tobytes()
        self._files = self._files | {entry.name: entry}

    def save_index(self, *, always: bool = False) -> None:
        missing = [entry.size for name, entry in self._files.items() if name not in self._indexed]
        if always or len(missing) > _UNINDEXED_FILES or sum(missing) > _UNINDEXED_BYTES:
            body = msgspec.msgpack.encode({name: self._hashes[name] for name in self._files})
            self._dataset.disk.write(_INDEX, hashlib.sha256(body).digest() + body)
            self._indexed = set(self._files)

    def _read_index(self) -> dict[str, bytes]:
        for name in (_INDEX, _OLD_INDEX):
            with contextlib.suppress(FileNotFoundError, EnvironmentFailure, msgspec.DecodeError):
                data = self._dataset.disk.read(name)
                if hashlib.sha256(data[32:]).digest() == data[:32]:
                    return msgspec.msgpack.decode(data[32:], type=dict[str, bytes])
        return {}

    def _candidates(self, keys: Sequence[str]) -> Iterator[tuple[Entry, set[str]]]:
        """The files that may hold some of these keys, newest first."""
        entries = list(self._files.values())
        wanted = _hashes(keys)
        by_hash: dict[int, list[str]] = {}
        for value, key in zip(wanted.tolist(), keys, strict=True):
            by_hash.setdefault(value, []).append(key)
        held = np.frombuffer(b"".join(self._hashes[entry.name] for entry in entries), "<u4")
        ends = np.cumsum([len(self._hashes[entry.name]) // 4 for entry in entries])
        sieve = np.zeros(_FILTER_MASK + 1, bool)
        sieve[wanted & _FILTER_MASK] = True
        positions = np.flatnonzero(sieve[held & _FILTER_MASK])
        matches: dict[int, set[str]] = {}
        for number, value in zip(ends.searchsorted(positions, "right").tolist(), held[positions].tolist(), strict=True):
            if value in by_hash:
                matches.setdefault(number, set()).update(by_hash[value])
        for number in sorted(matches, reverse=True):
            yield entries[number], matches[number]

    def _read(self, entry: Entry, wanted: set[str]) -> dict[str, bytes]:
        whole = entry.size <= _WHOLE_BYTES or 64 * len(wanted) >= len(self._hashes[entry.name]) // 4
        with self._dataset.guard(entry):
            file = self._dataset.open(entry, whole)
            groups = [number for number in range(file.num_row_groups) if _may_hold(file, number, wanted)]
            if not groups:
                return {}
            return dict(checked(file.read_row_groups(groups, ["key", "sha256", "data"], use_threads=False), wanted))
        self._files = {name: other for name, other in self._files.items() if name != entry.name}
        return {}


def keys_in(file: pq.ParquetFile) -> list[str]:
    keys: list[str] = file.read(["key"], use_threads=False)["key"].to_pylist()
    if None in keys:
        raise Damaged("a row has no key")
    return keys


def checked(table: pa.Table, wanted: Collection[str] | None = None) -> Iterator[tuple[str, bytes]]:
    """The keys and data of a table's rows, each matched with its `sha256`."""
    for key, sha256, data in zip(*(table[name].to_pylist() for name in ("key", "sha256", "data")), strict=True):
        if wanted is None or key in wanted:
            if data is None or hashlib.sha256(data).hexdigest() != sha256:
                raise Damaged(f"the data of {key} does not match its sha256")
            yield key, data


def _may_hold(file: pq.ParquetFile, group: int, wanted: set[str]) -> bool:
    if len(wanted) >= file.num_row_groups:
        return True
    statistics = file.metadata.row_group(group).column(0).statistics
    if statistics is None or not statistics.has_min_max:
        return True
    low, high = statistics.min_raw, statistics.max_raw
    return any(low <= key.encode() <= high for key in wanted)


def _hashes(keys: Iterable[str]) -> NDArray[np.uint32]:
    return np.array([zlib.crc32(key.encode()) for key in keys], "<u4")
