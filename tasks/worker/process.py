"""One compile process, seen from the thread that drives it."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from kernelyard.tasks.host import system
from kernelyard.tasks.host.child import Child, Ended
from kernelyard.tasks.host.output import output_tail
from kernelyard.tasks.worker.protocol import Environment, Limits, Outcome, Request, Timing, WorkerError, worker_name

#: The same hash seed everywhere keeps the order of sets out of the output. No stage uses BLAS's threads, which
#: cost CPU to start.
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
_STARTUP_LIMITS = Limits(seconds=300, memory_bytes=sys.maxsize)
_WATCH_SECONDS = 0.05


class _Lost(Exception):
    """The process ended, or had to be ended."""


class CompileProcess:
    def __init__(self, environment: Environment = (), preload: Sequence[str] = ()) -> None:
        self.environment = environment
        self.used = False
        self._started_at = time.time()
        self._cpu_s = 0.0
        try:
            self._child = Child("kernelyard.tasks.worker", preload, {**os.environ, **_ENVIRONMENT, **dict(environment)})
        except OSError as error:
            raise WorkerError(f"cannot start a compile process: {error}") from error

    @property
    def memory_bytes(self) -> int:
        return system.memory_bytes(self._child.pid)

    @property
    def alive(self) -> bool:
        return self._child.status is None

    def begin(self, request: Request) -> Timing | None:
        """Hand over a request, and return the time that the process took to get ready for it."""
        self.used = True
        self._child.send(request)
        try:
            timing: Timing | None = self._receive(_STARTUP_LIMITS).timing
        except _Lost as lost:
            raise WorkerError(f"a compile process could not start: it {lost}") from None
        self._cpu_s += timing.cpu_s if timing else 0
        return timing

    def outcomes(self, request: Request, limits: Limits) -> Iterator[Outcome]:
        """Each step's outcome. If the process dies, that step fails and the later ones are left out."""
        for step in request.steps:
            started_at = time.time()
            try:
                outcome: Outcome = self._receive(limits)
            except _Lost as lost:
                cpu_s = max(0.0, self._child.cpu_s - self._cpu_s)
                timing = Timing(worker_name(self._child.pid), started_at, time.time() - started_at, cpu_s, {})
                yield Outcome(step.key, "failed", timing, message=f"the compile process {lost}")
                return
            self._cpu_s += outcome.timing.cpu_s if outcome.timing else 0
            yield outcome

    def kill(self) -> None:
        """End the process and its children. Any thread may call this."""
        self._child.kill()

    def close(self) -> None:
        self._child.close()

    @property
    def lifetime(self) -> Timing:
        """The start-up of a process that was closed unused. It reported no wall time, so its CPU time is used."""
        return Timing(worker_name(self._child.pid), self._started_at, self._child.cpu_s, self._child.cpu_s, {})

    def _receive(self, limits: Limits) -> Any:
        deadline = time.monotonic() + limits.seconds
        try:
            while (data := self._child.receive(min(_WATCH_SECONDS, limits.seconds))) is None:
                if self.memory_bytes > limits.memory_bytes:
                    raise self._stopped(f"passed the memory limit of {limits.memory_bytes >> 20} MiB (--memory-limit)")
                if time.monotonic() > deadline and self.alive:
                    raise self._stopped(f"timed out after {limits.seconds:g} s (--timeout)")
        except Ended as ended:
            raise self._lost(_ending(ended.status)) from None
        return pickle.loads(data)

    def _stopped(self, reason: str) -> _Lost:
        self._child.stop()
        return self._lost(reason)

    def _lost(self, reason: str) -> _Lost:
        return _Lost(f"{reason}\n{output_tail(self._child.output)}".strip())


def _ending(status: int) -> str:
    if (cause := system.cause_of_crash(status)) is None:
        return f"exited with status {status}"
    return f"was killed by {cause}" + (f" ({signal.strsignal(-status)})" if status < 0 else "")
