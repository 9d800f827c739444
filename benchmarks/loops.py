"""Loop kernels beside Numba and Pythran: the CPU time to compile them and to run them."""

from benchmarks.harness.contest import Contest, run
from benchmarks.harness.tables import Goal

GOALS = {"numpy": Goal(compile=5, run=1), "fast": Goal(compile=5, run=1)}


def main() -> None:
    run(Contest("example", GOALS, ("Pythran",), numba_repeats=5, cold_builds=True))
