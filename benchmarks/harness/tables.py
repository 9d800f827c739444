"""The tables of a contest, each with its geometric means beside the goals."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Table

from benchmarks.harness import pythran_cache
from benchmarks.harness.compiling import CompileTimes
from benchmarks.harness.libraries import CORES, Library
from benchmarks.harness.samples import mean_ratio, ratio, spell

#: By kernel or library, the samples of one contender.
Samples = Mapping[str, Sequence[float] | None]


@dataclass(frozen=True)
class Goal:
    """How many times less time than Numba a group is meant to take."""

    compile: float | None
    run: float | None


def show_libraries(built: Mapping[str, Library], waits: Mapping[str, Sequence[float]], first: float) -> None:
    """The first library is ours."""
    table = _table(f"whole libraries on {CORES} cores, in milliseconds", "compiler", "kernels")
    for heading in "cold build", "ratio", "import and first calls", "ratio":
        table.add_column(heading, justify="right")
    ours = next(iter(built))
    for name, library in built.items():
        building = spell(library.seconds), _times(ratio(library.seconds, built[ours].seconds))
        waiting = spell(waits[name]), _times(ratio(waits[name], waits[ours]))
        table.add_row(name, str(len(library.modules)), *building, *waiting)
    _print(table)
    print(f"The very first build, which compiles the runtime too, took {first:.1f} s.")
    print(f"Pythran has {pythran_cache.FLAGS}.")
    print("The goal for a cold build of array kernels is 12 times sooner than Numba.")


def rivals_of(group: str) -> dict[str, str]:
    """For each heading, the contender that it stands for. Only group `numpy` meets pycc, which has no fast math."""
    others = "NumPy", "Pythran", "JAX", *(("pycc", "release") if group == "numpy" else ())
    return {"Numba": f"numba {group}"} | {name: name for name in others}


def show_kernels(
    group: str,
    goal: Goal,
    compiled: CompileTimes,
    other_compilers: Mapping[str, Mapping[str, float]],
    runs: Mapping[str, Samples],
) -> None:
    ours = {name: compiled.ours[group, name] for name in runs}
    compilers: dict[str, Samples] = {"Numba": {name: compiled.numba.get((group, name)) for name in runs}}
    compilers |= {rival: {name: [cpu] for name, cpu in each.items()} for rival, each in other_compilers.items()}
    _compare(f"group {group}: CPU to compile", ours, compilers, {"Numba": goal.compile})
    llvm = _total(compiled.llvm[group, name] for name in runs)
    print(f"share of our CPU before LLVM: {1 - llvm / _total(ours.values()):.0%} (goal under 25%)")

    def times(contender: str) -> Samples:
        return {name: samples.get(contender) for name, samples in runs.items()}

    rivals = {heading: times(contender) for heading, contender in rivals_of(group).items()}
    ratios = _compare(f"group {group}: run time", times(group), rivals, {"Numba": goal.run})
    best_of = "NumPy", "Numba", "Pythran"
    margins = [(value, name) for rival in best_of for name, value in ratios.get(rival, {}).items() if value]
    if margins:
        value, name = min(margins)
        print(f"worst beside the best of NumPy, Numba and Pythran: {name}, {1 / value:.2f} times as long (goal 1.25)")


def _compare(
    title: str, ours: Samples, rivals: Mapping[str, Samples], goals: Mapping[str, float | None]
) -> dict[str, dict[str, float | None]]:
    """Show a row for each kernel, and give each rival's ratios."""
    rivals = {rival: samples for rival, samples in rivals.items() if any(samples.values())}
    ratios = {rival: {name: ratio(rivals[rival].get(name), ours[name]) for name in ours} for rival in rivals}
    table = _table(title, "kernel", "ours", *(heading for rival in rivals for heading in (rival, "ratio")))
    for name in ours:
        cells = [(spell(rivals[rival].get(name)), _times(ratios[rival][name])) for rival in rivals]
        table.add_row(name, spell(ours[name]), *(cell for pair in cells for cell in pair))
    _print(table)
    for rival in rivals:
        wanted = f" (goal {goals[rival]:.3g})" if goals.get(rival) else ""
        print(f"beside {rival}, geometric mean: {mean_ratio(ratios[rival].values())}{wanted}")
    return ratios


def _table(title: str, first: str, *others: str) -> Table:
    table = Table(first, title=title, box=None)
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _print(table: Table) -> None:
    print()
    Console(width=180).print(table)


def _total(samples: Iterable[Sequence[float]]) -> float:
    return sum(map(statistics.median, samples))


def _times(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
