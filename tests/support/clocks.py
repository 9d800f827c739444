"""Clocks for tests of timeouts, whose outcome must not depend on how busy the machine is.

Each stands in for the module `time` in the code under test.
"""

import itertools
import os
import time
from pathlib import Path
from types import SimpleNamespace

from support.processes import is_running


def racing():
    """Ten seconds pass whenever it is read."""
    return SimpleNamespace(**vars(time) | {"monotonic": itertools.count(step=10).__next__})


def racing_during_hangs():
    """It races while a process that has called `announce_hang` lives, and otherwise takes minutes over a second."""
    notice = Path(os.environ["HANG_NOTICE"])
    skipped, was_hanging = 0, False

    def monotonic():
        nonlocal skipped, was_hanging
        hanging = notice.exists() and is_running(int(notice.read_text()))
        # Not at the first sight of it, when what the process sent before it hung may still be unread.
        skipped += hanging and was_hanging
        was_hanging = hanging
        return time.monotonic() / 100 + skipped

    return SimpleNamespace(**vars(time) | {"monotonic": monotonic})


def announce_hang():
    """Say, in the file that HANG_NOTICE names, that this process is about to hang."""
    if notice := os.environ.get("HANG_NOTICE"):
        Path(f"{notice}.part").write_text(str(os.getpid()))
        os.rename(f"{notice}.part", notice)
