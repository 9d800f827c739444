"""What a cluster's worker offers its clients: a pool of compile processes for each build."""

from __future__ import annotations

import json
import pickle
import threading
from collections import Counter

from kernelyard.tasks import toolchain
from kernelyard.tasks.worker.pool import Pool
from kernelyard.tasks.worker.protocol import Finished, WorkerError

#: A client that was killed cannot release its pool, so an unused one closes by itself.
_IDLE_SECONDS = 20

_lock = threading.Lock()
_pools: dict[str, Pool] = {}
_users: Counter[str] = Counter()
_timers: dict[str, threading.Timer] = {}


def fingerprint(distributions: list[str]) -> dict[str, str]:
    """What a compile process started now would have, which an upgrade may have changed since the worker started."""
    toolchain.source_digest.cache_clear()
    toolchain.version.cache_clear()
    return toolchain.fingerprint(distributions)


def run(run_id: str, client_fingerprint: str, batch: bytes, *earlier: Finished) -> Finished:
    """The arguments are flat, since Dask searches containers for references to other tasks."""
    expected = json.loads(client_fingerprint)
    distributions = [name for name in expected if name != toolchain.SOURCE]
    # Workers may join after the client has checked the cluster.
    if expected != toolchain.fingerprint(distributions) and (
        difference := toolchain.differences(expected, fingerprint(distributions))
    ):
        raise WorkerError(f"a worker has another toolchain: {difference}")
    with _lock:
        pool = _pools.setdefault(run_id, Pool())
        _users[run_id] += 1
        if timer := _timers.pop(run_id, None):
            timer.cancel()
    try:
        return pool.run(pickle.loads(batch), *earlier)
    finally:
        with _lock:
            _users[run_id] -= 1
            if not _users[run_id]:
                del _users[run_id]
                _forget_later(run_id)


def release(run_id: str) -> None:
    """End a build's processes. The closed pool stays for a while, to turn away batches that were already queued."""
    with _lock:
        _pools.setdefault(run_id, Pool()).close()
        if run_id not in _users and run_id not in _timers:
            _forget_later(run_id)


def _forget_later(run_id: str) -> None:
    def forget() -> None:
        with _lock:
            if _timers.get(run_id) is timer:
                del _timers[run_id]
                _pools.pop(run_id).close()

    timer = _timers[run_id] = threading.Timer(_IDLE_SECONDS, forget)
    timer.daemon = True
    timer.start()
