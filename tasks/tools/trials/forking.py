"""Make a call in a forked process. No signal handler can stop machine code, and Numba's may crash on a wrong input."""

from __future__ import annotations

import os
import pickle
import signal
import traceback
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from kernelyard.tasks.tools.trials.outcomes import Outcome
from kernelyard.tasks.tools.trials.resource_limits import CpuTimeout


class Crash(Exception):
    """The process died of the signal that this names."""


def forked(call: Callable[[], Outcome], seconds: float) -> Outcome:
    """Raises CpuTimeout once the call has used this much CPU time. There is no limit for 0."""
    from numba.core.serialize import dumps  # Unlike pickle, it takes classes that no module has.

    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The other threads are idle pools.
        child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            outcome = call()
            # An exception's own pickle calls its `__init__`, with arguments that may not be those that it takes.
            error = None if outcome.error is None else (type(outcome.error), str(outcome.error))
            with open(writing, "wb") as pipe:
                pipe.write(dumps((replace(outcome, error=None), error)))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGPROF:
        raise CpuTimeout
    if status < 0:
        raise Crash(signal.Signals(-status).name)
    if status:
        raise RuntimeError("the outcome of a call could not be read")
    sent: tuple[Outcome, Any] = pickle.loads(data)
    return replace(sent[0], error=sent[1] and sent[1][0].__new__(*sent[1]))
