"""A `distributed` cluster.

Left alone, Dask waits for ever for a scheduler file or a worker, and does not compare the versions that matter here.
It also loses a worker for good if a task names a module that the worker lacks. So what is sent names only the standard
library, and looks up the rest when it runs.

An adaptive cluster starts workers only once it has tasks, so the wait for a worker comes after they are submitted.
"""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import operator
import os
import pickle
import pkgutil
import queue
import re
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from kernelyard.pipeline.deadlines import call_with_deadline
from kernelyard.pipeline.model.errors import ConfigError, EnvironmentFailure
from kernelyard.pipeline.scheduling.executors.executor import NamedBatch, dask_graph
from kernelyard.tasks.model import fingerprints
from kernelyard.tasks.worker.protocol import Batch, Finished, WorkerError

_RUN = "kernelyard.pipeline.scheduling.executors.cluster_worker:run"
_RELEASE = "kernelyard.pipeline.scheduling.executors.cluster_worker:release"
_FINGERPRINT = "kernelyard.pipeline.scheduling.executors.cluster_worker:fingerprint"
_WATCH_SECONDS = 1.0


class ClusterExecutor:
    def __init__(self, scheduler: str, run_id: str, distributions: Collection[str], wait: float) -> None:
        """`distributions` are those whose versions the workers must share. More may be added to it later."""
        self._scheduler = scheduler
        self._run_id = run_id
        self._distributions = distributions
        self._wait = wait
        self._client: Any = None
        self._cleanup = contextlib.ExitStack()
        self._threads = 0
        self._checked: dict[str, str] = {}

    @property
    def workers(self) -> int:
        if self._client is None:
            self._connect()
            self._count_threads()
        return self._threads

    def warm(self, modules: Sequence[str], batches: int | None = None) -> None:
        """A cluster's processes start with their first batch."""

    def run(self, batches: Sequence[NamedBatch], receive: Callable[[str, Finished], None]) -> None:
        from dask.base import annotate
        from dask.task_spec import Task

        if self._client is None:
            self._connect()
        expected = self._check_toolchains()

        def call(batch: Batch) -> tuple[Any, ...]:
            function = Task(None, pkgutil.resolve_name, _RUN)
            return operator.call, function, self._run_id, json.dumps(expected), pickle.dumps(batch, protocol=5)

        priorities = {item.name: -rank for rank, item in enumerate(batches)}
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        with self._translated_errors(), annotate(priority=priorities.__getitem__), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Once the last future of a batch is dropped, the cluster frees its result.
            for future in self._client.get(dask_graph(batches, call), list(priorities), sync=False):
                future.add_done_callback(done.put)
        del future
        remaining = len(batches)
        while remaining:
            try:
                ready = [done.get(timeout=_WATCH_SECONDS)]
            except queue.Empty:
                self._await_workers()
                continue
            ready += [done.get() for _ in range(done.qsize())]
            for name, finished in self._gather(ready):
                receive(name, finished)
            remaining -= len(ready)
        self._count_threads()

    def close(self) -> None:
        client, self._client = self._client, None
        with self._cleanup:
            if client is None:
                return
            if client.status == "running":
                with contextlib.suppress(Exception):  # Their processes end by themselves soon after.
                    arguments = (_RELEASE, self._run_id)
                    client.sync(_run_on_workers, client, *arguments, callback_timeout=min(self._wait, 5))
            with contextlib.suppress(Exception):
                client.close(timeout=2)

    def _connect(self) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise EnvironmentFailure("--scheduler needs the package `distributed`; install it with pip") from None
        address = self._address()
        connect = functools.partial(Client, address, timeout=self._wait, set_as_default=False, name="kernelyard")
        self._cleanup.enter_context(_quiet())
        try:
            # Dask's own timeout does not cover a server that accepts the connection and says nothing.
            self._client = call_with_deadline(self._wait + 2, connect)
        except ValueError as error:
            raise ConfigError(f"--scheduler: {address}: {error}") from None
        except Exception as error:
            cause = f" ({error.__cause__})" if error.__cause__ else ""
            raise EnvironmentFailure(f"cannot reach the scheduler at {address}: {error}{cause}") from error

    def _address(self) -> str:
        path = Path(self._scheduler)
        if "://" in self._scheduler or (re.fullmatch(r"[^/]+:\d+", self._scheduler) and not os.path.exists(path)):
            return self._scheduler
        deadline = time.monotonic() + self._wait
        while True:  # A scheduler that was started just now may not have written it yet.
            try:
                return str(json.loads(path.read_bytes())["address"])
            except (OSError, ValueError, KeyError, TypeError) as error:
                if time.monotonic() > deadline:
                    problem = error.strerror if isinstance(error, OSError) else "it holds no address"
                    raise EnvironmentFailure(f"cannot read the scheduler file {path}: {problem}") from None
            time.sleep(0.1)

    def _count_threads(self) -> int:
        """The workers' present number of threads. `workers` is the largest number seen so far."""
        with self._translated_errors():
            threads: dict[str, int] = self._client.sync(self._client.scheduler.ncores, callback_timeout=self._wait)
        self._threads = max(self._threads, sum(threads.values()))
        return sum(threads.values())

    def _await_workers(self) -> None:
        deadline = time.monotonic() + self._wait
        while not self._count_threads():
            if time.monotonic() > deadline:
                raise EnvironmentFailure(
                    f"the scheduler at {self._scheduler} has had no workers for {self._wait:g} s (--wait)"
                )
            time.sleep(0.2)

    def _check_toolchains(self) -> dict[str, str]:
        expected = fingerprints.fingerprint(sorted(self._distributions))
        if expected == self._checked:
            return expected
        with self._translated_errors():
            arguments = (_FINGERPRINT, sorted(self._distributions))
            answers = self._client.sync(_run_on_workers, self._client, *arguments, callback_timeout=self._wait)
        problems = []
        for worker, answer in sorted(answers.items()):
            if isinstance(answer, ImportError | AttributeError):
                problems.append(f"{worker} cannot import kernelyard: {answer}")
            elif isinstance(answer, dict) and (difference := fingerprints.differences(expected, answer)):
                problems.append(f"{worker}: {difference}")
        if problems:
            raise EnvironmentFailure("the cluster's toolchain is not the client's:\n  " + "\n  ".join(problems[:10]))
        self._checked = expected
        return expected

    def _gather(self, futures: Sequence[Any]) -> Iterator[tuple[str, Finished]]:
        """A result whose worker has just died is computed again, which takes any time, and needs a worker."""
        import asyncio

        gathering = self._client.gather(futures, asynchronous=True)
        pending = asyncio.run_coroutine_threadsafe(gathering, self._client.loop.asyncio_loop)
        while True:
            with self._translated_errors(), contextlib.suppress(TimeoutError):
                return zip((future.key for future in futures), pending.result(_WATCH_SECONDS), strict=True)
            self._await_workers()

    @contextlib.contextmanager
    def _translated_errors(self) -> Iterator[None]:
        """Convert whatever Dask raises to an EnvironmentFailure."""
        from distributed import KilledWorker

        lost = f"lost the scheduler at {self._scheduler}"
        if self._client.status != "running":
            raise EnvironmentFailure(lost)
        try:
            yield
        except WorkerError:
            raise
        except ImportError as error:
            raise EnvironmentFailure(f"a worker cannot import kernelyard: {error}") from error
        except KilledWorker as error:
            raise EnvironmentFailure(f"workers keep dying: {error}") from error
        except TimeoutError as error:
            raise EnvironmentFailure(f"{lost}: no answer within {self._wait:g} s (--wait)") from error
        except Exception as error:
            raise EnvironmentFailure(f"{lost}: {error}") from error


async def _run_on_workers(client: Any, function: str, argument: object) -> Any:
    """Each worker's answer to a call, or its exception."""
    from dask.task_spec import Task

    task = Task(None, operator.call, Task(None, pkgutil.resolve_name, function), argument)
    return await client.run(operator.call, task, on_error="return")


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Keep Dask's own tracebacks out of a failure that is reported in a sentence."""
    loggers = map(logging.getLogger, ("distributed", "distributed.client", "tornado", "tornado.application"))
    levels = {logger: logger.level for logger in loggers}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
