"""What `measure` times beside a job: Numba, the other sizes, and a pack's workloads with and without it."""

from __future__ import annotations

import statistics
from collections import defaultdict
from dataclasses import dataclass

from kernelyard.pipeline.report import totals
from kernelyard.pipeline.report.comparison import job_compile_seconds, place_of
from kernelyard.pipeline.report.runs import Run
from kernelyard.pipeline.report.statistics import seconds_of
from kernelyard.pipeline.store.rows import CALLS, FIRST_RESULT, FIRST_RESULT_JIT, NUMBA_COMPILE, SWEEPS, TimingRow


@dataclass(frozen=True)
class AgainstNumba:
    """A job's median seconds, and Numba's for the same kernel and signature."""

    kernel: str
    signature: str | None
    dialect_group: str | None
    target: str | None
    compile_s: float
    numba_compile_s: float
    run_s: float | None
    numba_run_s: float | None


@dataclass(frozen=True)
class SizedCall:
    """The median seconds for one call on these arguments."""

    kernel: str
    signature: str | None
    dialect_group: str | None
    target: str | None
    arguments: str
    size: int
    seconds: float
    python_s: float | None
    numba_s: float | None


@dataclass(frozen=True)
class FirstResult:
    """The median wall seconds from a library's import to a workload's end, and the compilations on the way."""

    workload: str
    pack_s: float | None
    jit_s: float | None
    pack_compilations: int | None
    jit_compilations: int | None


def against_numba(run: Run) -> list[AgainstNumba]:
    """The jobs whose calls are slowest beside Numba's come first."""
    medians = _medians(run, NUMBA_COMPILE, "numba", "run")
    if not any(stage == NUMBA_COMPILE for stage, *_ in medians):
        return []
    found = []
    for row, compile_s in job_compile_seconds(run):
        job, shared = place_of(row), (row.library, row.kernel, row.signature, None, None)
        if theirs := medians.get((NUMBA_COMPILE, *shared)):
            calls = medians.get(("run", *job)), medians.get(("numba", *shared))
            label = totals.kernel_name(run, row), row.signature, row.dialect_group, row.target
            found.append(AgainstNumba(*label, compile_s, theirs, *calls))
    return sorted(found, key=lambda one: -one.run_s / one.numba_run_s if one.run_s and one.numba_run_s else 0)


def sweeps(run: Run) -> list[SizedCall]:
    """Every size of the jobs that have several, by job and then by size."""
    stages = {stage: stage for stage in CALLS} | {sweep: stage for stage, sweep in SWEEPS.items()}
    swept = {place_of(row) for row in run.rows if row.stage == SWEEPS["run"]}
    calls: dict[tuple[str | None, ...], list[TimingRow]] = defaultdict(list)
    for row in run.rows if swept else ():
        if row.stage in stages and row.status == "built":
            calls[stages[row.stage], row.message, *place_of(row)].append(row)
    found = []
    for (stage, arguments, *_), rows in calls.items():
        row = rows[0]
        if stage == "run" and place_of(row) in swept:
            shared = arguments, row.library, row.kernel, row.signature, None, None
            python_s, numba_s = (_median(calls[key]) if (key := (r, *shared)) in calls else None for r in CALLS[1:])
            label = totals.kernel_name(run, row), row.signature, row.dialect_group, row.target
            size = int(row.metrics.get("size", 0))
            found.append(SizedCall(*label, arguments or "", size, _median(rows), python_s, numba_s))
    return sorted(found, key=lambda c: (c.kernel, c.signature or "", c.dialect_group or "", c.target or "", c.size))


def first_results(run: Run) -> list[FirstResult]:
    workloads: dict[str, dict[str, list[TimingRow]]] = defaultdict(lambda: {FIRST_RESULT: [], FIRST_RESULT_JIT: []})
    for row in run.rows:
        if row.stage in (FIRST_RESULT, FIRST_RESULT_JIT) and row.status == "built":
            workloads[totals.kernel_name(run, row)][row.stage].append(row)
    found = []
    for name, sides in workloads.items():
        pack_s, jit_s = (statistics.median(row.wall_s for row in rows) if rows else None for rows in sides.values())
        pack, jit = (
            max((int(r.metrics.get("compilations", 0)) for r in rows), default=None) for rows in sides.values()
        )
        found.append(FirstResult(name, pack_s, jit_s, pack, jit))
    return found


def _medians(run: Run, *stages: str) -> dict[tuple[str | None, ...], float]:
    """By stage and place."""
    rows = defaultdict(list)
    for row in run.rows:
        if row.stage in stages and row.status == "built":
            rows[row.stage, *place_of(row)].append(row)
    return {key: _median(own) for key, own in rows.items()}


def _median(rows: list[TimingRow]) -> float:
    return statistics.median(seconds_of(row.wall_s, row.cpu_s) for row in rows)
