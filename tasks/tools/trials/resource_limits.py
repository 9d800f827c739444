"""CPU and memory limits for a Python original, which may never finish on random arguments."""

from __future__ import annotations

import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager


class CpuTimeout(BaseException):
    """The CPU deadline passed. As a BaseException, it escapes a kernel's `except Exception`."""


@contextmanager
def cpu_deadline(seconds: float) -> Iterator[None]:
    """Stop Python code that uses more CPU time than this. There is no limit for 0."""

    def expire(*_: object) -> None:
        raise CpuTimeout

    before = signal.signal(signal.SIGPROF, expire)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


@contextmanager
def memory_allowance(size: int) -> Iterator[None]:
    """Make allocations past this many more bytes raise MemoryError."""
    before = resource.getrlimit(resource.RLIMIT_AS)
    with open("/proc/self/statm") as pages:
        limit = int(pages.read().split()[0]) * resource.getpagesize() + size
    if before[0] == resource.RLIM_INFINITY or limit < before[0]:
        resource.setrlimit(resource.RLIMIT_AS, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)
