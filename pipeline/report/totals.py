"""A run's rows, added up by stage, by kernel and by failure."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from kernelyard.pipeline.report import formatting
from kernelyard.pipeline.report.runs import Run
from kernelyard.pipeline.report.statistics import seconds_of
from kernelyard.pipeline.store.rows import (
    CALLS,
    FIRST_RESULT,
    FIRST_RESULT_JIT,
    NUMBA_COMPILE,
    PER_JOB,
    RUNTIME_FILES,
    SWEEPS,
    TimingRow,
)

#: The stages that turn a kernel into machine code.
COMPILING = ("parse", "rewrite", "analyze", "optimize", "codegen", "compile")
_MEASURED = (NUMBA_COMPILE, *CALLS, *SWEEPS.values(), FIRST_RESULT, FIRST_RESULT_JIT)
STAGES = ("startup", "resolve", "record", *COMPILING, "link", "package", "choose", "sampling", *_MEASURED)
#: A pack's job that was compiled while its workload was recorded has its time in this metric, and in the `record` row.
WHILE_RECORDING = "while_recording_s"


@dataclass(frozen=True)
class StageTotal:
    stage: str
    built: int
    cached: int
    failed: int
    wall_s: float
    cpu_s: float


@dataclass(frozen=True)
class KernelTotal:
    kernel: str
    #: CPU seconds by stage, for one repeat.
    stages: dict[str, float]
    #: The jobs that were compiled.
    jobs: int

    @property
    def cpu_s(self) -> float:
        return sum(self.stages.values())


@dataclass(frozen=True)
class RunTime:
    """The median seconds for one call."""

    kernel: str
    signature: str | None
    dialect_group: str | None
    target: str | None
    seconds: float
    python_s: float | None

    @property
    def speedup(self) -> float | None:
        return self.python_s / self.seconds if self.python_s else None


@dataclass(frozen=True)
class FailureGroup:
    stage: str
    message: str
    #: The jobs that failed with it, as `subject` describes them.
    subjects: list[str]


def in_order(stages: Iterable[str]) -> list[str]:
    return sorted(set(stages), key=lambda stage: (STAGES.index(stage) if stage in STAGES else len(STAGES), stage))


def kernel_name(run: Run, row: TimingRow) -> str:
    """With its library's name if the run has several."""
    return f"{row.library}.{row.kernel}" if len(run.header.libraries) > 1 else row.kernel or ""


def subject(row: TimingRow) -> str:
    """What a row's work was for, in words."""
    words = f"{row.kernel or ''}{row.signature or ''}", row.dialect_group, row.target
    message = row.message if row.status != "failed" else None
    if label := " ".join(filter(None, words)):
        return f"{label}, {message}" if message and RUNTIME_FILES in row.metrics else label
    return message or row.library or ""


def compile_seconds(row: TimingRow) -> float:
    return row.cpu_s + row.metrics.get(WHILE_RECORDING, 0.0)


def notes(run: Run) -> list[str]:
    """What would otherwise puzzle a reader of the stages' times."""
    rows = [row for row in run.rows if RUNTIME_FILES in row.metrics]
    if not rows:
        return []
    stages = " and ".join(in_order(row.stage for row in rows))
    targets = formatting.first_few(sorted({row.target for row in rows if row.target}), 3)
    files = formatting.count(int(sum(row.metrics[RUNTIME_FILES] for row in rows)), "file")
    cpu = formatting.seconds(sum(row.cpu_s for row in rows))
    return [
        f"{stages} compiled the runtime{f' for {targets}' * bool(targets)} ({files}, in rows that took {cpu} of CPU). "
        "A machine does that once for each target, and keeps the result in its per-user cache."
    ]


def by_stage(run: Run) -> list[StageTotal]:
    """What a pack compiled while it recorded counts as `compile`, and not as `record`."""
    rows: dict[str, list[TimingRow]] = defaultdict(list)
    for row in run.rows:
        rows[row.stage].append(row)
    recording = [row for row in run.rows if row.stage == "record"]
    limits = sum(row.cpu_s for row in recording), sum(row.wall_s for row in recording)
    moved = min(sum(row.metrics.get(WHILE_RECORDING, 0.0) for row in run.rows), *limits)
    totals = []
    for stage in in_order(rows):
        counts = Counter(row.status for row in rows[stage])
        wall_s, cpu_s = sum(row.wall_s for row in rows[stage]), sum(row.cpu_s for row in rows[stage])
        more = {"compile": moved, "record": -moved}.get(stage, 0.0)
        totals.append(
            StageTotal(stage, counts["built"], counts["cached"], counts["failed"], wall_s + more, cpu_s + more)
        )
    return totals


def by_kernel(run: Run) -> list[KernelTotal]:
    """The kernels that were compiled, slowest first."""
    stages: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    jobs = defaultdict(set)
    for row in run.rows:
        if row.kernel and row.status != "cached" and row.stage in COMPILING:
            name = kernel_name(run, row)
            stages[name][row.stage] += compile_seconds(row) / run.repeats
            if row.stage in PER_JOB:
                jobs[name].add((row.signature, row.dialect_group, row.target))
    totals = (KernelTotal(name, dict(seconds), len(jobs[name])) for name, seconds in stages.items())
    return sorted(totals, key=lambda total: -total.cpu_s)


def run_times(run: Run) -> list[RunTime]:
    """Slowest first."""
    samples = defaultdict(list)
    for row in run.rows:
        if row.stage in ("run", "python") and row.status == "built":
            label = kernel_name(run, row), row.signature, row.dialect_group, row.target
            samples[row.stage, label].append(seconds_of(row.wall_s, row.cpu_s))
    medians = {key: statistics.median(seconds) for key, seconds in samples.items()}
    times = (
        RunTime(*label, seconds, medians.get(("python", (label[0], label[1], None, None))))
        for (stage, label), seconds in medians.items()
        if stage == "run"
    )
    return sorted(times, key=lambda time: -time.seconds)


def failure_groups(run: Run) -> list[FailureGroup]:
    """The failed rows, grouped by stage and message."""
    subjects: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row in run.rows:
        if row.status == "failed":
            subjects[row.stage, row.message or ""][subject(row)] = None
    return [FailureGroup(stage, message, list(names)) for (stage, message), names in subjects.items()]
