"""Whole-array kernels beside NumPy, Numba, Pythran, JAX and an earlier release: the CPU time to compile and to run."""

from benchmarks.harness.contest import GROUPS, Contest, run
from benchmarks.harness.tables import Goal

GOALS = dict.fromkeys(GROUPS, Goal(compile=25, run=2))


def main() -> None:
    # Numba takes over a minute to compile them all, so it does that once.
    run(Contest("arrays", GOALS, ("NumPy", "Pythran", "JAX", "release"), numba_repeats=1, cold_builds=True))
