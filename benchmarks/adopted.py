"""Libraries that `adopt` and `ship` have taken off Numba, beside the same on Numba: a first result, and later ones."""

from __future__ import annotations

import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.harness import adopting
from benchmarks.harness.samples import ratio, spell

CALLS = adopting.ROOT / "configs" / "adopted"
ROUNDS = 2
#: The size of the later calls, beside that of the first.
SCALE = 100

#: From the second round on, it first imports all that the library does, so that only the library's own import is timed.
_RUNNER = """
import contextlib, importlib, json, pathlib, runpy, sys, time, timeit, warnings
import numpy as np

warnings.filterwarnings("error", ".*runs in Python")
script, scale, library = sys.argv[1:]
listed = pathlib.Path(f"{library}.{sys.prefix.rpartition('/')[2]}.imports")
for name in listed.read_text().split() if listed.exists() else ():
    with contextlib.suppress(ImportError):
        importlib.import_module(name)
start = time.perf_counter()
calls = runpy.run_path(script)["calls"]
imported = time.perf_counter()
listed.write_text(" ".join(name for name in sys.modules if not name.startswith((library, "__"))))
small = calls(1)
ready = time.perf_counter()
results = [call() for call in small.values()]
first = time.perf_counter() - ready
later = {name: min(timeit.repeat(call, number=1, repeat=15)) for name, call in calls(int(scale)).items()}
sums = [float(np.nansum(result)) for result in results]
print(json.dumps({"alone": first, "with its import": imported - start + first, "later": later, "sums": sums}))
"""
_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "KERNELYARD_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def measure(library: str, folder: Path) -> list[list[dict[str, Any]]]:
    """Our rounds and Numba's, taken in turn. An earlier round has filled Numba's cache, where the library uses that."""
    script = CALLS / f"{library}_calls.py"
    shipped = adopting.adopt_and_ship(library, adopting.unpack(library, folder / "ours"), str(script))
    original = (adopting.unpack(library, folder / "theirs") / adopting.PACKAGES[library]).parent

    def once(python: Path, path: Path) -> dict[str, Any]:
        variables = {"PYTHONPATH": str(path), "PYTHONDONTWRITEBYTECODE": "", **_ONE_THREAD}
        return json.loads(adopting.run(python, "-c", _RUNNER, script, SCALE, library, folder=folder, **variables))

    sides = (adopting.USERS_PYTHON, shipped.installed), (adopting.MAINTAINERS_PYTHON, original)
    rounds = [[once(*side) for side in sides] for _ in range(ROUNDS + 1)][1:]
    np.testing.assert_allclose(rounds[0][0]["sums"], rounds[0][1]["sums"], rtol=1e-6)
    return [list(side) for side in zip(*rounds, strict=True)]


def main() -> None:
    table = Table("library", "milliseconds for", "wheel", "Numba", "ratio", "goal", box=None)
    for library in adopting.PACKAGES:
        with tempfile.TemporaryDirectory() as folder:
            sides = measure(library, Path(folder))
        for span, goal in ("alone", "20"), ("with its import", ""):
            ours, theirs = ([each[span] for each in side] for side in sides)
            table.add_row(
                library, f"first results, {span}", spell(ours), spell(theirs), f"{ratio(theirs, ours):.1f}", goal
            )
        ratios = []
        for name in sides[0][0]["later"]:
            ours, theirs = ([each["later"][name] for each in side] for side in sides)
            ratios.append(min(theirs) / min(ours))
            table.add_row(library, name, spell([min(ours)]), spell([min(theirs)]), f"{ratios[-1]:.2f}")
        table.add_row(library, "later calls", "", "", f"{statistics.geometric_mean(ratios):.2f}", "1", end_section=True)
    Console(width=120).print(table)
