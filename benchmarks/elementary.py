"""The runtime's elementary functions beside NumPy's, into arrays that exist and fit in the cache."""

import importlib
import sys
import tempfile
from collections.abc import Callable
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


def log2(x: np.ndarray, out: np.ndarray) -> None:
    np.log2(x, out=out)


def log10(x: np.ndarray, out: np.ndarray) -> None:
    np.log10(x, out=out)


def log1p(x: np.ndarray, out: np.ndarray) -> None:
    np.log1p(x, out=out)


def exp2(x: np.ndarray, out: np.ndarray) -> None:
    np.exp2(x, out=out)


def expm1(x: np.ndarray, out: np.ndarray) -> None:
    np.expm1(x, out=out)


def tan(x: np.ndarray, out: np.ndarray) -> None:
    np.tan(x, out=out)


def arcsin(x: np.ndarray, out: np.ndarray) -> None:
    np.arcsin(x, out=out)


def arccos(x: np.ndarray, out: np.ndarray) -> None:
    np.arccos(x, out=out)


def arctan(x: np.ndarray, out: np.ndarray) -> None:
    np.arctan(x, out=out)


def sinh(x: np.ndarray, out: np.ndarray) -> None:
    np.sinh(x, out=out)


def cosh(x: np.ndarray, out: np.ndarray) -> None:
    np.cosh(x, out=out)


def arcsinh(x: np.ndarray, out: np.ndarray) -> None:
    np.arcsinh(x, out=out)


def arccosh(x: np.ndarray, out: np.ndarray) -> None:
    np.arccosh(x, out=out)


def arctanh(x: np.ndarray, out: np.ndarray) -> None:
    np.arctanh(x, out=out)


def cbrt(x: np.ndarray, out: np.ndarray) -> None:
    np.cbrt(x, out=out)


def arctan2(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    np.arctan2(x, y, out=out)


def hypot(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    np.hypot(x, y, out=out)


def fmod(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    np.fmod(x, y, out=out)


def remainder(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    np.remainder(x, y, out=out)


FUNCTIONS = (
    *(exp, exp2, expm1, log, log2, log10, log1p, power),
    *(sin, cos, tan, arcsin, arccos, arctan, arctan2),
    *(sinh, cosh, tanh, arcsinh, arccosh, arctanh),
    *(fmod, remainder, hypot, cbrt),
)
#: The range of each operand, for the functions that do not take one from 0.1 to 5.
RANGES = {
    **dict.fromkeys((arcsin, arccos, arctanh), ((-0.99, 0.99),)),
    **dict.fromkeys((arctan2, hypot), ((-5, 5), (-5, 5))),
    **dict.fromkeys((fmod, remainder), ((-100, 100), (0.1, 5))),
    arccosh: ((1, 5),),
}


def _operands(function: Callable[..., None], dtype: str) -> list[np.ndarray]:
    random = np.random.default_rng(1)
    return [random.uniform(low, high, LENGTH).astype(dtype) for low, high in RANGES.get(function, ((0.1, 5),))]


def _table(function: Callable[..., None]) -> str:
    signatures = [f"({', '.join([f'{dtype}[::1]'] * function.__code__.co_argcount)})" for dtype in DTYPES]
    return f'[[kernel]]\nfunction = "{__name__}:{function.__name__}"\nsignatures = {signatures}\n'


def _repeated(function, *arguments) -> None:
    for _ in range(CALLS):
        function(*arguments)


def main() -> None:
    tables = map(_table, FUNCTIONS)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "elementary.toml")
        config.write_text(f'[library]\nname = "vectors"\nsources = "{Path(__file__).parents[1]}"\n{"".join(tables)}')
        build(config, out=folder, store=Path(folder, "store"))
        sys.path.insert(0, folder)
        library, ratios = importlib.import_module("vectors"), []
        print(f"CPU milliseconds for {CALLS} calls on {LENGTH} elements")
        print(f"{'':18}{'NumPy':>12}{'kernelyard':>12}{'ratio':>8}")
        for dtype in DTYPES:
            for function in FUNCTIONS:
                kernel, (expected, got) = getattr(library, function.__name__), np.empty((2, LENGTH), dtype)
                operands = _operands(function, dtype)
                function(*operands, expected)
                kernel(*operands, got)
                np.testing.assert_array_max_ulp(got, expected, 6)
                contenders = {"theirs": partial(_repeated, function), "ours": partial(_repeated, kernel)}
                theirs, ours = run_times(contenders, (*operands, got), REPEATS).values()
                ratios.append(ratio(theirs, ours))
                print(f"{function.__name__:10}{dtype:8}{spell(theirs):>12}{spell(ours):>12}{ratios[-1]:8.2f}")
    print(f"times faster than NumPy: {mean_ratio(ratios)}")
