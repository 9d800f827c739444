"""Dask's threaded scheduler, with a compile process behind each thread. A `LocalCluster` takes seconds to start."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kernelyard.pipeline.scheduling.executors.executor import NamedBatch, dask_graph
from kernelyard.tasks.host import system
from kernelyard.tasks.worker.pool import Pool
from kernelyard.tasks.worker.protocol import Finished, Timing, WorkerError

#: More start when there are batches for them.
_MAX_EARLY_PROCESSES = 4


class LocalExecutor:
    def __init__(self, workers: int | None) -> None:
        self._workers = workers
        self._pool = Pool()

    @property
    def workers(self) -> int:
        if self._workers is None:
            from dask.system import CPU_COUNT  # It knows about cgroup quotas.

            self._workers = int(CPU_COUNT)
        return self._workers

    @property
    def unused(self) -> list[Timing]:
        return self._pool.unused

    def warm(self, modules: Sequence[str], batches: int | None = None) -> None:
        count = min(_MAX_EARLY_PROCESSES, self._workers or system.cores())
        with contextlib.suppress(WorkerError):  # The first batch will report it.
            self._pool.start(min(count, batches or count), modules)

    def run(self, batches: Sequence[NamedBatch], receive: Callable[[str, Finished], None]) -> None:
        from dask.local import get_async

        ranks = {item.name: rank for rank, item in enumerate(batches)}
        read = {name for item in batches for name in item.after}

        def put_in_order(graph: object, state: dict[str, Any]) -> None:
            # This scheduler has no priorities: it takes the task at the end of this list.
            state["ready"].sort(key=ranks.__getitem__, reverse=True)

        def finish(name: str, finished: Finished, graph: object, state: dict[str, Any], thread: object) -> None:
            if name in read:
                put_in_order(graph, state)
            else:
                state["cache"][name] = None
            receive(name, finished)

        graph = dask_graph(batches, lambda batch: (self._pool.run, batch))
        callbacks = [(None, put_in_order, None, finish, None)]
        with ThreadPoolExecutor(self.workers, "compile") as threads:
            try:
                get_async(  # type: ignore[no-untyped-call]
                    threads.submit, self.workers, graph, list(graph), cache={}, callbacks=callbacks, chunksize=1
                )
            except BaseException:
                self._pool.close()
                raise

    def close(self) -> None:
        self._pool.close()
