"""This checkout beside an earlier commit, in one run: the CPU time to compile, to run and to call the same kernels.

BASE names the commit. Both sides build through the command line, and their packages then take turns in this process.
"""

from __future__ import annotations

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow.parquet as pq
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks import calls
from benchmarks.harness.cases import CONFIGS, assert_agree, load_cases, outcome
from benchmarks.harness.earlier import BASE, build_with, check_out, import_built
from benchmarks.harness.samples import run_times

GROUPS = ("numpy", "fast")
STAGES = ("parse", "rewrite", "analyze", "optimize", "codegen")
BUILDS, RUNS = 5, 15

#: For `base` and `here`, the samples of one figure.
Pair = Mapping[str, Sequence[float]]


def _check_out(folder: Path) -> dict[str, Path]:
    """For each side, a folder that holds it as the package `kernelyard`."""
    sides = {side: folder / side for side in ("base", "here")}
    check_out(sides["base"])
    (sides["here"] / "kernelyard").mkdir(parents=True)
    for name in "pipeline", "tasks":
        (sides["here"] / "kernelyard" / name).symlink_to(CONFIGS.parent / name)
    return sides


def _build(side: Path, config: Path) -> dict[str, float]:
    """Build with an empty store, and give each group's CPU seconds from parse to codegen."""
    with tempfile.TemporaryDirectory() as store:
        build_with(side, config, store)
        rows = [row for row in pq.read_table(Path(store, "timings")).to_pylist() if row["stage"] in STAGES]
    return {group: sum(row["cpu_s"] for row in rows if row["dialect_group"] in (group, None)) for group in GROUPS}


def _ratio(samples: Pair) -> float:
    """The two sides' samples were taken in turn, so each pair met the same noise."""
    return statistics.median(here / base for base, here in zip(samples["base"], samples["here"], strict=True))


def _library(table: Table, sides: Mapping[str, Path], name: str) -> None:
    compiling: dict[str, dict[str, list[float]]] = {group: defaultdict(list) for group in GROUPS}
    for repeat in range(BUILDS + 1):  # The first fills Python's caches.
        for side in sorted(sides, reverse=bool(repeat % 2)):
            for group, seconds in _build(sides[side], CONFIGS / f"{name}.toml").items():
                compiling[group][side] += [seconds] if repeat else []
    packages = {side: import_built(path, name) for side, path in sides.items()}
    for group in GROUPS:
        ratios = {}
        for case in load_cases(name):
            kernels = {side: getattr(getattr(package, group), case.name) for side, package in packages.items()}
            arguments = case.arguments(large=True)
            assert_agree(outcome(kernels["here"], arguments), outcome(kernels["base"], arguments))
            ratios[case.name] = _ratio(run_times(kernels, arguments, RUNS))
        worst = max(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        table.add_row(f"compile {name}.toml, `{group}`", f"{_ratio(compiling[group]):.3f}")
        table.add_row(f"run {name}.toml, `{group}`", f"{mean:.3f}", f"{worst}, {ratios[worst]:.2f}")


def _calls(table: Table, sides: Mapping[str, Path], folder: Path) -> None:
    calls.write_sources(folder)
    for path in sides.values():
        _build(path, folder / "many.toml")
    rounds = [[calls.first_call("many", path / "out") for path in sides.values()] for _ in range(RUNS + 1)]
    waits = dict(zip(sides, zip(*rounds[1:], strict=True), strict=True))
    table.add_row(f"import {calls.KERNELS} kernels and call one", f"{_ratio(waits):.3f}")
    packages = [import_built(path, "many") for path in sides.values()]
    for title, kernel, statement in calls.CALLS:
        samples = calls.call_times([getattr(package, kernel) for package in packages], statement)
        table.add_row(title, f"{_ratio(dict(zip(sides, samples, strict=True))):.3f}")


def main() -> None:
    table = Table("what", f"time here / at {BASE}", "worst kernel", box=None)
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        sides = _check_out(Path(name))
        for library in "example", "arrays":
            _library(table, sides, library)
        _calls(table, sides, Path(name))
    Console(width=120).print(table)
