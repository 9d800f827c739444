"""Resolve a library's kernels in a child process, where the user's code can crash, hang or print without harm."""

from __future__ import annotations

import importlib
import os
import pickle
import signal
import time
from contextlib import closing

from kernelyard.tasks.host import system
from kernelyard.tasks.host.child import Child, Ended
from kernelyard.tasks.host.output import output_tail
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
    # A fixed hash seed fixes the order of constants made from sets.
    environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": "0"}
    try:
        child = Child("kernelyard.tasks.resolve.child", (), environment)
    except OSError as error:
        raise ResolveError(f"cannot start the process that imports the kernels: {error}") from error
    with closing(child):
        child.send((request, fatal))
        step, output_start = "", 0
        try:
            while True:
                message = _receive(child, timeout if step else max(timeout, _START_S))
                if isinstance(message, Resolution):
                    return message
                step, output_start = message
        except _Stopped as stop:
            child.kill()
            printed = output_tail(child.output, _OUTPUT_BYTES, output_start)
            return step, f"{stop}; it printed:\n{printed}" if printed else str(stop)


def _receive(child: Child, timeout: float) -> Resolution | tuple[str, int]:
    deadline = time.monotonic() + timeout
    try:
        while (data := child.receive(_POLL_S)) is None:
            if time.monotonic() > deadline and child.status is None:
                raise _Stopped(f"did not finish within {timeout:g} s")
    except Ended as ended:
        raise _Stopped(_ending(ended.status)) from None
    if b"numpy" in data:
        # Unpickling would start with a submodule, which fails if another thread is part-way through importing NumPy.
        importlib.import_module("numpy")
    message: Resolution | tuple[str, int] = pickle.loads(data)
    return message


def _ending(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    cause = system.cause_of_crash(status)
    return f"was killed by {cause}" if cause else f"ended its process with status {status}"
