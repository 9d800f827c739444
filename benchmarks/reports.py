"""Report on a year of nightly runs, beside DuckDB scanning them.

Each contender is a whole process. DuckDB is timed twice: reading every column, and only the two that a sum by stage
needs. The rows are made up, in the shape that builds write.
"""

from __future__ import annotations

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import nights
from kernelyard.pipeline.store.columns import table_of
from kernelyard.pipeline.store.schemas import SCHEMAS

NIGHTS, KERNELS, WORKERS, REPEATS = 365, 342, 8, 3

#: It prints the seconds that the query alone took.
_DUCKDB = """
import sys, time, duckdb
connection = duckdb.connect()
connection.execute("set enable_progress_bar = false")
start = time.perf_counter()
connection.execute(sys.argv[1]).fetchall()
print(time.perf_counter() - start)
"""


def write_year(store: Path) -> int:
    rows = nights.build_rows(KERNELS, WORKERS)
    first = table_of(rows, SCHEMAS["timings"])
    chance = np.random.default_rng(0)
    for night in range(NIGHTS):
        noise = chance.uniform(0.9, 1.0, len(rows))
        columns = {
            "run_id": [nights.run_id(night)] * len(rows),
            "started_at": first["started_at"].to_numpy() + np.timedelta64(night, "D"),
            "wall_s": first["wall_s"].to_numpy() * noise,
            "cpu_s": first["cpu_s"].to_numpy() * noise,
        }
        arrays = [pa.array(columns[f.name], f.type) if f.name in columns else first[f.name] for f in first.schema]
        nights.write(store, nights.run_row(rows, night), pa.table(arrays, schema=first.schema))
    return NIGHTS * len(rows)


def timed(command: list[str]) -> tuple[float, float, str]:
    """Wall and CPU seconds, and what it printed."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    wall_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall_s, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def contest(store: Path) -> None:
    files = f"'{store}/timings/*.parquet'"
    kernelyard, duckdb = [sys.executable, "-m", "kernelyard.pipeline"], [sys.executable, "-c", _DUCKDB]
    commands = {
        "DuckDB, every column": [*duckdb, f"select max(hash(columns(*))) from {files}"],
        "DuckDB, two columns": [*duckdb, f"select stage, sum(cpu_s) from {files} group by stage"],
        "report": [*kernelyard, "report", "--store", str(store)],
        "report --html": [*kernelyard, "report", "--store", str(store), "--html", str(store.parent / "report.html")],
        "compare": [*kernelyard, "compare", "--store", str(store)],
    }
    rounds = [{name: timed(command) for name, command in commands.items()} for _ in range(REPEATS)]
    wall, cpu = ({name: statistics.median(one[name][k] for one in rounds) for name in commands} for k in (0, 1))
    every, two = list(commands)[:2]
    print(f"{'':<22}{'wall s':>8}{'CPU s':>8}{'x every column':>16}{'x two columns':>15}")
    for name in commands:
        ratios = f"{wall[name] / wall[every]:>16.2f}{wall[name] / wall[two]:>15.2f}"
        print(f"{name:<22}{wall[name]:>8.2f}{cpu[name]:>8.2f}{ratios}")
    alone = [statistics.median(float(one[name][2]) for one in rounds) for name in (every, two)]
    print(f"DuckDB's queries alone, without its start-up: {alone[0]:.2f} s and {alone[1]:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        print(f"{write_year(store):,} rows in {NIGHTS} runs; medians of {REPEATS}; the goal is under 10 x DuckDB")
        contest(store)
        timed([sys.executable, "-m", "kernelyard.pipeline", "store", "compact", "--store", str(store)])
        print("\nafter `kernelyard store compact`")
        contest(store)
