"""Make a call in another process. No signal handler can stop machine code, and Numba's may crash on a wrong input.

Where that is safe, each call gets a fork of this process, with all that it has compiled. Elsewhere the calls go to one
helper, `python -m kernelyard.tasks.tools.trials.isolation`, which compiles for itself and is replaced when it dies.
"""

from __future__ import annotations

import functools
import os
import pickle
import signal
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from kernelyard.tasks.host import system
from kernelyard.tasks.host.child import Child, Ended
from kernelyard.tasks.host.output import forget_output, output_tail
from kernelyard.tasks.host.parent import Parent
from kernelyard.tasks.tools.trials.outcomes import Outcome
from kernelyard.tasks.tools.trials.resource_limits import CpuTimeout

#: The helper is timed by the wall clock, so it gets this many times a call's CPU time.
_WALL_SLACK = 3

_idle_helpers: list[Child] = []


class Crash(Exception):
    """The process died of what this names."""


class Plan(NamedTuple):
    call: Callable[[], Outcome]
    #: The call's CPU time. There is no limit for 0.
    seconds: float
    #: Makes the outcome fit to be pickled, outside the time limit.
    finish: Callable[[Outcome], Outcome] = replace


def isolated(prepare: Callable[[], Plan], *, spoils_process: bool = False) -> Outcome:
    """`prepare` must pickle, and has no time limit. Raises what it does, CpuTimeout or Crash."""
    if system.CAN_FORK:
        return _unpacked(_in_fork(prepare()))
    helper = _idle_helpers.pop() if _idle_helpers else Child("kernelyard.tasks.tools.trials.isolation", (), os.environ)
    try:
        answer = _in_helper(helper, prepare)
    except BaseException:
        helper.close()
        raise
    if spoils_process:
        helper.close()
    else:
        _idle_helpers.append(helper)
    return _unpacked(answer)


@functools.lru_cache(maxsize=1)
def made_once(maker: bytes) -> Any:
    """For the `__reduce__` of an object that the helper should keep between calls: what the pickled function gives."""
    return pickle.loads(maker)()


def _carry_out(plan: Plan, set_timer: Callable[[float], object]) -> bytes:
    set_timer(plan.seconds)
    outcome = plan.call()
    set_timer(0)
    return _packed(replace(plan.finish(outcome), error=None), outcome.error)


def _packed(outcome: Outcome | None, error: Exception | None) -> bytes:
    from numba.core.serialize import dumps  # Unlike pickle, it takes classes that no module has.

    # An exception's own pickle calls its `__init__`, with arguments that may not be those that it takes.
    return bytes(dumps((outcome, None if error is None else (type(error), str(error)))))


def _unpacked(data: bytes) -> Outcome:
    """Without an outcome, the error is `prepare`'s."""
    sent: tuple[Outcome | None, Any] = pickle.loads(data)
    outcome, error = sent[0], sent[1] and sent[1][0].__new__(*sent[1])
    if outcome is None:
        raise error
    return replace(outcome, error=error)


def _failure(status: int, printed: str = "") -> Exception:
    cause = system.cause_of_crash(status)
    return Crash(cause) if cause else RuntimeError(f"the outcome of a call could not be read\n{printed}".strip())


def _in_fork(plan: Plan) -> bytes:
    reading, writing = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # The other threads are idle pools.
        child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            with open(writing, "wb") as pipe:
                pipe.write(_carry_out(plan, functools.partial(signal.setitimer, signal.ITIMER_PROF)))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        data = pipe.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise CpuTimeout if status == -signal.SIGPROF else _failure(status)
    return data


def _in_helper(helper: Child, prepare: Callable[[], Plan]) -> bytes:
    helper.send(prepare)
    deadline = 0.0
    try:
        while True:
            if (data := helper.receive(0.05)) is None:
                if deadline and time.monotonic() > deadline:
                    raise CpuTimeout
            elif isinstance(message := pickle.loads(data), bytes):
                return message
            else:
                deadline = message and time.monotonic() + _WALL_SLACK * message
    except Ended as ended:
        raise _failure(ended.status, output_tail(helper.output)) from None


def _serve() -> None:
    """For each call, send the time limit as it starts, 0 as it ends, and then the outcome."""
    parent = Parent()
    while True:
        forget_output()
        try:
            plan = parent.receive()()
        except Exception as error:
            parent.send(_packed(None, error))
        else:
            parent.send(_carry_out(plan, parent.send))


if __name__ == "__main__":
    _serve()
