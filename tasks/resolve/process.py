"""Resolve a library's kernels in a child process, where the user's code can crash, hang or print without harm."""

from __future__ import annotations

import importlib
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from typing import IO

from kernelyard.tasks.resolve.results import Request, Resolution

#: The least time that Python gets to start in, however short the timeout for the user's code.
_START_S = 60.0
#: How often to see whether the child has died, since a process that it forked may keep the channel open.
_POLL_S = 0.25
_OUTPUT_BYTES = 2000


class ResolveError(Exception):
    """The child process failed before it ran any of the user's code."""


class _Stopped(Exception):
    """The child will send nothing more. The message completes a sentence that starts with its step."""


def resolve(request: Request, timeout: float) -> Resolution:
    """Describe the kernels. `timeout` is the seconds allowed for each import and each workload."""
    fatal: dict[str, str] = {}
    while True:
        outcome = _attempt(request, fatal, timeout)
        if isinstance(outcome, Resolution):
            return outcome
        step, message = outcome
        if not step or step in fatal:
            raise ResolveError(f"the process that imports the kernels {message}")
        fatal[step] = f"{step} {message}"


def _attempt(request: Request, fatal: dict[str, str], timeout: float) -> Resolution | tuple[str, str]:
    """Run one child, which skips the `fatal` steps. Gives its result, or the step that stopped it and how."""
    with ExitStack() as stack:
        try:
            output = stack.enter_context(tempfile.TemporaryFile())
            child, channel = _start(pickle.dumps((request, fatal)), output, stack)
        except OSError as error:
            raise ResolveError(f"cannot start the process that imports the kernels: {error}") from error
        step, output_start = "", 0
        try:
            while True:
                message = _receive(channel, child, timeout if step else max(timeout, _START_S))
                if isinstance(message, Resolution):
                    return message
                step, output_start = message
        except _Stopped as stop:
            return step, f"{stop}{_tail(output, output_start)}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def _start(question: bytes, output: IO[bytes], stack: ExitStack) -> tuple[subprocess.Popen[bytes], int]:
    """The child, and the descriptor to read its messages from."""
    with ExitStack() as handed_over, tempfile.TemporaryFile() as stdin:
        stdin.write(question)
        stdin.seek(0)
        channel, child_channel = os.pipe()
        child_watch_pipe, watch_pipe = os.pipe()
        for ours, theirs in (channel, child_channel), (watch_pipe, child_watch_pipe):
            stack.callback(os.close, ours)
            handed_over.callback(os.close, theirs)
        # -P keeps the working folder off the path. A fixed hash seed fixes the order of constants made from sets.
        child = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-u",
                "-m",
                "kernelyard.tasks.resolve.child",
                str(child_channel),
                str(child_watch_pipe),
            ],
            stdin=stdin,
            stdout=output,
            stderr=output,
            pass_fds=[child_channel, child_watch_pipe],
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": "0"},
            start_new_session=True,
        )
    return child, channel


def _receive(channel: int, child: subprocess.Popen[bytes], timeout: float) -> Resolution | tuple[str, int]:
    deadline = time.monotonic() + timeout
    poller = select.poll()
    poller.register(channel, select.POLLIN)

    def read(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            # Asked first, because a child may write its last message and end just after the channel was found empty.
            status = child.poll()
            ready = poller.poll(1000 * _POLL_S)
            if ready and (chunk := os.read(channel, min(size - len(data), 2**20))):
                data += chunk
            elif status is not None:
                raise _Stopped(_ending(status))
            elif time.monotonic() > deadline:
                raise _Stopped(f"did not finish within {timeout:g} s")
            elif ready:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_S)
        return data

    data = read(int.from_bytes(read(8), "little"))
    if b"numpy" in data:
        # Unpickling would start with a submodule, which fails if another thread is part-way through importing NumPy.
        importlib.import_module("numpy")
    message: Resolution | tuple[str, int] = pickle.loads(data)
    return message


def _ending(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"ended its process with status {status}"


def _tail(output: IO[bytes], start: int) -> str:
    """The last of what the child printed during its step."""
    size = os.fstat(output.fileno()).st_size
    text = os.pread(output.fileno(), _OUTPUT_BYTES, max(start, size - _OUTPUT_BYTES)).decode(errors="replace").strip()
    return f"; it printed:\n{text}" if text else ""
