"""What it costs to reach a kernel, beside Numba: importing a large package for a first call, and each later call."""

from __future__ import annotations

import importlib
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from kernelyard.pipeline import build
from kernelyard.pipeline.commands.adopt import plan_adoption
from kernelyard.pipeline.model.options import Options

KERNELS = 1000
PROCESSES = 7

KERNEL = """
{decorator}
def k{n}(x, s):
    total = {n}.0
    for value in x:
        total += value * s
    return total
"""

OTHERS = """
def pick(x, s):
    return x[0] * s

def allocate(x, s):
    return x * s
"""

CONFIG = """
[library]
name = "many"

[[kernel]]
function = "plain:*"
signatures = "(float64[::1], float)"
"""

FIRST_CALL = """
import time
import numpy as np
x = np.ones(4)
start = time.perf_counter()
import {0}
assert {0}.k7(x, 2.0) == 15
print(time.perf_counter() - start)
"""

#: A title, a kernel and a statement for each.
CALLS = [
    ("a call with an array and a scalar", "pick", "f(x, 2.0)"),
    ("the same with a keyword", "pick", "f(x, s=2.0)"),
    ("the same with a loop, releasing the GIL", "k7", "f(x, 2.0)"),
    ("the same returning a new array", "allocate", "f(x, 2.0)"),
]


def write_sources(folder: Path) -> None:
    for name, head, decorator in (("plain", OTHERS, ""), ("jitted", "import numba\n", "@numba.njit(cache=True)")):
        (folder / f"{name}.py").write_text(
            head + "".join(KERNEL.format(decorator=decorator, n=n) for n in range(KERNELS))
        )
    (folder / "many.toml").write_text(CONFIG)


ADOPTED = """
from numba import njit

@njit
def pick(x, s):
    return x[0] * s
"""


def adopted_function(folder: Path) -> Callable[..., float]:
    """`pick`, as an adopted package's `_jit.py` offers it."""
    (folder / "adopted").mkdir()
    (folder / "adopted" / "__init__.py").write_text(ADOPTED)
    (folder / "use.py").write_text("import adopted, numpy; adopted.pick(numpy.ones(4), 2.0)")
    plan_adoption(folder / "adopted", [str(folder / "use.py")], folder / "adopted.toml", Options()).write()
    assert not build(folder / "adopted.toml", out=folder, store=folder / "store").failed
    return importlib.import_module("adopted").pick


def first_call(module: str, folder: Path) -> float:
    # -E, because PYTHONDONTWRITEBYTECODE would have each process compile the Python source again.
    return float(subprocess.check_output([sys.executable, "-E", "-c", FIRST_CALL.format(module)], cwd=folder))


def call_times(functions: list, statement: str) -> list[list[float]]:
    """CPU seconds for each function, taken in turn so that noise meets them alike."""
    timers = [timeit.Timer(statement, timer=time.thread_time, globals={"f": f, "x": np.ones(4)}) for f in functions]
    rounds = [[timer.timeit(5000) / 5000 for timer in timers] for _ in range(41)]
    return [list(samples) for samples in zip(*rounds, strict=True)]


def row(title: str, ours: list[float], theirs: list[float], unit: str, goal: str) -> list[str]:
    def spell(samples: list[float]) -> str:
        low, median, high = (value * {"ms": 1e3, "ns": 1e9}[unit] for value in statistics.quantiles(samples))
        return f"{median:.4g} {unit} ({low:.4g} to {high:.4g})"

    return [title, spell(ours), spell(theirs), f"{statistics.median(theirs) / statistics.median(ours):.1f}", goal]


def main() -> None:
    import numba

    table = Table("what", "kernelyard", "Numba", "ratio", "goal", caption="medians, with quartiles")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_sources(folder)
        summary = build(folder / "many.toml", out=folder, store=folder / "store")
        assert not summary.failed, summary.failures[0]

        # The first round fills Numba's cache, and Python's.
        rounds = [[first_call(module, folder) for module in ("many", "jitted")] for _ in range(PROCESSES + 1)]
        ours, theirs = map(list, zip(*rounds[1:], strict=True))
        table.add_row(*row(f"import {KERNELS} kernels and call one", ours, theirs, "ms", "10 ms; 50"))

        sys.path.insert(0, name)
        many, plain = importlib.import_module("many"), importlib.import_module("plain")
        for title, kernel, statement in CALLS:
            original = getattr(plain, kernel)
            rivals = [getattr(many, kernel), numba.njit(original)]
            for rival in rivals:
                np.testing.assert_array_equal(rival(np.ones(4), 2.0), original(np.ones(4), 2.0))
            table.add_row(*row(title, *call_times(rivals, statement), "ns", "1"))
        rivals = [through_jit := adopted_function(folder), numba.njit(plain.pick)]
        table.add_row(
            *row("the first through an adopted package's _jit.py", *call_times(rivals, "f(x, 2.0)"), "ns", "1")
        )
        assert through_jit.made_by_numba is None
    Console(width=140).print(table)
