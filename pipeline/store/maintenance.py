"""`kernelyard store info`, `check`, `compact` and `gc`, all of which are safe beside a running build.

Rows are always written to their new file before the old one is deleted. A build that misses a file lists the folder
again, and holds what it has fetched in memory, so the worst that can happen to it is to compile something again.
"""

from __future__ import annotations

import contextlib
import json
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.store import history, marks
from kernelyard.pipeline.store.artifacts import checked, keys_in
from kernelyard.pipeline.store.dataset import Dataset, has_checksum_suffix
from kernelyard.pipeline.store.disk import Entry, is_temporary
from kernelyard.pipeline.store.lease import Lease, hold_lease
from kernelyard.pipeline.store.rows import RUN_ID, ArtifactRow, new_run_id, time_of
from kernelyard.pipeline.store.schemas import FORMAT
from kernelyard.pipeline.store.store import Store

#: Compaction joins files up to about this size on disk.
_FILE_BYTES = 16 << 20
#: A draft this old belongs to no running build.
_DRAFT_SECONDS = 3600
#: Where files have no times, a run is taken to have gone on writing for this long.
_RUN_SECONDS = 86400


@dataclass(frozen=True)
class Size:
    files: int
    rows: int
    bytes: int


@dataclass(frozen=True)
class Info:
    location: str
    format: int
    datasets: dict[str, Size]
    #: The number of artifacts of each kind.
    kinds: dict[str, int]
    last_run: str | None
    #: The number of files in `damaged/`.
    set_aside: int


@dataclass(frozen=True)
class Change:
    files_before: int
    files_after: int
    bytes_before: int
    bytes_after: int
    artifacts_removed: int


def info(store: Store) -> Info:
    kinds: Counter[str] = Counter()
    sizes = {}
    for name, dataset in store.datasets.items():
        entries, rows = dataset.files(), 0
        for entry in entries:
            with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
                file = dataset.open(entry, whole=entry.size < 1 << 20)
                rows += file.metadata.num_rows
                if name == "artifacts":
                    kinds.update(file.read(["kind"])["kind"].to_pylist())
        sizes[name] = Size(len(entries), rows, sum(entry.size for entry in entries))
    last_run = max(store.runs(["run_id"])["run_id"].to_pylist(), default=None)
    return Info(
        store.disk.name, FORMAT, sizes, dict(sorted(kinds.items())), last_run, len(store.disk.entries("damaged"))
    )


def check(store: Store) -> int:
    """Read every byte, and return the number of sound files. The others are then in `store.damage`."""
    sound = 0
    for name, dataset in store.datasets.items():
        for entry in dataset.files():
            with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
                table = dataset.open(entry).read()
                table.validate(full=True)
                if name == "artifacts":
                    dict(checked(table))
                sound += 1
    return sound


def compact(store: Store) -> Change:
    """Join small files, and drop second copies of an artifact."""

    def work(lease: Lease) -> int:
        for name in ("timings", "runs"):
            _merge_history(store.datasets[name], lease)
        return _rewrite_artifacts(store, lease, lambda entry, key: True, join=True)

    return _under_lease(store, work)


def collect_garbage(store: Store, days: float) -> Change:
    """Drop the artifacts that neither a run of the last days nor a library's last or accepted build has used."""
    cutoff = time.time() - days * 86400

    def work(lease: Lease) -> int:
        # A running build's newest artifacts are in no timing row yet, but their files are named after it.
        recorded = set(store.runs(["run_id"])["run_id"].to_pylist())
        listed = store.datasets["artifacts"].files()
        live = _live_keys(store, cutoff)
        settled = {
            entry.name
            for entry in listed
            if history.is_merged(entry)
            or history.span(entry)[0] in recorded
            or _written(entry) < min(cutoff, time.time() - _DRAFT_SECONDS)
        }
        for folder, before in (("damaged", cutoff), ("tmp", time.time() - _DRAFT_SECONDS)):
            for entry in store.disk.entries(folder):
                # A file of the user's own is set aside too, if it lies among the data.
                ours = is_temporary(entry.name, "draft") or has_checksum_suffix(entry.name.removesuffix(".damaged"))
                if ours and _written(entry) < before:
                    store.disk.delete(f"{folder}/{entry.name}")
        return _rewrite_artifacts(store, lease, lambda entry, key: key in live or entry.name not in settled, join=False)

    return _under_lease(store, work)


def _written(entry: Entry) -> float:
    """When a file was written, at the latest. If the file system does not say, the time in its name gives a bound."""
    return entry.modified or max(map(time_of, re.findall(RUN_ID, entry.name)), default=math.inf) + _RUN_SECONDS


def _live_keys(store: Store, cutoff: float) -> set[str]:
    runs = store.runs(["run_id", "started_at", "command", "libraries", "status", "details"]).to_pylist()
    runs.sort(key=lambda run: run["run_id"])
    kept = {run["run_id"] for run in runs if run["started_at"].timestamp() >= cutoff}
    for statuses in (("ok",), ("ok", "failed", "error", "interrupted")):
        builds = [run for run in runs if run["command"] == "build" and run["status"] in statuses]
        kept.update({library: run["run_id"] for run in builds for library in run["libraries"]}.values())
    by_id = {run["run_id"]: run for run in runs if run["command"] == "build"}
    accepted = [by_id[run_id] for run_id in marks.marked(store.disk) if run_id in by_id]
    kept.update({library: run["run_id"] for run in accepted for library in run["libraries"]}.values())
    live = {value for run in runs if run["run_id"] in kept for _, value in run["details"]}
    # A build that is running, or was killed, has timings but no row in `runs`.
    since = time.strftime("%Y%m%dT%H%M%S", time.gmtime(max(0, min(cutoff, time.time() - _DRAFT_SECONDS))))
    finished = {run["run_id"] for run in runs}
    started = store.timings(["run_id"])["run_id"].unique().to_pylist()
    kept.update(run_id for run_id in started if run_id not in finished and run_id >= since)
    return live.union(store.timings(["key"], kept)["key"].unique().to_pylist())


def _under_lease(store: Store, work: Callable[[Lease], int]) -> Change:
    def entries() -> list[Entry]:
        return [entry for dataset in store.datasets.values() for entry in dataset.files()]

    before = entries()
    if not before:
        return Change(0, 0, 0, 0, 0)
    with hold_lease(store.disk) as lease:
        removed = work(lease)
        store.artifacts.refresh()
        store.artifacts.save_index(always=True)
    after = entries()
    bytes_before, bytes_after = (sum(entry.size for entry in side) for side in (before, after))
    return Change(len(before), len(after), bytes_before, bytes_after, removed)


def _rewrite_artifacts(store: Store, lease: Lease, keep: Callable[[Entry, str], bool], *, join: bool) -> int:
    dataset = store.datasets["artifacts"]
    seen: set[str] = set()
    rows: list[ArtifactRow] = []
    replaced: list[Entry] = []
    removed = 0

    def flush() -> None:
        lease.check()
        if rows:
            now = new_run_id()
            store.artifacts.add(f"{now}_{now}", rows)
        for entry in replaced:
            dataset.disk.delete(dataset.path(entry))
        rows.clear()
        replaced.clear()

    entries = dataset.files()
    small = [entry for entry in entries if entry.size < _FILE_BYTES // 2]
    for entry in reversed(entries):
        with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
            file = dataset.open(entry)
            keys = keys_in(file)
            kept = {key for key in keys if key not in seen and keep(entry, key)}
            if len(kept) < len(keys) or (join and len(small) > 1 and entry.size < _FILE_BYTES // 2):
                table = file.read()
                dict(checked(table))
                rows += {row["key"]: ArtifactRow(**row) for row in table.to_pylist() if row["key"] in kept}.values()
                replaced.append(entry)
                removed += len(keys) - len(kept)
            seen |= kept
        if sum(len(row.data) for row in rows) >= 4 * _FILE_BYTES:
            flush()
    flush()
    return removed


def _merge_history(dataset: Dataset, lease: Lease) -> None:
    for entry in filter(history.is_merged, dataset.files()):  # An earlier compaction may have been cut short.
        with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
            _delete(dataset, set(history.replaced_by(dataset.open(entry))))
    for entries in _groups([entry for entry in dataset.files() if entry.size < _FILE_BYTES // 2]):
        tables = {}
        for entry in entries:
            with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
                tables[entry.name] = dataset.open(entry).read().cast(dataset.schema)
        merged = pa.concat_tables(tables.values()) if len(tables) > 1 else None
        if merged:
            run_ids = merged["run_id"].unique().to_pylist()
            stem, metadata = f"{min(run_ids)}_{max(run_ids)}", {history.REPLACES_KEY: json.dumps(list(tables))}
            lease.check()
            written = dataset.write(stem, merged, metadata)
            try:
                lease.check()
            except EnvironmentFailure:
                _delete_if_superseded(dataset, written, set(tables))
                raise
            _delete(dataset, tables)


def _delete_if_superseded(dataset: Dataset, merged: Entry, sources: set[str]) -> None:
    """The write of `merged` outlasted the lease, so another compaction may have merged its sources too.

    If that one merged exactly these, it wrote the same file under the same name.
    """
    for entry in filter(history.is_merged, dataset.files()):
        with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
            if sources < set(history.replaced_by(dataset.open(entry))):
                dataset.disk.delete(dataset.path(merged))


def _groups(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    group: list[Entry] = []
    size = 0
    for entry in entries:
        if size + entry.size > _FILE_BYTES:
            yield group
            group, size = [], 0
        group.append(entry)
        size += entry.size
    yield group


def _delete(dataset: Dataset, names: Collection[str]) -> None:
    for entry in dataset.files():
        if entry.name in names:
            dataset.disk.delete(dataset.path(entry))
