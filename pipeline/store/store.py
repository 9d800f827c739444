"""An open store."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa

from kernelyard.pipeline.store import history
from kernelyard.pipeline.store.artifacts import Artifacts
from kernelyard.pipeline.store.dataset import Dataset, has_checksum_suffix, has_wrong_size
from kernelyard.pipeline.store.disk import Disk, temporary_name
from kernelyard.pipeline.store.location import locate
from kernelyard.pipeline.store.schemas import SCHEMAS

#: How far back a build looks for its library's earlier runs.
_RECENT_FILES = 64


class Store:
    def __init__(self, location: str | None, *, wait: float, repair: bool, say: Callable[[str], None]) -> None:
        """Refuses a newer format before it changes anything. With `repair`, damaged files move to `damaged/`."""
        self.disk = Disk(locate(location), wait)
        #: The fault of each damaged file met so far.
        self.damage: dict[str, str] = {}
        self._say = say
        self._repair: bool | None = None
        self.datasets = {name: Dataset(self.disk, name, self._on_damage) for name in SCHEMAS}
        for dataset in (self.datasets["runs"], self.datasets["timings"]):
            files = dataset.files()
            for entry in dict.fromkeys([*filter(has_wrong_size, files), *sorted(files, key=history.span)[-1:]]):
                with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
                    dataset.open(entry)
        self.artifacts = Artifacts(self.datasets["artifacts"])
        self._repair = repair
        for path in self.damage:
            self._set_aside(path)

    def timings(self, columns: Sequence[str] | None = None, runs: Collection[str] | None = None) -> pa.Table:
        return history.read(self.datasets["timings"], columns, runs)

    def runs(self, columns: Sequence[str] | None = None) -> pa.Table:
        return history.read(self.datasets["runs"], columns)

    def recent_runs(self, library: str) -> Iterator[dict[str, Any]]:
        """The id, `built` count and details of a library's latest runs, newest first."""
        dataset = self.datasets["runs"]
        for entry in sorted(dataset.files(), key=lambda entry: history.span(entry)[1], reverse=True)[:_RECENT_FILES]:
            rows = []
            with contextlib.suppress(FileNotFoundError), dataset.guard(entry):
                columns = ["run_id", "libraries", "built", "details"]
                rows = dataset.open(entry).read(columns, use_threads=False).to_pylist()
            for row in sorted(rows, key=lambda row: row["run_id"], reverse=True):
                if library in row["libraries"]:
                    yield row | {"details": dict(row["details"])}

    def _on_damage(self, path: str, fault: str) -> None:
        if path not in self.damage:
            self.damage[path] = fault
            if self._repair is not None:
                self._set_aside(path)

    def _set_aside(self, path: str) -> None:
        # A file of the user's own must not replace another that had its name.
        ending = "damaged" if has_checksum_suffix(path) else temporary_name("damaged")
        aside = f"damaged/{path.replace('/', '-')}.{ending}"
        if self._repair:
            with contextlib.suppress(FileNotFoundError):  # Another build got there first.
                self.disk.move(path, aside)
        done = f"it is set aside as {aside}" if self._repair else "it is ignored"
        self._say(f"warning: {path} in the store {self.disk.name} is damaged: {self.damage[path]}; {done}")
