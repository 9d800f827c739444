"""The goals that span several benchmarks. Each leaves its figures in a folder, and the last table is made from them."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table

#: The variable that names that folder.
FOLDER = "BENCHMARK_FIGURES"
#: How many times as long as its best rival any kernel may take.
_WORST = 1.25


@dataclass(frozen=True)
class Figures:
    """One kernel in group `numpy`. A ratio is the rival's time over ours."""

    name: str
    independent: bool
    #: Beside Numba.
    compile: float | None
    #: By rival, for those that give the right answer.
    run: dict[str, float]

    def beside(self, *rivals: str) -> float | None:
        """Beside the fastest of these."""
        return min((self.run[rival] for rival in rivals if rival in self.run), default=None)


@dataclass(frozen=True)
class Row:
    what: str
    #: None if no kernel was measured.
    figure: float | None
    kernels: str
    goal: float | None
    #: Whether the goal is the most that the figure may be, and not the least.
    at_most: bool = False

    @property
    def verdict(self) -> str:
        if self.figure is None:
            return "not measured"
        if self.goal is None:
            return ""
        return "met" if (self.figure <= self.goal if self.at_most else self.figure >= self.goal) else "MISSED"


def record(config_name: str, figures: Sequence[Figures]) -> None:
    if folder := os.environ.get(FOLDER):
        Path(folder, f"{config_name}.json").write_bytes(msgspec.json.encode(figures))


def show(folder: Path) -> None:
    configs = {path.stem: msgspec.json.decode(path.read_bytes(), type=list[Figures]) for path in folder.glob("*.json")}
    if not configs:
        return
    table = Table("what", "figure", "goal", "", "kernels", box=None)
    for row in rows(configs):
        figure = "-" if row.figure is None else f"{row.figure:.2f}"
        table.add_row(row.what, figure, "" if row.goal is None else f"{row.goal:g}", row.verdict, row.kernels)
    print(f"\n== goals, from {', '.join(sorted(configs))}: one thread, group `numpy`, times faster as a geometric mean")
    Console(width=140).print(table)


def rows(configs: Mapping[str, Sequence[Figures]]) -> Iterator[Row]:
    def of(*names: str) -> list[Figures]:
        return [kernel for name in names for kernel in configs.get(name, ())]

    tuned, held_out, arrays = of("nests", "example"), of("nests-held-out"), of("arrays")
    for label, kernels in ("", tuned), (", held out", held_out):
        for rival, goal in ("Numba", 3), ("Pythran", 2):
            ratios = (kernel.beside(rival) for kernel in kernels if kernel.independent)
            yield _mean(f"independent nests{label}, beside {rival}", ratios, goal)
        ratios = (kernel.beside("Numba", "Pythran") for kernel in kernels if not kernel.independent)
        yield _mean(f"other loop kernels{label}, beside the better of the two", ratios, 1)
    yield _worst("worst kernel: its time over the best of NumPy, Numba and Pythran", of(*configs))
    yield _worst("the same, of the nests that are held out", held_out)
    yield _mean("array kernels, beside Numba", (kernel.beside("Numba") for kernel in arrays), None)
    # Numba's times cancel, so this is the earlier commit's time over ours.
    gains = (kernel.beside("release") for kernel in arrays if "Numba" in kernel.run)
    yield _mean("the same, over the earlier release's figure", gains, 1.15)
    yield _mean("array kernels, beside JAX", (kernel.beside("JAX") for kernel in arrays), None)
    yield _mean("CPU to compile loops, beside Numba", (kernel.compile for kernel in tuned + held_out), 5)
    yield _mean("CPU to compile arrays, beside Numba", (kernel.compile for kernel in arrays), 25)


def _mean(what: str, ratios: Iterable[float | None], goal: float | None) -> Row:
    known = [value for value in ratios if value is not None]
    return Row(what, statistics.geometric_mean(known) if known else None, str(len(known)), goal)


def _worst(what: str, kernels: Sequence[Figures]) -> Row:
    losses = [(1 / value, kernel.name) for kernel in kernels if (value := kernel.beside("NumPy", "Numba", "Pythran"))]
    if not losses:
        return Row(what, None, "0", _WORST, at_most=True)
    loss, name = max(losses)
    return Row(what, loss, f"{name}; {sum(x > _WORST for x, _ in losses)} of {len(losses)} miss", _WORST, at_most=True)
