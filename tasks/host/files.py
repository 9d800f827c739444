"""Windows will not rename or delete a file that is open, as a virus scanner has each new one for a moment."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from kernelyard.tasks.host import system

T = TypeVar("T")


def when_free(action: Callable[[], T]) -> T:
    """Do something to a file, and try again for a while if another program may have it open."""
    deadline = time.monotonic() + system.BUSY_FILE_S
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(0.05)
