"""Format durations, counts and lists of names for reports."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from kernelyard.pipeline.store.rows import RunRow

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: How many of its columns are text. Figures follow them.
    texts: int
    #: How many rows were left out.
    more: int


def seconds(value: float) -> str:
    if value >= 120:
        return f"{value / 60:,.1f} min"
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if value >= 0.9995 * scale:
            return f"{figure(value / scale)} {unit}"
    return "0 s"


def figure(value: float) -> str:
    """Three digits or more, and no exponent."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def timestamp(epoch_s: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(epoch_s))


def first_few(names: Sequence[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def printable(text: str) -> str:
    """Escape control characters. A message may hold whatever a kernel printed, terminal escapes included."""
    return _CONTROLS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def title(run: RunRow) -> str:
    return f"{run.command or 'run'} of {first_few(run.libraries, 5) or 'nothing'}"


def provenance(run: RunRow) -> str:
    """A run's time, commit, workers and machine."""
    facts = [
        f"{timestamp(run.started_at)} UTC",
        f"commit {run.commit[:10]}" if run.commit else "",
        f"{count(run.workers, f'{run.scheduler} worker')}" if run.workers else "",
        f"{run.host} ({run.cpu}, {count(run.cores, 'core')})" if run.host else "",
    ]
    return ", ".join(filter(None, facts))
