"""For each CUDA kernel in configs/: its arguments at a given size, and the same work as it is written with CuPy."""

import importlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Case(NamedTuple):
    #: From a function that makes numbers between 1 and 2 in a given shape, and about how many elements to have.
    arguments: Callable[[Callable[..., np.ndarray], int], tuple[Any, ...]]
    #: It takes the module `cupy`, and then the arguments.
    rival: Callable[..., object]
    #: The bytes that it must read and write, if memory is what limits it.
    traffic: Callable[..., int] | None = None
    #: Whether it gives Python's very bits. Sums in another order and libdevice's functions do not.
    exact: bool = True
    #: Whether CuPy's answer must be close, though CuPy fuses products and sums.
    stable: bool = True


class Subject(NamedTuple):
    """One signature of a built kernel."""

    library: str
    kernel: Any
    signature: str
    original: Callable[..., object]

    def __str__(self) -> str:
        return f"{self.kernel.__name__}{self.signature}"

    @property
    def case(self) -> Case:
        return CASES[self.kernel.__name__]

    @property
    def real(self) -> type[np.floating[Any]]:
        return np.float32 if "float32" in self.signature else np.float64

    @property
    def tolerance(self) -> float:
        """Python's own sum of a few hundred thousand float32 is no closer than this to the true one."""
        return 0.0 if self.case.exact else 1e-3 if self.real is np.float32 else 1e-10

    def arguments(self, size: int) -> list[Any]:
        random = np.random.default_rng(size)
        return list(self.case.arguments(lambda *shape: 1 + random.random(shape, self.real), size))


def assert_close(found: Any, expected: Any, tolerance: float, what: str, typed: bool = True) -> None:
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance, what, typed)
    elif expected is None:
        assert found is None, f"{what} is {found!r}"
    else:
        # A GPU's result has one type, where Python's may depend on whether a loop ran.
        assert not typed or np.asarray(found).dtype.kind == np.asarray(expected).dtype.kind, f"{what} is {found!r}"
        scale = float(np.max(np.abs(expected), initial=0, where=np.isfinite(expected)))
        np.testing.assert_allclose(found, expected, tolerance, tolerance * scale, err_msg=what)


def _sides(size: int) -> tuple[int, int]:
    """Unequal, so that a kernel cannot mistake one for the other."""
    rows = math.isqrt(size * 3 // 4) or size
    return rows, size // max(rows, 1)


def _saxpy(cp: Any, a: Any, x: Any, y: Any) -> None:
    y += a * x


def _heat_step(cp: Any, grid: Any, out: Any, rate: float = 0.25) -> None:
    around = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
    out[1:-1, 1:-1] = grid[1:-1, 1:-1] + rate * (around - 4 * grid[1:-1, 1:-1])


def _black_scholes(cp: Any, spot: Any, strike: Any, years: Any, rate: float, volatility: float, price: Any) -> None:
    cdf, spread = importlib.import_module("cupyx.scipy.special").ndtr, volatility * cp.sqrt(years)
    d = (cp.log(spot / strike) + rate * years) / spread + spread / 2
    price[:] = spot * cdf(d) - strike * cp.exp(-rate * years) * cdf(d - spread)


def _sparse(numbers: Callable[..., np.ndarray], size: int) -> tuple[np.ndarray, ...]:
    """A band of 8 elements in each row."""
    rows = -(-size // 8)
    columns = (np.arange(rows)[:, None] + np.arange(8)).ravel()
    return numbers(8 * rows), np.int32(columns), np.int32(8 * np.arange(rows + 1)), numbers(rows + 8), numbers(rows)


def _csr_matvec(cp: Any, values: Any, columns: Any, starts: Any, x: Any, y: Any) -> None:
    y[:] = importlib.import_module("cupyx.scipy.sparse").csr_matrix((values, columns, starts), (len(y), len(x))) @ x


def _mandelbrot(cp: Any, corner: complex, pixel: float, limit: int, image: Any) -> None:
    height, width = image.shape
    c = corner + pixel * (cp.arange(width) + 1j * cp.arange(height)[:, None])
    z, image[:] = cp.zeros_like(c), 0
    for _ in range(limit):
        z = cp.where(inside := z.real * z.real + z.imag * z.imag <= 4, z * z + c, z)
        image += inside & (z.real * z.real + z.imag * z.imag <= 4)


def _extremes(cp: Any, x: Any) -> tuple[float, float, bool]:
    return float(x.min()), float(x.max()), bool(cp.isnan(x).any())


def _histogram(cp: Any, values: Any, low: float, high: float, counts: Any) -> None:
    counts += cp.histogram(values, len(counts), (low, high))[0]


def _grouped(numbers: Callable[..., np.ndarray], size: int) -> tuple[np.ndarray, ...]:
    """About 64 members in each group, so that threads meet, and a float32 total still keeps its digits."""
    count = size // 64 + 1
    groups, levels = np.int32(numbers(size) * count) % count, np.uint8(numbers(size) * 127)
    return groups, numbers(size), levels, numbers(count), np.zeros(count, np.uint8)


def _summarize_groups(cp: Any, groups: Any, weights: Any, levels: Any, totals: Any, peaks: Any) -> None:
    cp.add.at(totals, groups, weights)
    # CuPy's `maximum.at` takes nothing narrower.
    cp.maximum.at(wide := peaks.astype(np.int32), groups, levels.astype(np.int32))
    peaks[:] = wide


def _transpose(cp: Any, a: Any, out: Any) -> None:
    out[:] = a.T


def _normalize(cp: Any, x: Any) -> float:
    x /= (length := cp.sqrt(x @ x))
    return float(length)


def _diffuse(cp: Any, grid: Any, spare: Any, steps: int) -> None:
    for _ in range(steps):
        _heat_step(cp, grid, spare)
        grid, spare = spare, grid


def _all_once(*arguments: object) -> int:
    return sum(each.nbytes for each in arguments if isinstance(each, np.ndarray))


CASES = {
    "saxpy": Case(lambda numbers, n: (1.5, numbers(n), numbers(n)), _saxpy, lambda a, x, y: x.nbytes + 2 * y.nbytes),
    "heat_step": Case(lambda numbers, n: (numbers(*_sides(n)), numbers(*_sides(n))), _heat_step, _all_once),
    "black_scholes": Case(
        lambda numbers, n: (numbers(n), numbers(n), numbers(n), 0.03, 0.2, numbers(n)), _black_scholes, exact=False
    ),
    "csr_matvec": Case(_sparse, _csr_matvec, _all_once),
    "mandelbrot": Case(
        lambda numbers, n: (-2 - 1j, 2.5 / math.sqrt(n + 1), 30, np.zeros(_sides(n), np.int32)),
        _mandelbrot,
        stable=False,
    ),
    "dot": Case(lambda numbers, n: (numbers(n), numbers(n)), lambda cp, x, y: float(x @ y), _all_once, exact=False),
    "extremes": Case(lambda numbers, n: (numbers(n),), _extremes, _all_once),
    "histogram": Case(lambda numbers, n: (numbers(n), 1.0, 2.0, np.zeros(256, np.int64)), _histogram),
    "summarize_groups": Case(_grouped, _summarize_groups, exact=False),
    "transpose": Case(lambda numbers, n: (numbers(*_sides(n)), numbers(*_sides(n)[::-1])), _transpose, _all_once),
    "normalize": Case(lambda numbers, n: (numbers(n),), _normalize, lambda x: 3 * x.nbytes, exact=False),
    "diffuse": Case(
        lambda numbers, n: (numbers(*_sides(n)), numbers(*_sides(n)), 5),
        _diffuse,
        lambda grid, spare, steps: 2 * steps * grid.nbytes,
    ),
}
