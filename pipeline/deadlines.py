"""A timeout for calls into network clients, which may retry for minutes or hang, and cannot be interrupted."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

#: On Windows, Ctrl-C does not interrupt a wait for another thread.
_LONGEST_WAIT_S = 0.2


def result_of(future: Future[T], seconds: float = math.inf) -> T:
    """As `future.result`, but Ctrl-C can interrupt it."""
    deadline = time.monotonic() + seconds
    while not future.done():
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError(f"no answer within {seconds:.0f} s (--wait)")
        wait([future], min(left, _LONGEST_WAIT_S))
    return future.result()


def call_with_deadline(seconds: float, action: Callable[[], T]) -> T:
    """Run `action` in a thread. After `seconds`, raise TimeoutError and abandon the thread."""
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    return result_of(future, seconds)
