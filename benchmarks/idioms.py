"""Short idioms of array code beside NumPy, Numba and Pythran, in group `numpy`. They count towards the worst kernel."""

from benchmarks.harness.contest import Contest, run
from benchmarks.harness.tables import Goal


def main() -> None:
    run(Contest("idioms", {"numpy": Goal(compile=None, run=None)}, ("NumPy", "Pythran", "JAX")))
