"""A run, and the list of runs, as short tables."""

from __future__ import annotations

import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kernelyard.pipeline.report import formatting, rival_tables, rivals, totals
from kernelyard.pipeline.report.runs import Run
from kernelyard.pipeline.store.rows import RunRow

_KERNELS, _FAILURES, _MESSAGE_LINES, _RIVAL_ROWS = 5, 5, 3, 40
#: A log is not wrapped, so that a line can be searched for.
_LOG_WIDTH = 1000


def show(headings: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> None:
    """The first `texts` columns are aligned left. No cell is read as markup."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, heading in enumerate(headings):
        table.add_column(heading, justify="left" if position < texts else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(formatting.printable(cell)) for cell in row))
    if table.rows:
        Console(width=None if sys.stdout.isatty() else _LOG_WIDTH).print("", table)


def say(text: str) -> None:
    print(formatting.printable(text))


def show_run(run: Run) -> None:
    header = run.header
    say(f"{header.run_id}: {formatting.title(header)}, {header.status}")
    say(formatting.provenance(header))
    say(
        f"{formatting.count(header.jobs, 'job')}: "
        f"{header.built:,} built, {header.cached:,} cached, {header.failed:,} failed "
        f"in {formatting.seconds(header.wall_s)}, with {formatting.seconds(header.cpu_s)} of CPU"
        + (f", over {run.repeats} repeats" if run.repeats > 1 else "")
    )
    stages = totals.by_stage(run)
    cpu_s = sum(stage.cpu_s for stage in stages) or 1.0
    show(
        ("stage", "built", "cached", "failed", "wall", "CPU", "share"),
        (
            (
                one.stage,
                *(f"{number:,}" for number in (one.built, one.cached, one.failed)),
                *map(formatting.seconds, (one.wall_s, one.cpu_s)),
                f"{one.cpu_s / cpu_s:.0%}",
            )
            for one in stages
        ),
    )
    for note in totals.notes(run):
        say(f"note: {note}")
    kernels = totals.by_kernel(run)[:_KERNELS]
    show(
        ("slowest to compile", "jobs", "CPU"), ((k.kernel, f"{k.jobs:,}", formatting.seconds(k.cpu_s)) for k in kernels)
    )
    _show_run_times(totals.run_times(run))
    for headings, rows, texts, more in (
        rival_tables.against_numba(rivals.against_numba(run), _RIVAL_ROWS),
        rival_tables.sweeps(rivals.sweeps(run), _RIVAL_ROWS),
        rival_tables.first_results(rivals.first_results(run), _RIVAL_ROWS),
    ):
        show(headings, rows, texts)
        if more:
            say(f"and {more:,} more, which --json lists")
    _show_failures(totals.failure_groups(run))


def show_runs(runs: Sequence[RunRow], accepted: Sequence[str]) -> None:
    rows = (
        (
            *(run.run_id, run.command, formatting.first_few(run.libraries, 3), (run.commit or "")[:10]),
            run.status + ", accepted" * (run.run_id in accepted),
            *(f"{number:,}" for number in (run.built, run.cached, run.failed)),
            formatting.seconds(run.wall_s),
        )
        for run in runs
    )
    show(("run", "command", "libraries", "commit", "status", "built", "cached", "failed", "wall"), rows, texts=5)


def _show_run_times(times: Sequence[totals.RunTime]) -> None:
    slowest = {time.kernel: time for time in reversed(times)}
    rows = (
        (
            *(f"{time.kernel}{time.signature}", time.dialect_group or "", time.target or ""),
            *(formatting.seconds(time.seconds), formatting.seconds(time.python_s) if time.python_s else ""),
        )
        for time in sorted(slowest.values(), key=lambda time: -time.seconds)[:_KERNELS]
    )
    show(("slowest to run", "group", "target", "a call", "in Python"), rows, texts=3)
    speedups = defaultdict(list)
    for time in times:
        if time.speedup:
            speedups[time.dialect_group or "", time.target or ""].append(time.speedup)
    means = (
        (*label, f"{len(ratios):,}", f"{formatting.figure(statistics.geometric_mean(ratios))}x")
        for label, ratios in sorted(speedups.items())
    )
    show(("group", "target", "jobs", "speed-up over Python"), means, texts=2)


def _show_failures(failure_groups: Sequence[totals.FailureGroup]) -> None:
    for group in failure_groups[:_FAILURES]:
        say(f"\n{group.stage} failed for {formatting.first_few(group.subjects, 3)}")
        lines = group.message.splitlines()
        for line in lines[:_MESSAGE_LINES]:
            say(f"  {line}")
        if len(lines) > _MESSAGE_LINES:
            say(f"  --json has the other {formatting.count(len(lines) - _MESSAGE_LINES, 'line')}")
    if len(failure_groups) > _FAILURES:
        say(f"\n--html and --csv have the other {formatting.count(len(failure_groups) - _FAILURES, 'message')}")
