"""Kernels with containers, strings, classes and random numbers, beside CPython and Numba.

Numba gets its typed containers, and a `jitclass` for each class. KERNELS="a b" picks kernels by name or glob.
"""

from __future__ import annotations

import dataclasses
import tempfile
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
from numba.experimental import jitclass

from benchmarks.harness.cases import Case, assert_agree, build_library, load_cases, outcome
from benchmarks.harness.compiling import compile_times
from benchmarks.harness.contest import picked
from benchmarks.harness.samples import mean_ratio, ratio, run_times, spell

#: The types of the attributes of each class, in Numba's terms.
_JITCLASSES = {
    "DisjointSets": [("parents", numba.int64[::1]), ("count", numba.int64)],
    "Ball": [("height", numba.float64), ("speed", numba.float64)],
}
#: Its time is in NumPy's own FFT, so it does not count beside CPython.
_WITHOUT_LOOPS = "spectral_burgers"


def _as_jitclass(cls: Any) -> Any:
    members = {name: value for name, value in vars(cls).items() if name[0] != "_" or name == "__init__"}
    if dataclasses.is_dataclass(cls):
        members["__init__"] = _start_ball
    return jitclass(_JITCLASSES[cls.__name__])(type(cls.__name__, (), members))


def _start_ball(self: Any, height: float, speed: float) -> None:
    self.height, self.speed = height, speed


def _for_numba(case: Case) -> FunctionType:
    """The function, in a copy of its module whose classes Numba can compile."""
    original: Any = case.original
    namespace = {
        name: _as_jitclass(value) if name in _JITCLASSES else value for name, value in original.__globals__.items()
    }
    for name, value in original.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is original.__globals__:
            namespace[name] = FunctionType(value.__code__, namespace, name, value.__defaults__)
    function: FunctionType = namespace[case.name]
    return function


def main() -> None:
    cases = picked(load_cases("general"))
    with tempfile.TemporaryDirectory() as folder:
        package, refused = build_library("general", Path(folder))
        if refused:
            raise SystemExit("\n".join(refused.values()))
        _race(cases, package)


def _race(cases: list[Case], package: ModuleType) -> None:
    compiled = compile_times(cases, ["numpy"], 3, 1, for_numba=_for_numba)
    print(
        f"\nTarget {package.__target__}. CPU milliseconds, and the rival's time over ours; '-' marks what it refuses."
    )
    print(f"{'kernel':18}{'compile':>12}{'Numba':>7}{'run':>14}{'Numba':>7}{'CPython':>9}")
    rows = {}
    for case in cases:
        job, arguments = ("numpy", case.name), case.arguments(large=True)
        contenders = {
            "ours": getattr(package, case.name),
            "Numba": compiled.dispatchers.get(job),
            "CPython": case.original,
        }
        contenders = {name: function for name, function in contenders.items() if function}
        expected = outcome(case.original, arguments)[0]
        for name, function in contenders.items():
            assert_agree(outcome(function, arguments)[0], expected, dtypes=name != "Numba")
        times = run_times(contenders, arguments, 5)
        row = rows[case.name] = [ratio(compiled.numba.get(job), compiled.ours[job])]
        row += (ratio(times.get(name), times["ours"]) for name in ("Numba", "CPython"))
        shown = [f"{value:.2f}" if value else "-" for value in row]
        print(
            f"{case.name:18}{spell(compiled.ours[job]):>12}{shown[0]:>7}{spell(times['ours']):>14}{shown[1]:>7}{shown[2]:>9}"
        )
    print(f"CPU to compile, beside Numba (goal 10): {mean_ratio(row[0] for row in rows.values())}")
    print(f"run, beside Numba (goal 1): {mean_ratio(row[1] for row in rows.values())}")
    print(f"run, beside CPython (goal 5): {mean_ratio(row[2] for name, row in rows.items() if name != _WITHOUT_LOOPS)}")
