"""Arguments for example.toml's kernels. `size(a, b)` is `a` in the tests and `b` in the benchmarks."""

import numpy as np


def jacobi(rng, size):
    n = size(9, 300)
    return 10, rng.random((n, n)), np.zeros((n, n))


def mandelbrot(rng, size):
    # Powers of two make the points exact, so that group `fast` iterates the same ones.
    return size(16, 512), size(8, 256), 100


def life_step(rng, size):
    return (rng.integers(0, 2, (size(7, 300), size(9, 400)), np.uint8),)


def solve_tridiagonal(rng, size):
    lower, diagonal, upper, right = rng.random((4, size(11, 200_000)))
    return lower, diagonal + 2, upper, right


def csr_matvec(rng, size):
    n = size(11, 50_000)
    row_starts = np.concatenate(([0], np.cumsum(rng.integers(0, 30, n)))).astype(np.int32)
    return rng.random(row_starts[-1]), rng.integers(0, n, row_starts[-1], np.int32), row_starts, rng.random(n)


def cholesky(rng, size):
    a = rng.random((size(7, 250),) * 2)
    return (a @ a.T + np.eye(len(a)),)


def nearest_centres(rng, size):
    return rng.random((size(20, 5000), 16)), rng.random((size(3, 20), 16))


def crc32(rng, size):
    return (rng.integers(0, 256, size(50, 1_000_000), np.uint8),)


def edit_distance(rng, size):
    return rng.integers(0, 4, size(12, 1000), np.uint8), rng.integers(0, 4, size(15, 1100), np.uint8)


def moving_average(rng, size):
    x = rng.random(size(30, 300_000))
    x[::7] = np.nan
    return x, 0.1


def count_primes(rng, size):
    return (size(100, 2_000_000),)


def lennard_jones(rng, size):
    side = size(3, 8)
    lattice = np.ascontiguousarray(np.indices((side,) * 3).reshape(3, -1).T)
    return 1.1 * lattice + 0.1 * rng.random(lattice.shape), 1.1 * side, 2.5


def eccentric_anomaly(rng, size):
    return rng.uniform(0, 2 * np.pi, size(20, 50_000)), 0.6
