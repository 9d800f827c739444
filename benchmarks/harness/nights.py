"""Made-up builds in a real store, for histories that would take a year to record."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.rows import RunRow, TimingRow
from kernelyard.pipeline.store.schemas import SCHEMAS
from kernelyard.pipeline.store.store import Store

FIRST_NIGHT = 1_767_232_800.0
DAY = 86_400.0

_SIGNATURES = ("(float32[::1],)", "(float64[::1],)")
_TARGETS = ("x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64")
_METRICS = {
    "parse": (),
    "rewrite": ("pass_fold_s", "pass_dead_s", "statements_before", "statements_after"),
    "analyze": ("specializations",),
    "optimize": ("pass_dead_s", "pass_fuse_s", "pass_lower_s", "statements_before", "statements_after", "result_bytes"),
    "codegen": ("llvm_text_s", "llvm_optimize_s", "llvm_emit_s", "object_bytes", "result_bytes", "store_misses"),
}
JOBS_PER_KERNEL = len(_SIGNATURES) * len(_TARGETS)


def run_id(night: int) -> str:
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime(FIRST_NIGHT + night * DAY))}000-{night:08x}"


def build_rows(kernels: int, workers: int, night: int = 0) -> list[TimingRow]:
    """A cold build, in which each kernel goes to the worker that is free first."""
    chance, start = random.Random(night), FIRST_NIGHT + night * DAY
    free = {f"node{number // 4}:{1000 + number}": start + 0.5 for number in range(workers)}
    rows = []

    def add(worker: str, stage: str, label: Sequence[str | None], seconds: float, ready: float) -> None:
        metrics = {name: chance.random() for name in _METRICS.get(stage, ())}
        metrics |= {"queue_wait_s": free[worker] - ready, "peak_memory_bytes": 1e8}
        rest = (stage, "built", seconds, 0.97 * seconds, worker, f"{chance.getrandbits(128):032x}", None, metrics)
        rows.append(TimingRow._make((run_id(night), free[worker], "nightly", *label, *rest)))
        free[worker] += seconds + 1e-4

    for worker in free:
        add(worker, "startup", [None] * 4, 0.6, free[worker])
    for number in range(kernels):
        worker, size = min(free, key=free.__getitem__), random.Random(number).lognormvariate(0, 0.7)
        for stage, label, seconds in _steps(f"kernel_{number}"):
            ready = start if stage == "parse" else free[worker] - 1e-4
            add(worker, stage, label, size * seconds * chance.uniform(0.9, 1.1), ready)
    compiled = max(free.values())
    free.update(dict.fromkeys(free, compiled + 0.01))
    for target in _TARGETS:
        add(min(free, key=free.__getitem__), "link", (None, None, None, target), 0.05 + kernels / 2000, compiled)
    return rows


def run_row(rows: Sequence[TimingRow], night: int = 0) -> RunRow:
    start = FIRST_NIGHT + night * DAY
    statuses = [row.status for row in rows if row.stage == "codegen"]
    return RunRow(
        run_id=run_id(night),
        started_at=start,
        command="build",
        libraries=["nightly"],
        status="failed" if "failed" in statuses else "ok",
        wall_s=max(row.started_at + row.wall_s for row in rows) - min(row.started_at for row in rows) + 0.5,
        cpu_s=sum(row.cpu_s for row in rows),
        jobs=len(statuses),
        built=statuses.count("built"),
        cached=statuses.count("cached"),
        failed=statuses.count("failed"),
        scheduler="distributed",
        workers=len({row.worker for row in rows}),
        host="login",
        platform="Linux 6.1 x86_64",
        cpu="made-up CPU",
        cores=8,
        commit=f"{random.Random(night).getrandbits(160):040x}",
        versions={"python": "3.11.7"},
        details={},
    )


def write(folder: Path, run: RunRow, rows: Sequence[TimingRow] | pa.Table) -> None:
    datasets = Store(str(folder), wait=30, repair=False, say=print).datasets
    timings = rows if isinstance(rows, pa.Table) else table_of(rows, SCHEMAS["timings"])
    datasets["timings"].write(f"{run.run_id}-0000", timings)
    datasets["runs"].write(f"{run.run_id}-0001", table_of([run], SCHEMAS["runs"]))


def _steps(kernel: str) -> Iterator[tuple[str, Sequence[str | None], float]]:
    yield "parse", (kernel, None, None, None), 0.002
    yield "rewrite", (kernel, None, "numpy", None), 0.001
    for signature in _SIGNATURES:
        yield "analyze", (kernel, signature, "numpy", None), 0.004
        yield "optimize", (kernel, signature, "numpy", None), 0.002
        for place, target in enumerate(_TARGETS):
            yield "codegen", (kernel, signature, "numpy", target), 0.03 + 0.005 * place
