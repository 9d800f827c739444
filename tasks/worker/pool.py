"""The compile processes of one build on one machine. There are never more than there are threads that use them."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from kernelyard.tasks.worker.process import CompileProcess
from kernelyard.tasks.worker.protocol import Batch, Finished, Request, Step, Timing, WorkerError


class Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[CompileProcess] = []
        self._busy: set[CompileProcess] = set()
        self._closed = False
        #: The start-up of each process that was started early and never needed.
        self.unused: list[Timing] = []

    def start(self, count: int, preload: Sequence[str]) -> None:
        """Start processes before they are needed, so that their imports overlap with the client's work."""
        with self._lock:
            while len(self._idle) < count:
                self._idle.append(CompileProcess((), preload))

    def run(self, batch: Batch, *earlier: Finished) -> Finished:
        """Run every step. If one kills its process, the rest continue in a new one."""
        inputs = dict(batch.inputs)
        for finished in earlier:
            inputs.update((outcome.key, outcome.data) for outcome in finished.outcomes if outcome.data is not None)
        result = Finished([], [])
        failed: set[str] = set()
        remaining = {step.key for step in batch.steps}
        while remaining:
            request = _request(batch.steps, remaining, failed, inputs)._replace(needs_main_thread=batch.fresh)
            with self._process(batch) as process:
                if startup := process.begin(request):
                    result.startups.append(startup)
                for outcome in process.outcomes(request, batch.limits):
                    if outcome.status == "broken":
                        raise WorkerError(outcome.message)
                    result.outcomes.append(outcome)
                    remaining.discard(outcome.key)
                    if outcome.status != "built":
                        failed.add(outcome.key)
                    elif outcome.data is not None:
                        inputs[outcome.key] = outcome.data
        return result

    def close(self) -> None:
        """End every process. A batch that is running raises WorkerError."""
        with self._lock:
            self._closed = True
            for process in self._busy:
                process.kill()
            while self._idle:
                self._retire()

    def _retire(self) -> None:
        process = self._idle.pop(0)
        process.close()
        if not process.used:
            self.unused.append(process.lifetime)

    @contextmanager
    def _process(self, batch: Batch) -> Iterator[CompileProcess]:
        process = self._take(batch)
        reusable = False
        try:
            yield process
            # Retiring a process that has grown keeps a later job from being blamed for its memory.
            reusable = not batch.fresh and process.alive and process.memory_bytes < batch.limits.memory_bytes // 2
        finally:
            with self._lock:
                self._busy.remove(process)
                if self._closed or not reusable:
                    process.close()
                else:
                    self._idle.append(process)
        if self._closed:
            raise WorkerError("the build was stopped")

    def _take(self, batch: Batch) -> CompileProcess:
        with self._lock:
            if self._closed:
                raise WorkerError("the build was stopped")
            for process in self._idle:
                if process.environment == batch.environment and process.alive and not (batch.fresh and process.used):
                    self._idle.remove(process)
                    break
            else:
                if self._idle:
                    self._retire()
                process = CompileProcess(batch.environment)
            self._busy.add(process)
            return process


def _request(
    steps: Sequence[Step], remaining: Collection[str], failed: Collection[str], inputs: Mapping[str, bytes]
) -> Request:
    """The remaining steps, preceded by any that they need whose results were lost with a dead process."""
    wanted = set(remaining)
    for step in reversed(steps):
        if step.key in wanted and not any(key in failed for key in step.needs):
            wanted.update(key for key in step.needs if key not in inputs)
    chosen = tuple(step for step in steps if step.key in wanted)
    return Request(chosen, {key: inputs[key] for step in chosen for key in step.needs if key in inputs})
