"""Compile and run a config's kernels beside Numba and NumPy, and print the tables.

Group `numpy` meets plain `njit`, and `fast` meets `fastmath=True`. KERNELS="a b" picks kernels by name or glob.
"""

from __future__ import annotations

import os
import statistics
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType

import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that its threads can be limited)
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_limits

from benchmarks.harness.cases import Case, assert_agree, build_library, load_cases, outcome
from benchmarks.harness.compiling import CompileTimes, compile_times
from benchmarks.harness.samples import mean_ratio, ratio, run_times, spell

GROUPS = ("numpy", "fast")
_COMPILE_REPEATS = 5
_RUN_REPEATS = 9

#: By kernel, then by contender: "original", a group, or "numba <group>".
RunTimes = Mapping[str, Mapping[str, Sequence[float]]]


@dataclass(frozen=True)
class Goal:
    """How many times less time than Numba a group is meant to take."""

    compile: float
    run: float


def contest(config_name: str, goals: Mapping[str, Goal], *, numba_repeats: int, time_originals: bool) -> None:
    cases = picked(load_cases(config_name))
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        package, refused = build_library(config_name, Path(folder))
        failures = [f"{case.name} was not built:\n{refused[case.name]}" for case in cases if case.name in refused]
        cases = [case for case in cases if case.name not in refused]
        compiled = compile_times(cases, GROUPS, _COMPILE_REPEATS, numba_repeats)
        runs = {case.name: _race(case, package, compiled, time_originals, failures) for case in cases}
    print(f"Target {package.__target__}, one thread. CPU milliseconds: median ± half the interquartile range.")
    print("A ratio is Numba's time over ours, so a loss is below 1; '-' marks what Numba refuses or gets wrong.")
    for group in GROUPS:
        _report(group, goals[group], compiled, runs)
    if failures:
        raise SystemExit("\n".join(failures))


def picked(cases: Sequence[Case]) -> list[Case]:
    patterns = os.environ.get("KERNELS", "").replace(",", " ").split() or ["*"]
    chosen = [case for case in cases if any(fnmatchcase(case.name, pattern) for pattern in patterns)]
    if not chosen:
        raise SystemExit(f"KERNELS matches none of {', '.join(case.name for case in cases)}")
    return chosen


def _race(
    case: Case, package: ModuleType, compiled: CompileTimes, time_original: bool, failures: list[str]
) -> dict[str, list[float]]:
    """Time the contenders that give the original's answer."""
    arguments = case.arguments(large=True)
    expected = outcome(case.original, arguments)
    contenders = {"original": case.original} if time_original else {}
    for group in GROUPS:
        kernel = getattr(getattr(package, group), case.name)
        try:
            assert_agree(outcome(kernel, arguments), expected)
            contenders[group] = kernel
        except AssertionError as error:
            failures.append(f"{case.name} is wrong in group {group}: {error}")
        if dispatcher := compiled.dispatchers.get((group, case.name)):
            try:
                # Numba widens float32 in places where NumPy does not.
                assert_agree(outcome(dispatcher, arguments), expected, dtypes=False)
                contenders[f"numba {group}"] = dispatcher
            except Exception:
                print(f"Numba's {case.name} does not give NumPy's answer beside group {group}, so it is not timed.")
    return run_times(contenders, arguments, _RUN_REPEATS) if contenders else {}


def _report(group: str, goal: Goal, compiled: CompileTimes, runs: RunTimes) -> None:
    table = Table("kernel", title=f"group {group}", box=None)
    for heading in "compile", "Numba", "ratio", "run", "Numba", "ratio", "NumPy", "ratio":
        table.add_column(heading, justify="right")
    compile_ratios, run_ratios, numpy_ratios = {}, {}, {}
    for name, times in runs.items():
        job = group, name
        ours, numba, numpy = times.get(group), times.get(f"numba {group}"), times.get("original")
        compile_ratios[name] = ratio(compiled.numba.get(job), compiled.ours[job])
        run_ratios[name], numpy_ratios[name] = ratio(numba, ours), ratio(numpy, ours)
        table.add_row(
            name,
            *(spell(compiled.ours[job]), spell(compiled.numba.get(job)), _times(compile_ratios[name])),
            *(spell(ours), spell(numba), _times(run_ratios[name]), spell(numpy), _times(numpy_ratios[name])),
        )
    if not any(numpy_ratios.values()):
        del table.columns[-2:]
    print()
    Console(width=140).print(table)
    print(f"CPU to compile, geometric mean: {mean_ratio(compile_ratios.values())} (goal {goal.compile:g})")
    total, llvm = (_total(samples[group, name] for name in runs) for samples in (compiled.ours, compiled.llvm))
    print(f"share of that CPU before LLVM: {1 - llvm / total:.0%} (goal under 25%)")
    print(f"run time beside Numba, geometric mean: {mean_ratio(run_ratios.values())} (goal {goal.run:.2f})")
    if any(numpy_ratios.values()):
        print(f"run time beside NumPy, geometric mean: {mean_ratio(numpy_ratios.values())}")
    margins = [(value, name) for ratios in (run_ratios, numpy_ratios) for name, value in ratios.items() if value]
    if margins:
        value, name = min(margins)
        print(f"worst beside the better rival: {name} takes {1 / value:.2f} times as long (goal at most 1.25)")


def _total(samples: Iterable[Sequence[float]]) -> float:
    return sum(map(statistics.median, samples))


def _times(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
