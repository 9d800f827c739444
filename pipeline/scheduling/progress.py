"""Progress on stderr: a bar on a terminal, and now and then a plain line in a log."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: A log gets a line for each tenth of the work, but not more often than the first, nor less often than the second.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2.0, 30.0


def say(text: str) -> None:
    """While there is a bar, rich takes over `sys.stderr` and prints above it."""
    print(text, file=sys.stderr, flush=True)


@contextmanager
def tracking(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields the function to call with each number of items done."""
    interactive = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    with (_bar if interactive else _lines)(title, total) as advance:
        yield advance


@contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, refresh_per_second=5, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda count: bar.advance(task, count)


@contextmanager
def _lines(title: str, total: int) -> Iterator[Callable[[int], None]]:
    done = shown = 0
    shown_at = time.monotonic()

    def advance(count: int) -> None:
        nonlocal done, shown, shown_at
        done += count
        pause = _SHORTEST_PAUSE if 10 * (done - shown) >= total else _LONGEST_PAUSE
        if count and (done == total or time.monotonic() - shown_at >= pause):
            say(f"{title} {done}/{total}")
            shown, shown_at = done, time.monotonic()

    say(f"{title} 0/{total}")
    yield advance
