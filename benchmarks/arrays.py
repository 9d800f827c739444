"""Whole-array kernels beside Numba and NumPy: the CPU time to compile them and to run them."""

from benchmarks.harness.contest import GROUPS, contest
from benchmarks.harness.tables import Goal

GOALS = dict.fromkeys(GROUPS, Goal(compile=20, run=2))


def main() -> None:
    # Numba takes over a minute to compile them all, so it does that once.
    contest("arrays", GOALS, numba_repeats=1, time_originals=True)
