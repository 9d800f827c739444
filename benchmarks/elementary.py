"""exp, log, sin, cos, tanh and pow beside NumPy's, into arrays that exist and fit in the cache."""

import importlib
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness.samples import mean_ratio, ratio, run_times, spell
from kernelyard.pipeline import build

DTYPES = ("float64", "float32")
LENGTH, CALLS, REPEATS = 16_384, 100, 15


def exp(x, out):
    np.exp(x, out=out)


def log(x, out):
    np.log(x, out=out)


def sin(x, out):
    np.sin(x, out=out)


def cos(x, out):
    np.cos(x, out=out)


def tanh(x, out):
    np.tanh(x, out=out)


def power(x, out):
    np.power(x, x, out=out)


FUNCTIONS = (exp, log, sin, cos, tanh, power)


def _repeated(function, *arguments) -> None:
    for _ in range(CALLS):
        function(*arguments)


def main() -> None:
    signatures = [f"({dtype}[::1], {dtype}[::1])" for dtype in DTYPES]
    tables = [f'[[kernel]]\nfunction = "{__name__}:{f.__name__}"\nsignatures = {signatures}\n' for f in FUNCTIONS]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "elementary.toml")
        config.write_text(f'[library]\nname = "vectors"\nsources = "{Path(__file__).parents[1]}"\n{"".join(tables)}')
        build(config, out=folder, store=Path(folder, "store"))
        sys.path.insert(0, folder)
        library, ratios = importlib.import_module("vectors"), []
        print(f"CPU milliseconds for {CALLS} calls on {LENGTH} elements")
        print(f"{'':16}{'NumPy':>12}{'kernelyard':>12}{'ratio':>8}")
        for dtype in DTYPES:
            x = np.random.default_rng(1).uniform(0.1, 5, LENGTH).astype(dtype)
            for function in FUNCTIONS:
                kernel, (expected, got) = getattr(library, function.__name__), np.empty((2, LENGTH), dtype)
                function(x, expected)
                kernel(x, got)
                np.testing.assert_array_max_ulp(got, expected, 6)
                contenders = {"theirs": partial(_repeated, function), "ours": partial(_repeated, kernel)}
                theirs, ours = run_times(contenders, (x, got), REPEATS).values()
                ratios.append(ratio(theirs, ours))
                print(f"{function.__name__:8}{dtype:8}{spell(theirs):>12}{spell(ours):>12}{ratios[-1]:8.2f}")
    print(f"times faster than NumPy: {mean_ratio(ratios)}")
