"""Find runs in a store, and read their rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import pyarrow as pa

from kernelyard.pipeline.errors import ConfigError
from kernelyard.pipeline.store import history
from kernelyard.pipeline.store.disk import Entry
from kernelyard.pipeline.store.records import RunRow, TimingRow
from kernelyard.pipeline.store.store import Store

#: A run that is still going, or was killed, has timings but no row of its own.
UNFINISHED = "unfinished"

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SHORTEST_COMMIT = 7


@dataclass(frozen=True)
class Run:
    facts: RunRow
    #: In order of their start.
    rows: Sequence[TimingRow]
    #: The store's damaged files that may have held more of them.
    lost: Sequence[str] = ()

    @cached_property
    def repeats(self) -> int:
        return 1 + int(max((row.metrics.get("repeat", 0) for row in self.rows), default=0))

    @cached_property
    def warnings(self) -> list[str]:
        details = self.facts.details
        found = [f"some of its rows may be missing, because {path} is damaged" for path in self.lost]
        found += ["it was killed or is still going"] * (str(self.facts.status) == UNFINISHED)
        found += [f"the machine was too noisy: {details['noise']}"] if "noise" in details else []
        return found + ([f"it ended in an error: {details['error']}"] if "error" in details else [])


class Catalogue:
    def __init__(self, store: Store, command: str | None = None, library: str | None = None) -> None:
        """With a command or a library, `latest` and `previous` see only its runs."""
        self.store = store
        self._everything = sorted(
            map(RunRow._make, rows_of(store.runs())), key=lambda run: (run.started_at, run.run_id)
        )
        #: The finished runs, oldest first.
        self.runs = [
            run for run in self._everything if command in (None, run.command) and library in (None, *run.libraries)
        ]
        self._filter = f"{f' of `{command}`' if command else ''}{f' for library `{library}`' if library else ''}"

    def load(self, name: str) -> Run:
        """By its id or either end of it, by its commit, or as `latest` or `previous`."""
        if name == "previous":
            if previous := self.previous(self.find("latest")):
                return self.read(previous)
            raise ConfigError(f"the store {self.store.disk.name} has only one run{self._filter}, so none is `previous`")
        return self.read(self.find(name))

    def find(self, name: str) -> str:
        unfinished = [] if self._filter else self.unfinished
        if name == "latest":
            if self.runs or unfinished:
                compiling = [run for run in self.runs if run.command in ("build", "measure")]
                return (compiling or self.runs)[-1].run_id if self.runs else unfinished[-1]
            hint = "`kernelyard build` and `kernelyard measure` each add one"
            raise ConfigError(f"the store {self.store.disk.name} has no runs{self._filter}; {hint}")
        known = [*(run.run_id for run in self._everything), *self.unfinished]
        found = [name] if name in known else [one for one in known if name and name in (one[: len(name)], one[-8:])]
        if len(found) > 1:
            raise ConfigError(f"`{name}` could be any of {len(found)} runs, from {min(found)} to {max(found)}")
        if len(name) >= _SHORTEST_COMMIT:
            found = found or [run.run_id for run in self.runs if (run.commit or "").startswith(name)][-1:]
        if found or self.store.timings(["run_id"], [name]).num_rows:
            return found[0] if found else name
        latest = f"; the latest is {known[len(self._everything) - 1]}" if known else ""
        raise ConfigError(
            f"there is no run `{name}` in the store {self.store.disk.name}{latest} (`kernelyard report --list`)"
        )

    def previous(self, run_id: str) -> str | None:
        """The last whole run of the same command and libraries before this one, or else the nearest thing to it."""
        run = self._facts(run_id)
        earlier = [one for one in self.runs if (one.started_at < run.started_at if run else one.run_id < run_id)]
        alike = [one for one in earlier if run and _alike(one, run) and one.status in ("ok", "failed")]
        related = [one for one in earlier if run and one.jobs and set(one.libraries).intersection(run.libraries)]
        return (alike or related or earlier)[-1].run_id if earlier else None

    def series(self, run: RunRow) -> list[RunRow]:
        """The runs of the same command and libraries, up to and including this one."""
        return [one for one in self._everything if _alike(one, run) and one.started_at < run.started_at] + [run]

    def read(self, run_id: str) -> Run:
        rows = sorted(map(TimingRow._make, rows_of(self.store.timings(None, [run_id]))), key=lambda row: row.started_at)
        spans = {path: history.span(Entry(path.partition("/")[2], 0, 0)) for path in self.store.damage}
        lost = [path for path, (first, last) in spans.items() if first <= run_id <= last and "artifacts/" not in path]
        return Run(self._facts(run_id) or _unfinished(run_id, rows), rows, lost)

    @cached_property
    def unfinished(self) -> list[str]:
        """Oldest first. File names give them away, unless the store has been compacted since."""
        spans = set(map(history.span, self.store.datasets["timings"].files()))
        started = {first for first, last in spans if first == last}
        if spans and not self._everything:
            started = set(self.store.timings(["run_id"])["run_id"].unique().to_pylist())
        return sorted(started.difference(run.run_id for run in self._everything))

    def _facts(self, run_id: str) -> RunRow | None:
        return next((run for run in self._everything if run.run_id == run_id), None)


def rows_of(table: pa.Table) -> list[tuple[Any, ...]]:
    """Times come as seconds since the epoch, and maps as dicts."""
    return list(zip(*(_values(column.combine_chunks()) for column in table.columns), strict=True))


def _values(array: pa.Array) -> list[Any]:
    kind = array.type
    if not len(array):
        return []
    if pa.types.is_timestamp(kind):
        return [(ticks or 0) / _TICKS[kind.unit] for ticks in array.view(pa.int64()).to_pylist()]
    if pa.types.is_map(kind):
        names, items = array.keys.to_pylist(), _values(array.items)
        return [dict(zip(names[a:b], items[a:b], strict=True)) for a, b in pairwise(array.offsets.to_pylist())]
    values: list[Any] = array.to_pylist()
    if pa.types.is_floating(kind):
        return [value if value and math.isfinite(value) else 0.0 for value in values]
    return values


def _alike(one: RunRow, other: RunRow) -> bool:
    return one.command == other.command and set(one.libraries) == set(other.libraries)


def _unfinished(run_id: str, rows: Sequence[TimingRow]) -> RunRow:
    start = rows[0].started_at if rows else 0.0
    jobs = [row.status for row in rows if row.stage in ("codegen", "compile") and row.kernel]
    known: dict[str, Any] = {
        "run_id": run_id,
        "started_at": start,
        "libraries": sorted({row.library for row in rows if row.library}),
        "status": UNFINISHED,
        "wall_s": max((row.started_at + row.wall_s for row in rows), default=start) - start,
        "cpu_s": sum(row.cpu_s for row in rows),
        "jobs": len(jobs),
        **{status: jobs.count(status) for status in ("built", "cached", "failed")},
        "workers": 0,
        "cores": 0,
        "commit": None,
        "versions": {},
        "details": {},
    }
    return RunRow._make(known.get(name, "") for name in RunRow._fields)
