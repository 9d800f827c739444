"""One compile process, seen from the thread that drives it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Pipe
from typing import Any

from kernelyard.tasks.worker.process_stats import cpu_seconds, memory_bytes, output_tail, worker_name
from kernelyard.tasks.worker.protocol import Environment, Limits, Outcome, Request, Timing, WorkerError

#: The same hash seed everywhere keeps the order of sets out of the output. No stage uses BLAS's threads, which
#: cost CPU to start.
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
_STARTUP_LIMITS = Limits(seconds=300, memory_bytes=sys.maxsize)
_WATCH_MILLISECONDS = 50


class _Lost(Exception):
    """The process ended, or had to be ended."""


class CompileProcess:
    def __init__(self, environment: Environment = (), preload: Sequence[str] = ()) -> None:
        self.environment = environment
        self.used = False
        self._started_at = time.time()
        self._cpu_s = self._final_cpu_s = 0.0
        self._lock = threading.Lock()
        try:
            self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (It lives as long as the process.)
        except OSError as error:
            raise WorkerError(f"cannot work in the temporary folder: {error}") from error
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)
        self._connection, channel = Pipe()
        watch_pipe, self._watch_pipe = os.pipe()
        descriptors = (channel.fileno(), watch_pipe)
        try:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "kernelyard.tasks.worker", *map(str, descriptors), *preload],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=descriptors,
                env={**os.environ, **_ENVIRONMENT, **dict(environment)},
                start_new_session=True,
            )
        except OSError as error:
            self._close_descriptors()
            raise WorkerError(f"cannot start a compile process: {error}") from error
        finally:
            channel.close()
            os.close(watch_pipe)
        self._poller = select.poll()
        self._poller.register(self._connection.fileno(), select.POLLIN)

    @property
    def memory_bytes(self) -> int:
        return memory_bytes(self._child.pid, "VmRSS")

    @property
    def alive(self) -> bool:
        return self._child.returncode is None and self.memory_bytes > 0

    def begin(self, request: Request) -> Timing | None:
        """Hand over a request, and return the time that the process took to get ready for it."""
        self.used = True
        with contextlib.suppress(OSError):  # Waiting for the answer finds out why.
            self._connection.send(request)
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
                cpu_s = max(0.0, self._final_cpu_s - self._cpu_s)
                timing = Timing(worker_name(self._child.pid), started_at, time.time() - started_at, cpu_s, {})
                yield Outcome(step.key, "failed", timing, message=f"the compile process {lost}")
                return
            self._cpu_s += outcome.timing.cpu_s if outcome.timing else 0
            yield outcome

    def kill(self) -> None:
        """End the process and its children. Any thread may call this."""
        with self._lock:
            if self._child.returncode is None:
                # Until it is reaped, the process keeps its group's id from being reused.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._child.pid, signal.SIGKILL)
                self._final_cpu_s = cpu_seconds(self._child.pid)
                self._child.wait()

    def close(self) -> None:
        self.kill()
        self._close_descriptors()

    @property
    def lifetime(self) -> Timing:
        """The start-up of a process that was closed unused. It reported no wall time, so its CPU time is used."""
        return Timing(worker_name(self._child.pid), self._started_at, self._final_cpu_s, self._final_cpu_s, {})

    def _close_descriptors(self) -> None:
        self._connection.close()
        os.close(self._watch_pipe)
        self._output.close()

    def _receive(self, limits: Limits) -> Any:
        deadline = time.monotonic() + limits.seconds
        while not self._poller.poll(min(_WATCH_MILLISECONDS, limits.seconds * 1000)):
            used = self.memory_bytes
            if used > limits.memory_bytes:
                raise self._stopped(f"passed the memory limit of {limits.memory_bytes >> 20} MiB (--memory-limit)")
            if time.monotonic() > deadline:
                raise self._stopped(f"timed out after {limits.seconds:g} s (--timeout)")
            if not self.alive:  # A child that it forked may be holding the channel open.
                raise self._ended()
        try:
            return self._connection.recv()
        except (EOFError, OSError):
            raise self._ended() from None

    def _stopped(self, reason: str) -> _Lost:
        # On this signal the process prints where it is, and ends.
        with self._lock:
            if self._child.returncode is None:
                os.kill(self._child.pid, signal.SIGUSR1)
        self._poller.poll(200)
        self.kill()
        return self._lost(reason)

    def _ended(self) -> _Lost:
        # An interpreter that is exiting closes the channel before its status is settled.
        deadline = time.monotonic() + 2
        while self.alive and time.monotonic() < deadline:
            time.sleep(0.005)
        self.kill()
        status = self._child.returncode
        if status >= 0:
            reason = f"exited with status {status}"
        else:
            names = {number.value: number.name for number in signal.Signals}
            reason = f"was killed by {names.get(-status, f'signal {-status}')} ({signal.strsignal(-status)})"
        return self._lost(reason)

    def _lost(self, reason: str) -> _Lost:
        return _Lost(f"{reason}\n{output_tail(self._output.fileno())}".strip())
