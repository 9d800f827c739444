"""Loop nests as they are first written, and the example's loop kernels, beside Numba and Pythran, in group `numpy`.

HELD_OUT=0 leaves out the nests that the compiler must not be tuned on.
"""

import os

from benchmarks.harness.contest import Contest, run
from benchmarks.harness.tables import Goal

# The goals for running depend on the kind of nest, and are in the table that follows the last benchmark.
GOALS = {"numpy": Goal(compile=5, run=None)}


def main() -> None:
    configs = ["nests", "example"] + ([] if os.environ.get("HELD_OUT") == "0" else ["nests-held-out"])
    run(*(Contest(config, GOALS, ("Pythran",), numba_repeats=3) for config in configs))
