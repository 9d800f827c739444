"""The tables of `rivals`, as text for both the terminal and the page."""

from __future__ import annotations

from collections.abc import Sequence

from kernelyard.pipeline.report import formatting
from kernelyard.pipeline.report.formatting import Table
from kernelyard.pipeline.report.rivals import AgainstNumba, FirstResult, SizedCall


def against_numba(jobs: Sequence[AgainstNumba], limit: int) -> Table:
    rows = [
        (
            *_job(job),
            *map(_seconds, (job.compile_s, job.numba_compile_s)),
            _ratio(job.numba_compile_s, job.compile_s),
            *map(_seconds, (job.run_s, job.numba_run_s)),
            _ratio(job.numba_run_s, job.run_s),
        )
        for job in jobs[:limit]
    ]
    headings = "beside Numba", "group", "target", "to compile", "in Numba", "speed-up", "a call", "in Numba", "speed-up"
    return Table(headings, rows, 3, len(jobs) - len(rows))


def sweeps(calls: Sequence[SizedCall], limit: int) -> Table:
    columns = 3 if any(call.numba_s for call in calls) else 2
    rows = [
        (*_job(call), call.arguments, *map(_seconds, (call.seconds, call.python_s, call.numba_s)[:columns]))
        for call in calls[:limit]
    ]
    headings = "by size", "group", "target", "arguments", *("a call", "in Python", "in Numba")[:columns]
    return Table(headings, rows, 4, len(calls) - len(rows))


def first_results(results: Sequence[FirstResult], limit: int) -> Table:
    rows = [
        (
            one.workload,
            *map(_seconds, (one.pack_s, one.jit_s)),
            _ratio(one.jit_s, one.pack_s),
            *("" if count is None else f"{count:,}" for count in (one.pack_compilations, one.jit_compilations)),
        )
        for one in results[:limit]
    ]
    headings = "to a first result", "with the pack", "with the JIT", "speed-up", "compilations", "with the JIT"
    return Table(headings, rows, 1, len(results) - len(rows))


def _job(job: AgainstNumba | SizedCall) -> tuple[str, str, str]:
    return f"{job.kernel}{job.signature or ''}", job.dialect_group or "", job.target or ""


def _seconds(value: float | None) -> str:
    return "" if value is None else formatting.seconds(value)


def _ratio(theirs: float | None, ours: float | None) -> str:
    return f"{formatting.figure(theirs / ours)}x" if theirs and ours else ""
