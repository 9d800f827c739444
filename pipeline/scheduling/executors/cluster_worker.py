"""A cluster worker's side of a build: a pool of compile processes for each run."""

from __future__ import annotations

import json
import pickle
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.worker.pool import Pool
from kernelyard.tasks.worker.protocol import Finished, WorkerError

_WATCH_SECONDS = 2
_IDLE_SECONDS = 20


@dataclass
class _Build:
    pool: Pool = field(default_factory=Pool)
    #: Dask's state of each of its tasks that is running here.
    tasks: list[Any] = field(default_factory=list)
    used_at: float = field(default_factory=time.monotonic)


_lock = threading.Lock()
_builds: dict[str, _Build] = {}


def fingerprint(distributions: list[str]) -> dict[str, str]:
    """What a compile process started now would have, which an upgrade may have changed since the worker started."""
    fingerprints.source_digest.cache_clear()
    fingerprints.version.cache_clear()
    return fingerprints.fingerprint(distributions)


def run(run_id: str, client_fingerprint: str, batch: bytes, *earlier: Finished) -> Finished:
    """The arguments are flat, since Dask searches containers for references to other tasks."""
    from distributed import get_worker

    expected = json.loads(client_fingerprint)
    distributions = [name for name in expected if name != fingerprints.SOURCE]
    # Workers may join after the client has checked the cluster.
    if expected != fingerprints.fingerprint(distributions) and (
        difference := fingerprints.differences(expected, fingerprint(distributions))
    ):
        raise WorkerError(f"a worker has another toolchain: {difference}")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with _lock:
        build = _build(run_id)
        build.tasks.append(task)
    try:
        return build.pool.run(pickle.loads(batch), *earlier)
    finally:
        with _lock:
            build.tasks.remove(task)
            build.used_at = time.monotonic()


def release(run_id: str) -> None:
    """End a build's processes. The closed pool stays for a while, to turn away batches that were already queued."""
    with _lock:
        _build(run_id).pool.close()


def _build(run_id: str) -> _Build:
    if run_id not in _builds:
        _builds[run_id] = _Build()
        threading.Thread(target=_watch, args=(run_id, _builds[run_id]), name="kernelyard", daemon=True).start()
    return _builds[run_id]


def _watch(run_id: str, build: _Build) -> None:
    """A client that is killed releases nothing. Dask then marks its tasks as cancelled, but cannot stop them."""
    strikes = 0
    while True:
        time.sleep(_WATCH_SECONDS)
        with _lock:
            # A task is also cancelled for a moment when the scheduler moves work about.
            strikes = strikes + 1 if {task.state for task in build.tasks} == {"cancelled"} else 0
            if strikes > 2 or (not build.tasks and time.monotonic() - build.used_at > _IDLE_SECONDS):
                _builds.pop(run_id).pool.close()
                return
