"""A timeout for calls into network clients, which may retry for minutes or hang, and cannot be interrupted."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def call_with_deadline(seconds: float, action: Callable[[], T]) -> T:
    """Run `action` in a thread. After `seconds`, raise TimeoutError and abandon the thread."""
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if not future.done():
        raise TimeoutError(f"no answer within {seconds:.0f} s (--wait)")
    return future.result()
