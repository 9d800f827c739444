"""Writing one run's rows as they come, so that a build that is killed resumes from what it had finished."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Collection, Iterable

from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.rows import ArtifactRow, RunRow, TimingRow
from kernelyard.pipeline.store.store import Store

_FILE_BYTES = 16 << 20
#: The time between writes, as a share of the time that the run has taken, with its bounds in seconds.
_PAUSE_SHARE, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 0.5, 30.0


class Writer:
    def __init__(self, store: Store, run_id: str) -> None:
        self._store = store
        self._stems = (f"{run_id}-{number:04}" for number in itertools.count())
        self._lock = threading.RLock()
        self._artifacts: dict[str, ArtifactRow] = {}
        self._bytes = 0
        self._timings: list[TimingRow] = []
        self._failure: Exception | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._flush_regularly, name="store-writer", daemon=True)
        self._thread.start()

    def fetch(self, keys: Collection[str]) -> dict[str, bytes]:
        """Artifacts from the store, and those on their way to it."""
        with self._lock:
            waiting = {key: self._artifacts[key].data for key in keys if key in self._artifacts}
            return waiting | self._store.artifacts.fetch([key for key in keys if key not in waiting])

    def add_artifact(self, key: str, kind: str, label: Label, data: bytes) -> None:
        with self._lock:
            if self._failure:
                raise self._failure
            self._artifacts[key] = ArtifactRow.of(key, kind, label, data)
            self._bytes += len(data)
            if self._bytes >= _FILE_BYTES:
                self.flush()

    def add_timings(self, rows: Iterable[TimingRow]) -> None:
        with self._lock:
            self._timings.extend(rows)

    def flush(self) -> None:
        """Write the waiting artifacts, and with them the timings so far, which keep them from `store gc`."""
        with self._lock:
            if self._artifacts:
                self._store.artifacts.add(next(self._stems), list(self._artifacts.values()))
                self._artifacts, self._bytes = {}, 0
                self._write_timings()

    def close(self, run: RunRow) -> None:
        self._closing.set()
        self._thread.join()
        if self._failure:
            raise self._failure
        self.flush()
        self._write_timings()
        runs = self._store.datasets["runs"]
        runs.write(next(self._stems), table_of([run], runs.schema))
        self._store.artifacts.save_index()

    def _write_timings(self) -> None:
        if self._timings:
            timings = self._store.datasets["timings"]
            timings.write(next(self._stems), table_of(self._timings, timings.schema))
            self._timings = []

    def _flush_regularly(self) -> None:
        start = time.monotonic()
        pause = _SHORTEST_PAUSE
        while not self._closing.wait(pause):
            try:
                self.flush()
            except Exception as error:
                self._failure = error
                return
            pause = min(_LONGEST_PAUSE, max(_SHORTEST_PAUSE, _PAUSE_SHARE * (time.monotonic() - start)))
