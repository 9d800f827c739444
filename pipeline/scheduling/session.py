"""One run of a command: its store, its executor and its timing rows. An engine works through this and nothing else."""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from kernelyard.pipeline.deadlines import result_of
from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.model.summary import Report
from kernelyard.pipeline.scheduling import progress, provenance
from kernelyard.pipeline.scheduling.executors.executor import Executor
from kernelyard.pipeline.scheduling.executors.local import LocalExecutor
from kernelyard.pipeline.scheduling.graph import Graph, Node
from kernelyard.pipeline.scheduling.results import Results
from kernelyard.pipeline.scheduling.runner import run_graph
from kernelyard.pipeline.store.location import locate
from kernelyard.pipeline.store.rows import RUNTIME_FILES, RunRow, Status, TimingRow, new_run_id
from kernelyard.tasks.host import system
from kernelyard.tasks.model import fingerprints, metrics
from kernelyard.tasks.worker.protocol import Timing, worker_name

if TYPE_CHECKING:
    from kernelyard.pipeline.config import Config
    from kernelyard.pipeline.store.store import Store
    from kernelyard.pipeline.store.writer import Writer

_RECORDED_VERSIONS = ("kernelyard", "numpy", "llvmlite", "ziglang", "dask", "pyarrow")
#: Plan for this many workers while a cluster has none, so that an adaptive one gets enough tasks to start several.
_ASSUMED_WORKERS = 8


@dataclass
class Row:
    """The status and message of a `Session.stage` block's timing row, which the block may set."""

    status: Status = "built"
    message: str | None = None


class Session:
    def __init__(self, options: Options, command: str, *, writing: bool = True, owns_process: bool = False) -> None:
        """If the command `owns_process`, what the process has done so far counts as its start-up."""
        self.options = options
        self.run_id = new_run_id()
        self.client = worker_name(os.getpid())
        #: The current library.
        self.library: str | None = None
        #: For the `details` of the run's row. `store gc` keeps an artifact whose key is a value here.
        self.details: dict[str, str] = {}
        self.reports: list[Report] = []
        self._command = command
        self.writing = writing
        self._configs: list[Config] = []
        self._started_at = time.time()
        self._cpu_before = 0.0 if owns_process else time.process_time()
        self._cpu_in_rows = 0.0
        self._cpu_elsewhere = 0.0
        self._startup_wall_s = 0.0
        self._workers = 0
        self._rows: list[TimingRow] = []
        self._writer: Writer | None = None
        self._distributions = {"python", "numpy", "llvmlite"}
        self._opening: Future[Store] = Future()
        self._opener: threading.Thread | None = None
        self._cold = False
        self._local = LocalExecutor(options.workers)
        self._executor: Executor = self._local
        if options.scheduler:
            from kernelyard.pipeline.scheduling.executors.cluster import ClusterExecutor

            self._executor = ClusterExecutor(options.scheduler, self.run_id, self._distributions, options.wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._local.close()
        if self._executor is not self._local:
            self._executor.close()
        if error is None and self.writing:
            self._close(self.writer, None)
        elif self._writer:
            with contextlib.suppress(EnvironmentFailure):  # It would hide the first error.
                self._close(self._writer, error)

    def begin(self, config: Config) -> None:
        """Start on a library. The timing rows from now on carry its name."""
        self._configs.append(config)
        self.library = config.name

    def warm(self, modules: Sequence[str] = ()) -> None:
        """Open the store in the background. If it is new, also start compile processes that import these modules.

        Otherwise they may never be needed, and would only slow down a build that has nothing to do.
        """
        if self._opener:
            return
        location = locate(self.options.store)
        self._cold = self.writing and isinstance(location, Path) and not os.path.exists(location / "artifacts")
        if self._cold and modules:
            self._executor.warm(modules)
        self._opener = threading.Thread(target=self._open_store, daemon=True)
        self._opener.start()

    @property
    def store(self) -> Store:
        self.warm()
        return result_of(self._opening)

    @property
    def writer(self) -> Writer:
        if self._writer is None:
            assert self.writing
            store = self.store
            from kernelyard.pipeline.store.writer import Writer

            self._writer = Writer(store, self.run_id)
            self._writer.add_timings(self._rows)
        return self._writer

    @property
    def workers(self) -> int:
        """How many batches can run at once. Asking connects to the cluster."""
        return self.count_workers(self._executor)

    def count_workers(self, executor: Executor) -> int:
        """How many workers to plan for. The run's row records only real workers, not assumed ones."""
        self._workers = max(self._workers, executor.workers)
        return executor.workers or _ASSUMED_WORKERS

    def require(self, *distributions: str) -> None:
        """Have a cluster's workers share the client's versions of these packages."""
        self._distributions.update(distributions)

    def run(self, nodes: Iterable[Node], *, reuse: bool = True, local: bool = False) -> Results:
        """Get the results of the nodes that no other reads.

        Without `reuse`, no artifact is read or stored. With `local`, they run on this machine despite a cluster.
        """
        return run_graph(Graph(nodes), self, self._local if local else self._executor, reuse)

    def fetch_data(self, keys: Collection[str]) -> dict[str, bytes]:
        return self.writer.fetch(keys) if self.writing else self.store.artifacts.fetch(keys)

    def stored(self, keys: Iterable[str]) -> set[str]:
        """Which of these artifacts the store has undamaged."""
        return set(self.fetch_data(list(keys)))

    def fetch(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: pickle.loads(data) for key, data in self.fetch_data(list(keys)).items()}

    def keep(self, key: str, kind: str, label: Label, value: object) -> None:
        self.writer.add_artifact(key, kind, label, pickle.dumps(value, protocol=5))

    def recent_runs(self) -> Iterator[dict[str, Any]]:
        return self.store.recent_runs(self.library or "")

    def say(self, text: str) -> None:
        progress.say(text)

    @contextlib.contextmanager
    def stage(self, stage: str, label: Label | None = None, key: str | None = None) -> Iterator[Row]:
        """Time work that this thread does, or has a child process do, as a row."""
        row = Row()
        started_at, own, children = time.time(), time.thread_time(), system.children_cpu_seconds()
        with metrics.collecting() as figures:
            try:
                yield row
            except Exception as error:
                row = Row("failed", str(error))
                raise
            finally:
                children = system.children_cpu_seconds() - children
                self._cpu_elsewhere += children
                figures["peak_memory_bytes"] = system.peak_memory_bytes()
                cpu_s = time.thread_time() - own + children
                timing = Timing(self.client, started_at, time.time() - started_at, cpu_s, figures)
                self.record(stage, label or Label(), row.status, timing, key, row.message)

    def record(
        self,
        stage: str,
        label: Label,
        status: Status,
        timing: Timing,
        key: str | None = None,
        message: str | None = None,
    ) -> None:
        worker, started_at, wall_s, cpu_s, figures = timing
        if RUNTIME_FILES in figures and status == "built":
            message = ", ".join(filter(None, (message, "compiled the runtime")))
        self._cpu_in_rows += cpu_s
        if worker != self.client:
            self._cpu_elsewhere += cpu_s
        row = TimingRow(
            self.run_id, started_at, self.library, *label, stage, status, wall_s, cpu_s, worker, key, message, figures
        )
        if self._writer:
            self._writer.add_timings([row])
        else:
            self._rows.append(row)

    def _open_store(self) -> None:
        try:
            from kernelyard.pipeline.store.store import Store

            store = Store(self.options.store, wait=self.options.wait, repair=self.writing, say=self.say)
            if self._cold:
                import dask.local  # noqa: F401
            self._startup_wall_s = time.time() - self._started_at
            self._opening.set_result(store)
        except BaseException as error:
            self._opening.set_exception(error)

    def _close(self, writer: Writer, error: BaseException | None) -> None:
        for timing in self._local.unused:
            self.record("startup", Label(), "built", timing, message="unused")
        run = self._run_row(error)
        # The client imports as it goes, so its start-up cannot be told from its scheduling and writing.
        figures: dict[str, float] = {"peak_memory_bytes": system.peak_memory_bytes()}
        cpu_s = max(0, run.cpu_s - self._cpu_in_rows)
        rest = Timing(self.client, self._started_at, self._startup_wall_s, cpu_s, figures)
        self.record("startup", Label(), "built", rest, message="client")
        writer.close(run)

    def _run_row(self, error: BaseException | None) -> RunRow:
        built = sum(report.built for report in self.reports)
        cached = sum(report.cached for report in self.reports)
        failed = sum(len(report.failures) for report in self.reports)
        interrupted = isinstance(error, KeyboardInterrupt)
        client_cpu_s = time.process_time() - self._cpu_before
        versions = {name: fingerprints.version(name) for name in sorted({*_RECORDED_VERSIONS, *self._distributions})}
        details = {
            "client_cpu_s": f"{client_cpu_s:.3f}",
            "client_peak_memory_bytes": str(system.peak_memory_bytes()),
            "compiler": fingerprints.source_digest(),
        }
        return RunRow(
            run_id=self.run_id,
            started_at=self._started_at,
            command=self._command,
            libraries=[config.name for config in self._configs],
            status="interrupted" if interrupted else "error" if error else "failed" if failed else "ok",
            wall_s=time.time() - self._started_at,
            cpu_s=client_cpu_s + self._cpu_elsewhere,
            jobs=built + cached + failed,
            built=built,
            cached=cached,
            failed=failed,
            scheduler="distributed" if self.options.scheduler else "local",
            workers=self._workers,
            host=system.machine_name(),
            platform=system.description(),
            cpu=system.cpu_model(),
            cores=system.cores(),
            commit=provenance.commit_of(self._configs[0].path.parent) if self._configs else None,
            versions=versions | {"python": sys.version.split()[0]},
            details=details | self.details | ({"error": str(error)} if error and not interrupted else {}),
        )
