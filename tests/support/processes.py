"""Waiting for, and looking at, the processes that a test has started."""

import signal
import time
from contextlib import suppress

import psutil

#: Windows has neither, and still has to collect the tests that use them.
SIGKILL, SIGSTOP = (getattr(signal, name, name) for name in ("SIGKILL", "SIGSTOP"))


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def pids_in(marker):
    until(marker.exists)
    return [int(word) for word in marker.read_text().split()]


def descendants(pid):
    with suppress(psutil.NoSuchProcess):
        return [child.pid for child in psutil.Process(pid).children(recursive=True)]
    return []
