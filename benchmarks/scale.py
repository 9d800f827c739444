"""How the pipeline scales: with the number of jobs, with workers, and with a store's history.

Every build is the real command in a fresh process. SCALE_JOBS=2000 makes the large library smaller.
"""

from __future__ import annotations

import compileall
import heapq
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import kernelyard.pipeline
import kernelyard.tasks
from kernelyard.pipeline.store.rows import ArtifactRow
from kernelyard.pipeline.store.store import Store

SMALL = 1000
LARGE = int(os.environ.get("SCALE_JOBS", 10_000))
REPEATS = 5
EARLIER_RUNS = 365
ON_CLUSTER = Path(__file__).parents[1] / "configs" / "on_loopback_cluster.sh"
STAGES = ("resolve", "parse", "rewrite", "analyze", "optimize", "codegen", "link", "package")

KERNELS = (
    """
def k{n}(x, y):
    total = 0.0
    for i in range(x.shape[0]):
        total += clamp(x[i] * {n}.5) * y[i]
    return total
""",
    """
def k{n}(x, y):
    for i in range(1, x.shape[0] - 1):
        y[i] = (x[i - 1] + {n}.5 * x[i] + x[i + 1]) / 3
""",
    """
def k{n}(x, y):
    best = 0
    for i in range(x.shape[0]):
        if abs(x[i] - y[i]) > {n}.5:
            best = i
    return best
""",
)

CONFIG = """
[library]
name = "scale"
groups = ["numpy", "fast"]

[[kernel]]
function = "kernels:k*"
signatures = ["(T[::1], T[::1])"]
where = { T = ["float32", "float64"] }
"""


@dataclass(frozen=True)
class Build:
    summary: dict
    wall_s: float
    #: What the system charged to the command and all its descendants, a cluster included.
    cpu_s: float
    run: dict
    rows: list[dict]

    @property
    def orchestration_s(self) -> float:
        """All CPU but the stages' own: start-up of every process, keys, scheduling, pickling and the store."""
        rows = [row for row in self.rows if row["stage"] in STAGES and row["status"] == "built"]
        return self.cpu_s - sum(row["cpu_s"] - dict(row["metrics"]).get("pickle_s", 0) for row in rows)


def write_library(folder: Path, jobs: int) -> Path:
    folder.mkdir()
    functions = [KERNELS[number % len(KERNELS)].format(n=number) for number in range(jobs // 4)]
    (folder / "kernels.py").write_text("\n".join(["def clamp(v):\n    return min(max(v, -1.0), 1.0)\n", *functions]))
    (folder / "scale.toml").write_text(CONFIG)
    return folder


def timed(command: list, **options) -> tuple[str, float, float]:
    """A command's output, wall time and CPU time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, **options)
    wall_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return result.stdout, wall_s, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def build(folder: Path, *words: str, cold: bool = False, prefix: tuple = (), **options) -> Build:
    store = folder / "store"
    if cold:
        for stale in (store, folder / "build"):
            shutil.rmtree(stale, ignore_errors=True)
    command = [*prefix, sys.executable, "-m", "kernelyard.pipeline", "build", "scale.toml", "--store", store, "--json"]
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    output, wall_s, cpu_s = timed([*command, *words], cwd=folder, env=environment, **options)
    summary = json.loads(output)
    opened = Store(str(store), wait=30, repair=False, say=print)
    (run,) = pq.read_table(next(store.glob(f"runs/{summary['run_id']}*"))).to_pylist()
    return Build(summary, wall_s, cpu_s, run, opened.timings(runs=[summary["run_id"]]).to_pylist())


def add_history(folder: Path, model: Build) -> None:
    """Earlier runs are made up, not run: each has the model's rows, 40 artifacts of its own and a large one."""
    store = Store(str(folder / "store"), wait=30, repair=False, say=print)
    tables = {"timings": store.timings(runs=[model.summary["run_id"]]), "runs": store.runs()[:1]}
    generator = random.Random(0)
    for day in range(EARLIER_RUNS):
        run_id = time.strftime("%Y%m%dT%H%M%S000-00000000", time.gmtime(time.time() - (day + 1) * 86400))
        for name, table in tables.items():
            renamed = table.set_column(0, "run_id", pa.repeat(run_id, table.num_rows))
            store.datasets[name].write(f"{run_id}-0000", renamed)
        values = [generator.randbytes(size) for size in [200_000] + [3000] * 40]
        rows = [ArtifactRow.of(value[:16].hex(), "codegen", (None,) * 4, value) for value in values]
        store.artifacts.add(f"{run_id}-0001", rows)
        store.artifacts.save_index()


def rebuilds(folder: Path, title: str, *, edit: bool = False) -> None:
    ours, imports = [], []
    for _ in range(REPEATS):
        if edit:
            source = (folder / "kernels.py").read_text()
            (folder / "kernels.py").write_text(source.replace("+ x[i + 1]) / 3", "+ x[i + 1]) / 31", 1))
        result = build(folder)
        assert result.summary["built"] == (4 if edit else 0), result.summary
        ours.append(result.wall_s)
        imports.append(timed([sys.executable, "-c", "import numpy, pyarrow.parquet, dask"])[1])
    wall_s, floor = statistics.median(ours), statistics.median(imports)
    print(
        f"  {title:<34}{wall_s:5.2f} s ({min(ours):.2f} to {max(ours):.2f}), {wall_s / floor:.2f} times the imports' "
        f"{floor:.2f} s (target: {5 if edit else 3})"
    )


def project(cluster: Build, workers: int) -> str:
    """Give each program's recorded time, longest first, to the worker that is free first."""
    programs, alone = defaultdict(float), defaultdict(float)
    for row in cluster.rows:
        if row["stage"] in STAGES[1:6]:
            programs[row["kernel"], row["signature"], row["dialect_group"]] += row["cpu_s"]
        elif row["message"] != "client":
            alone[row["stage"]] = max(alone[row["stage"]], row["cpu_s"])
    free = [0.0] * workers
    for seconds in sorted(programs.values(), reverse=True):
        heapq.heapreplace(free, free[0] + seconds)
    client_s = float(dict(cluster.run["details"])["client_cpu_s"])
    parts = {
        "compiling": max(free),
        "the client's one thread, which makes keys and stores results": client_s,
        "resolve, which is one process": alone["resolve"],
        "the link, which is one task a target": alone["link"],
        "starting the compile processes": alone["startup"],
    }
    total, limit = sum(parts.values()), max(parts, key=parts.get)
    return f"{total:5.1f} s, of which compiling {parts['compiling']:.1f} s; limited by {limit} ({parts[limit]:.1f} s)"


def main() -> None:
    for package in (kernelyard.pipeline, kernelyard.tasks):
        # pip has done this for the imports that we are compared with, and does it for any install but an editable one.
        compileall.compile_dir(package.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        build(write_library(Path(scratch, "warm-up"), 4))  # The runtime goes into the per-user cache.
        folders = {jobs: write_library(Path(scratch, str(jobs)), jobs) for jobs in (SMALL, LARGE)}
        print("Cold builds. Orchestration is all CPU outside the stages, the cluster's own start-up included.")
        builds = {}
        for scheduler, prefix, target in (("distributed", (ON_CLUSTER,), 25), ("local", (), 10)):
            for jobs, folder in folders.items():
                result = builds[scheduler, jobs] = build(folder, cold=True, prefix=prefix)
                assert result.summary["built"] == jobs, result.summary
                memory = int(dict(result.run["details"])["client_peak_memory_bytes"]) >> 20
                print(
                    f"  {scheduler:<12}{jobs:>7,} jobs {result.wall_s:6.1f} s, {1000 * result.cpu_s / jobs:5.1f} "
                    f"ms CPU a job, client {memory} MiB, orchestration {result.orchestration_s / result.cpu_s:.1%} "
                    f"(target: {target}%)"
                )
            each = sorted(builds[scheduler, jobs].cpu_s / jobs for jobs in folders)
            print(f"  {scheduler:<12}CPU a job differs {each[1] / each[0]:.2f} times (target: 1.25)")

        small, core = folders[SMALL], min(os.sched_getaffinity(0))
        one = build(small, "-j1", cold=True, preexec_fn=lambda: os.sched_setaffinity(0, [core]))
        two = build(small, "-j2", cold=True)
        print(
            f"Two workers {two.wall_s:.1f} s, one pinned to a core {one.wall_s:.1f} s: "
            f"{one.wall_s / two.wall_s:.2f} times faster (target: 1.7)"
        )

        print(f"Rebuilding {SMALL:,} jobs, median of {REPEATS}, beside `import numpy, pyarrow.parquet, dask`:")
        rebuilds(small, "unchanged")
        add_history(small, two)
        rebuilds(small, f"unchanged, {EARLIER_RUNS} made-up runs before")
        rebuilds(small, "one kernel edited, likewise", edit=True)

        print(f"A projection, not a measurement, for {LARGE:,} jobs. It leaves out the network and the scheduler:")
        for workers in (64, 512):
            print(f"  {workers:>3} workers {project(builds['distributed', LARGE], workers)}")
