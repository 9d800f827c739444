"""Time to a first result in a fresh process: a pack beside stock Numba, with its cache cold and warm."""

from __future__ import annotations

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from kernelyard.pipeline import build
from kernelyard.pipeline.commands.configs import load_config
from kernelyard.pipeline.engines.numba import contents

CONFIGS = Path(__file__).parents[1] / "configs"
#: How many times sooner than warm Numba a pack is meant to be: the whole process, and after the imports.
GOALS = {"numbagg": (None, None), "quantecon": (3, 10), "stumpy": (5, 10)}
#: Stock Numba takes so long that its runs vary little.
PACK_RUNS = 5

#: Imports what the workload imports, so that the time of the rest can be told apart.
_RUNNER = """
import ast, runpy, sys, time

script, *pack = sys.argv[1:]
for name in pack:
    __import__(name)
imports = [node for node in ast.parse(open(script).read()).body if isinstance(node, ast.Import | ast.ImportFrom)]
exec(compile(ast.Module(imports, []), script, "exec"), {})
start = time.perf_counter()
runpy.run_path(script, run_name="__main__")
print(time.perf_counter() - start)
"""

_START_UP = """
import site, sys, time

start = time.perf_counter()
site.addsitedir(sys.argv[1])
print(time.perf_counter() - start)
"""


class Run(NamedTuple):
    whole_s: float
    after_imports_s: float
    results: str


def run(library: str, folder: Path, cache: str, *pack: str) -> Run:
    script = CONFIGS / "packs" / f"exercise_{library}.py"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / cache), "PYTHONPATH": str(folder / "out")}
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", _RUNNER, script, *pack], env=environment, text=True)
    whole_s = time.perf_counter() - start
    results, _, after_imports_s = output.strip().rpartition("\n")
    return Run(whole_s, float(after_imports_s), results)


def measure(library: str, folder: Path, table: Table) -> None:
    summary = build(CONFIGS / f"{library}-pack.toml", out=folder / "out", store=folder / "store")
    assert not summary.failures, summary.failures
    cold, warm = run(library, folder, "cache"), run(library, folder, "cache")
    packed = [run(library, folder, "empty", f"{library}_pack") for _ in range(PACK_RUNS)]
    assert {one.results for one in (warm, *packed)} == {cold.results}, f"{library} gives other results from its pack"
    for column, (span, goal) in enumerate(zip(("whole process", "after imports"), GOALS[library], strict=True)):
        times = [float(one[column]) for one in packed]
        cold_s, warm_s, pack_s = float(cold[column]), float(warm[column]), statistics.median(times)
        spread = f"{pack_s:.2f} ({min(times):.2f} to {max(times):.2f})"
        table.add_row(
            library, span, f"{cold_s:.1f}", f"{warm_s:.1f}", spread, f"{warm_s / pack_s:.1f}", str(goal or "")
        )


def start_up_ms(folder: Path) -> float:
    """What an installed wheel adds to the start of a Python that never imports the library."""
    config = load_config(CONFIGS / "stumpy-pack.toml")
    for name, data in contents.wheel_files(config, contents.pack_files(config, {}, {})).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    compileall.compile_dir(folder, quiet=1)  # as pip does
    command = [sys.executable, "-c", _START_UP, str(folder)]
    return statistics.median(1000 * float(subprocess.check_output(command)) for _ in range(21))


def main() -> None:
    headings = "library", "seconds for", "Numba, cold", "Numba, warm", "pack", "times sooner than warm", "goal"
    table = Table(*headings, title="First result in a fresh process")
    for library in GOALS:
        with tempfile.TemporaryDirectory() as folder:
            measure(library, Path(folder), table)
    Console(width=120).print(table)
    with tempfile.TemporaryDirectory() as folder:
        print(f"An installed pack adds {start_up_ms(Path(folder)):.2f} ms to the start of Python (goal: under 2).")
