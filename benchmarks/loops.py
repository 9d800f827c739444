"""Loop kernels beside Numba: the CPU time to compile them and to run them."""

from benchmarks.harness.contest import contest
from benchmarks.harness.tables import Goal

GOALS = {"numpy": Goal(compile=3, run=1 / 1.15), "fast": Goal(compile=5, run=1)}


def main() -> None:
    # CPython runs these loops once, for the answers: it is no rival for speed.
    contest("example", GOALS, numba_repeats=5, time_originals=False)
