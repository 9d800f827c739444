"""CPU and memory limits for a Python original, which may never finish on random arguments."""

from __future__ import annotations

from contextlib import AbstractContextManager

from kernelyard.tasks.host import system


class CpuTimeout(BaseException):
    """The CPU deadline passed. As a BaseException, it escapes a kernel's `except Exception`."""


def cpu_deadline(seconds: float) -> AbstractContextManager[None]:
    """Stop Python code that uses more CPU time than this. There is no limit for 0."""

    def expire(*_: object) -> None:
        raise CpuTimeout

    return system.cpu_alarm(seconds, expire)


def memory_allowance(size: int) -> AbstractContextManager[None]:
    """Make allocations past this many more bytes raise MemoryError."""
    return system.memory_allowance(size)
