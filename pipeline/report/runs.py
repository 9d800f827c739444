"""Find runs in a store, and read their rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any

import pyarrow as pa

from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.store import history, marks
from kernelyard.pipeline.store.disk import Entry
from kernelyard.pipeline.store.rows import PER_JOB, RunRow, TimingRow
from kernelyard.pipeline.store.store import Store

#: A run that is still going, or was killed, has timings but no row of its own.
UNFINISHED = "unfinished"

_TICKS = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SHORTEST_COMMIT = 7
_NEWEST = 6
_TREND_COLUMNS = [
    "run_id",
    "started_at",
    "command",
    "libraries",
    "commit",
    "status",
    "wall_s",
    "cpu_s",
    "built",
    "cached",
    "failed",
]


@dataclass(frozen=True)
class Run:
    #: Its row in the `runs` dataset.
    header: RunRow
    #: In order of their start.
    rows: Sequence[TimingRow]
    #: The store's damaged files that may have held more of them.
    lost: Sequence[str] = ()

    @cached_property
    def repeats(self) -> int:
        return 1 + int(max((row.metrics.get("repeat", 0) for row in self.rows), default=0))

    @cached_property
    def warnings(self) -> list[str]:
        details = self.header.details
        found = [f"some of its rows may be missing, because {path} is damaged" for path in self.lost]
        found += ["it was killed or is still going"] * (str(self.header.status) == UNFINISHED)
        found += [f"the machine was too noisy: {details['noise']}"] if "noise" in details else []
        return found + ([f"it ended in an error: {details['error']}"] if "error" in details else [])


class Catalogue:
    """Each run is a file of its own, and a year of them is slow to read. So the newest are searched first."""

    def __init__(self, store: Store, command: str | None = None, library: str | None = None) -> None:
        """With a command or a library, `latest`, `previous`, `accepted` and a commit mean only its runs."""
        self.store = store
        self._command, self._library = command, library
        self._filter = f"{f' of `{command}`' if command else ''}{f' for library `{library}`' if library else ''}"

    @property
    def runs(self) -> list[RunRow]:
        """The finished runs, oldest first."""
        return list(filter(self._matches_filter, self._all_runs))

    def load(self, name: str) -> Run:
        """By its id or either end of it, by its commit, or as `latest`, `previous` or `accepted`."""
        if name == "previous":
            if previous := self.previous(self.find("latest")):
                return self.read(previous)
            raise ConfigError(f"the store {self.store.disk.name} has only one run{self._filter}, so none is `previous`")
        return self.read(self.find(name))

    def find(self, name: str) -> str:
        if name == "latest":
            if latest := self._last(lambda run: self._command is not None or run.command in ("build", "measure"), bool):
                return latest
            if self.unfinished and not self._filter:
                return self.unfinished[-1]
            hint = "`kernelyard build` and `kernelyard measure` each add one"
            raise ConfigError(f"the store {self.store.disk.name} has no runs{self._filter}; {hint}")
        if name == "accepted":
            if accepted := self._last_marked(bool):
                return accepted
            hint = "`kernelyard accept` marks one"
            raise ConfigError(f"the store {self.store.disk.name} has no accepted run{self._filter}; {hint}")
        if self._run_row(name):
            return name
        known = [*(run.run_id for run in self._all_runs), *self.unfinished]
        found = [name] if name in known else [one for one in known if name and name in (one[: len(name)], one[-8:])]
        if len(found) > 1:
            raise ConfigError(f"`{name}` could be any of {len(found)} runs, from {min(found)} to {max(found)}")
        if len(name) >= _SHORTEST_COMMIT:
            found = found or [run.run_id for run in self.runs if (run.commit or "").startswith(name)][-1:]
        if found or self.store.timings(["run_id"], [name]).num_rows:
            return found[0] if found else name
        hint = f"; the latest is {known[len(self._all_runs) - 1]}" if known else ""
        raise ConfigError(
            f"there is no run `{name}` in the store {self.store.disk.name}{hint} (`kernelyard report --list`)"
        )

    def previous(self, run_id: str) -> str | None:
        """The last whole run of the same command and libraries before this one, or else the nearest thing to it."""
        run = self._run_row(run_id)
        if run is None:
            return self._last(lambda one: one.run_id < run_id)
        start, libraries = run.started_at, set(run.libraries)
        return self._last(
            lambda one: one.started_at < start and _alike(one, run) and one.status in ("ok", "failed"),
            lambda one: one.started_at < start and one.jobs > 0 and not libraries.isdisjoint(one.libraries),
            lambda one: one.started_at < start,
        )

    def accepted_for(self, run: RunRow, *, earlier: bool = False) -> str | None:
        """The last marked run of the same command and libraries, from the same CPU if any, or else of some of them."""

        def related(one: RunRow) -> bool:
            in_time = not earlier or one.started_at < run.started_at
            return in_time and one.command == run.command and not set(one.libraries).isdisjoint(run.libraries)

        return self._last_marked(
            lambda one: related(one) and _alike(one, run) and one.cpu == run.cpu,
            lambda one: related(one) and _alike(one, run),
            related,
        )

    def series(self, run: RunRow) -> list[RunRow]:
        """The runs of the same command and libraries, up to and including this one, with only what trends show."""
        return [one for one in self._outlines if _alike(one, run) and one.started_at < run.started_at] + [run]

    @cached_property
    def _outlines(self) -> list[RunRow]:
        return _runs_of(self.store.runs(_TREND_COLUMNS))

    def read(self, run_id: str) -> Run:
        header = self._run_row(run_id)
        rows = sorted(map(TimingRow._make, rows_of(self.store.timings(None, [run_id]))), key=lambda row: row.started_at)
        spans = {path: history.span(Entry(path.partition("/")[2], 0, 0)) for path in self.store.damage}
        lost = [path for path, (first, last) in spans.items() if first <= run_id <= last and "artifacts/" not in path]
        return Run(header or _unfinished(run_id, rows), rows, lost)

    @cached_property
    def unfinished(self) -> list[str]:
        """The runs with timings but no row in `runs`, oldest first. Found by file name, so compaction hides them."""
        started, ended = ({first for first, last in self._spans(name) if first == last} for name in ("timings", "runs"))
        if not self._newest and not self._all_runs:
            return sorted(self.store.timings(["run_id"])["run_id"].unique().to_pylist())
        return sorted(run_id for run_id in started - ended if not self._run_row(run_id))

    @cached_property
    def marked(self) -> list[str]:
        """The ids of the accepted runs, in the order of their marks."""
        return marks.marked(self.store.disk)

    def _last_marked(self, *tests: Callable[[RunRow], bool]) -> str | None:
        """As `_last`, by the order of the marks."""
        rows = {run.run_id: run for run in self._named(self.marked)}
        usable = [rows[one] for one in reversed(self.marked) if one in rows and self._matches_filter(rows[one])]
        found = next((run.run_id for test in tests for run in usable if test(run)), None)
        for run_id in takewhile(lambda one: one != found, reversed(self.marked)):
            if run_id not in rows:  # It may be the one that is meant, and an older one must not stand in for it.
                raise EnvironmentFailure(
                    f"the accepted run {run_id} is missing from the store {self.store.disk.name}, or damaged; "
                    "`kernelyard accept` marks another"
                )
        return found

    @cached_property
    def _all_runs(self) -> list[RunRow]:
        return _runs_of(self.store.runs())

    @cached_property
    def _newest(self) -> list[RunRow]:
        """The last few runs, where the files' names can tell which those are."""
        spans = sorted(self._spans("runs"), key=lambda span: span[1], reverse=True)
        return self._named([first for first, _ in takewhile(lambda span: span[0] == span[1], spans[:_NEWEST])])

    def _spans(self, dataset: str) -> set[tuple[str, str]]:
        return set(map(history.span, self.store.datasets[dataset].files()))

    def _named(self, ids: Sequence[str]) -> list[RunRow]:
        return _runs_of(history.read(self.store.datasets["runs"], None, ids)) if ids else []

    def _run_row(self, run_id: str) -> RunRow | None:
        return next(iter([run for run in self._newest if run.run_id == run_id] or self._named([run_id])), None)

    def _matches_filter(self, run: RunRow) -> bool:
        return self._command in (None, run.command) and self._library in (None, *run.libraries)

    def _last(self, *tests: Callable[[RunRow], bool]) -> str | None:
        """Try the tests in order, and return the id of the last run that passes the first test with a match."""
        for test in tests:
            for thorough in (False, True):
                runs = self._all_runs if thorough else self._newest
                if passed := [run.run_id for run in runs if self._matches_filter(run) and test(run)]:
                    return passed[-1]
        return None


def _runs_of(table: pa.Table) -> list[RunRow]:
    """Oldest first. A column that was not read is None."""
    rows = (dict(zip(table.column_names, row, strict=True)) for row in rows_of(table))
    return sorted((RunRow._make(map(row.get, RunRow._fields)) for row in rows), key=lambda run: run.started_at)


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
    jobs = [row.status for row in rows if row.stage in PER_JOB and row.kernel]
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
