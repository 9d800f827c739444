"""Compile and run a config's kernels beside NumPy, Numba (JIT, warm cache, pycc), Pythran and JAX, and print tables.

Group `numpy` meets plain `njit`, and `fast` meets `fastmath=True`. KERNELS="a b" picks kernels by name or glob. AHEAD=0
leaves out the cold builds, which take most of the time, and takes Pythran's extensions from their cache.
WITHOUT="Pythran JAX release" leaves out those rivals.
"""

from __future__ import annotations

import os
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401  (loads the BLAS that Numba calls, so that its threads can be limited)
from threadpoolctl import threadpool_limits

from benchmarks.harness import earlier, goals, libraries, tables
from benchmarks.harness.cases import CONFIGS, Case, assert_agree, build_library, load_cases, outcome
from benchmarks.harness.compiling import CompileTimes, compile_times
from benchmarks.harness.jax_rival import Compiled, compile_with_jax
from benchmarks.harness.libraries import Library
from benchmarks.harness.pythran_cache import with_pythran
from benchmarks.harness.samples import ratio, run_times
from benchmarks.harness.tables import Goal

GROUPS = ("numpy", "fast")
_REPEATS = 5
_RUN_REPEATS = 9

#: By name. Ours are named for their groups.
Contenders = dict[str, Callable[..., Any]]


@dataclass(frozen=True)
class Contest:
    config_name: str
    #: For each group that takes part.
    goals: Mapping[str, Goal]
    #: Those besides Numba. Without NumPy, which is the original, that runs only on the small inputs.
    rivals: tuple[str, ...]
    numba_repeats: int = 1
    #: Whether whole libraries are built too, from nothing.
    cold_builds: bool = False

    def has(self, rival: str) -> bool:
        return rival in self.rivals and rival.lower() not in _words("WITHOUT", str.lower)


def run(*contests: Contest) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For the BLAS that Pythran's modules load.
    known = {contest.config_name: load_cases(contest.config_name) for contest in contests}
    chosen = picked([case for cases in known.values() for case in cases])
    failures: list[str] = []
    for contest in contests:
        if cases := [case for case in known[contest.config_name] if case in chosen]:
            with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
                _run_one(contest, cases, Path(folder), failures)
    if failures:
        raise SystemExit("\n".join(failures))


def picked(cases: Sequence[Case]) -> list[Case]:
    patterns = _words("KERNELS") or ["*"]
    chosen = [case for case in cases if any(fnmatchcase(case.name, pattern) for pattern in patterns)]
    if not chosen:
        raise SystemExit(f"KERNELS matches none of {', '.join(case.name for case in cases)}")
    return chosen


def _words(variable: str, change: Callable[[str], str] = str) -> list[str]:
    return change(os.environ.get(variable, "")).replace(",", " ").split()


def _run_one(contest: Contest, cases: Sequence[Case], folder: Path, failures: list[str]) -> None:
    package, refused = build_library(contest.config_name, folder)
    failures += [f"{case.name} was not built:\n{refused[case.name]}" for case in cases if case.name in refused]
    cases = [case for case in cases if case.name not in refused]
    print(f"\n{contest.config_name}.toml, for {package.__target__}, on one thread.")
    print("CPU milliseconds: median ± half the interquartile range.")
    print("A ratio is the rival's time over ours, so a loss is below 1; '-' marks what it refuses or gets wrong.")
    compiled = compile_times(cases, list(contest.goals), _REPEATS, contest.numba_repeats)
    ahead = _build_ahead(contest, cases, compiled, folder)
    compilers = {"Pythran": ahead["Pythran"].cpu if "Pythran" in ahead else {}, "JAX": {}}
    release = _build_release(contest.config_name, package.__name__, folder) if contest.has("release") else None
    runs = {}
    for case in cases:
        rivals = {f"numba {group}": compiled.dispatchers.get((group, case.name)) for group in contest.goals}
        rivals |= {key: built.load(case.name) for key, built in ahead.items() if case.name in built.modules}
        rivals["release"] = getattr(release, case.name) if release else None
        if contest.has("JAX") and (jitted := compile_with_jax(case.original, case.arguments(large=True))):
            rivals["JAX"], compilers["JAX"][case.name] = jitted, jitted.seconds
        contenders = {group: getattr(getattr(package, group), case.name) for group in contest.goals}
        contenders |= {name: rival for name, rival in rivals.items() if rival is not None}
        runs[case.name] = _race(case, contenders, contest.has("NumPy"), failures)
    for group, goal in contest.goals.items():
        tables.show_kernels(group, goal, compiled, compilers, runs)
    goals.record(contest.config_name, [_figures(case, compiled, runs[case.name]) for case in cases])


def _build_release(config_name: str, package_name: str, folder: Path) -> Any:
    earlier.check_out(folder / "base")
    earlier.build_with(folder / "base", CONFIGS / f"{config_name}.toml", "store")
    return earlier.import_built(folder / "base", package_name).numpy


def _build_ahead(contest: Contest, cases: Sequence[Case], compiled: CompileTimes, folder: Path) -> dict[str, Library]:
    """Show what a cold build and a first call cost, and give the libraries whose code is not timed otherwise."""
    cold = contest.cold_builds and os.environ.get("AHEAD") != "0"
    pythran = {"Pythran": with_pythran(cases, cold=cold)} if contest.has("Pythran") else {}
    costs = {name: statistics.median(times) for (group, name), times in compiled.numba.items() if group == "numpy"}
    common = [case for case in cases if case.name in costs]
    if not cold or not common:
        return pythran
    ours, first = libraries.with_kernelyard(common, folder / "kernelyard", _REPEATS)
    cache = libraries.with_numba_cache(common, folder / "cache", costs)
    pycc = libraries.with_pycc(common, folder / "pycc", costs)
    built = {"kernelyard": ours, "Numba, cache=True": cache, "Numba, pycc": pycc} | pythran
    waits: dict[str, list[float]] = {name: [] for name in built}
    for _ in range(_REPEATS):
        for name, library in built.items():
            waits[name].append(library.first_results([case for case in cases if case.name in library.modules]))
    tables.show_libraries(built, waits, first)
    return {"pycc": pycc} | pythran


def _race(case: Case, contenders: Contenders, time_original: bool, failures: list[str]) -> dict[str, list[float]]:
    """Time the contenders that give the original's answer."""
    arguments = case.arguments(large=True)
    if time_original:
        contenders = _agreeing(case, contenders, case.original, arguments, failures) | {"NumPy": case.original}
    else:
        # CPython would take minutes over these inputs. Numba, once it has passed on small ones, stands in for it.
        contenders = _agreeing(case, contenders, case.original, case.arguments(large=False), failures)
        contenders = _agreeing(case, contenders, contenders.get("numba numpy", case.original), arguments, failures)
    placing = {name: each.place for name, each in contenders.items() if isinstance(each, Compiled)}
    return run_times(contenders, arguments, _RUN_REPEATS, placing) if contenders else {}


def _agreeing(
    case: Case, contenders: Contenders, judge: Callable[..., Any], arguments: tuple[Any, ...], failures: list[str]
) -> Contenders:
    expected, right = outcome(judge, arguments), {}
    for name, contender in contenders.items():
        try:
            # The rivals widen float32 in places where NumPy does not.
            assert_agree(outcome(contender, arguments), expected, dtypes=name in GROUPS and judge is case.original)
            right[name] = contender
        except Exception as error:
            if name in GROUPS:
                failures.append(f"{case.name} is wrong in group {name}: {error!r}")
            else:
                print(f"{name} does not give NumPy's answer for {case.name}, so it is not timed.")
    return right


def _figures(case: Case, compiled: CompileTimes, times: Mapping[str, Sequence[float]]) -> goals.Figures:
    job, ours = ("numpy", case.name), times.get("numpy")
    ratios = {rival: ratio(times.get(key), ours) for rival, key in tables.rivals_of("numpy").items()}
    known = {rival: value for rival, value in ratios.items() if value}
    return goals.Figures(case.name, case.independent, ratio(compiled.numba.get(job), compiled.ours[job]), known)
