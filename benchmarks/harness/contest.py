"""Compile and run a config's kernels beside NumPy, Numba (JIT, warm cache, pycc) and Pythran, and print the tables.

Group `numpy` meets plain `njit`, and `fast` meets `fastmath=True`. KERNELS="a b" picks kernels by name or glob, and
AHEAD=0 leaves out the builds ahead of time, which take most of the time.
"""

from __future__ import annotations

import os
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from types import ModuleType
from typing import Any

import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that its threads can be limited)
from threadpoolctl import threadpool_limits

from benchmarks.harness import libraries, tables
from benchmarks.harness.cases import Case, assert_agree, build_library, load_cases, outcome
from benchmarks.harness.compiling import CompileTimes, compile_times
from benchmarks.harness.libraries import Library
from benchmarks.harness.samples import run_times
from benchmarks.harness.tables import Goal

GROUPS = ("numpy", "fast")
_REPEATS = 5
_RUN_REPEATS = 9


def contest(config_name: str, goals: Mapping[str, Goal], *, numba_repeats: int, time_originals: bool) -> None:
    cases = picked(load_cases(config_name))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For the BLAS that Pythran's modules load.
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1):
        package, refused = build_library(config_name, Path(name))
        failures = [f"{case.name} was not built:\n{refused[case.name]}" for case in cases if case.name in refused]
        cases = [case for case in cases if case.name not in refused]
        compiled = compile_times(cases, GROUPS, _REPEATS, numba_repeats)
        ahead = _build_ahead(cases, compiled, Path(name)) if os.environ.get("AHEAD") != "0" else {}
        runs = {}
        for case in cases:
            rivals = {f"numba {group}": compiled.dispatchers.get((group, case.name)) for group in GROUPS}
            rivals |= {key: built.load(case.name) for key, built in ahead.items() if case.name in built.modules}
            runs[case.name] = _race(case, package, rivals, time_originals, failures)
    print(f"\nTarget {package.__target__}, one thread. CPU milliseconds: median ± half the interquartile range.")
    print("A ratio is the rival's time over ours, so a loss is below 1; '-' marks what it refuses or gets wrong.")
    for group in GROUPS:
        tables.show_kernels(group, goals[group], compiled, ahead["Pythran"].cpu if ahead else {}, runs)
    if failures:
        raise SystemExit("\n".join(failures))


def picked(cases: Sequence[Case]) -> list[Case]:
    patterns = os.environ.get("KERNELS", "").replace(",", " ").split() or ["*"]
    chosen = [case for case in cases if any(fnmatchcase(case.name, pattern) for pattern in patterns)]
    if not chosen:
        raise SystemExit(f"KERNELS matches none of {', '.join(case.name for case in cases)}")
    return chosen


def _build_ahead(cases: Sequence[Case], compiled: CompileTimes, folder: Path) -> dict[str, Library]:
    """Show what a cold build and a first call cost, and give the libraries whose code is not timed otherwise."""
    costs = {name: statistics.median(times) for (group, name), times in compiled.numba.items() if group == "numpy"}
    common = [case for case in cases if case.name in costs]
    pythran = libraries.with_pythran(cases, folder / "pythran")
    if not common:
        return {"Pythran": pythran}
    ours, first = libraries.with_kernelyard(common, folder / "kernelyard", _REPEATS)
    cache = libraries.with_numba_cache(common, folder / "cache", costs)
    pycc = libraries.with_pycc(common, folder / "pycc", costs)
    built = {"kernelyard": ours, "Numba, cache=True": cache, "Numba, pycc": pycc, "Pythran": pythran}
    waits: dict[str, list[float]] = {name: [] for name in built}
    for _ in range(_REPEATS):
        for name, library in built.items():
            waits[name].append(library.first_results([case for case in cases if case.name in library.modules]))
    tables.show_libraries(built, waits, first)
    return {"pycc": pycc, "Pythran": pythran}


def _race(
    case: Case,
    package: ModuleType,
    rivals: Mapping[str, Callable[..., Any] | None],
    time_original: bool,
    failures: list[str],
) -> dict[str, list[float]]:
    """Time the contenders that give the original's answer."""
    arguments = case.arguments(large=True)
    expected = outcome(case.original, arguments)
    contenders = {"NumPy": case.original} if time_original else {}
    for group in GROUPS:
        kernel = getattr(getattr(package, group), case.name)
        try:
            assert_agree(outcome(kernel, arguments), expected)
            contenders[group] = kernel
        except AssertionError as error:
            failures.append(f"{case.name} is wrong in group {group}: {error}")
    for name, rival in rivals.items():
        if rival is not None:
            try:
                # They widen float32 in places where NumPy does not.
                assert_agree(outcome(rival, arguments), expected, dtypes=False)
                contenders[name] = rival
            except Exception:
                print(f"{name} does not give NumPy's answer for {case.name}, so it is not timed.")
    return run_times(contenders, arguments, _RUN_REPEATS) if contenders else {}
