"""Arguments for idioms.toml's kernels. `size(a, b)` is `a` in the tests and `b` in the benchmarks."""

import numpy as np


def short_axis_products(rng, size):
    return rng.random((size(5, 400), 6)), rng.random((size(7, 300), 6))


def centre_of_mass(rng, size):
    n = size(9, 200_000)
    return rng.random((n, 3)), rng.random(n)


def rotate_each(rng, size):
    n = size(9, 50_000)
    return rng.random((n, 3, 3)), rng.random((n, 3))


def masked_updates(rng, size):
    return rng.random((size(9, 150),) * 2) * (1 + 1j), size(3, 40)


def masked_copy(rng, size):
    a, b, c = rng.random((3, size(50, 500_000)))
    return a, b, c < 0.3


def ring_means(rng, size):
    return *rng.random((2, size(90, 200_000))), size(3, 50)


def value_range(rng, size):
    return (rng.random((size(9, 1000), size(11, 1000))),)


def median_of_pixels(rng, size):
    return (rng.integers(0, 4096, size(200, 2**20), np.uint16),)


def quartiles(rng, size):
    return (rng.standard_normal(size(200, 500_000)),)


def locate_sorted(rng, size):
    table, queries = np.sort(rng.random((2, size(200, 200_000))))
    return table, 3 * queries - 1


def digitize_sorted(rng, size):
    return np.sort(rng.random(size(200, 500_000))), np.linspace(0, 1, 11)


def resample_sorted(rng, size):
    return tuple(np.sort(rng.random((3, size(200, 200_000)))))


def pixels_to_planes(rng, size):
    return (rng.integers(0, 256, (size(9, 720), size(11, 1280), 3), np.uint8),)


def count_flags(rng, size):
    return (rng.random(size(200, 4_000_000)) < 0.5,)


def expand_runs(rng, size):
    n = size(50, 200_000)
    return rng.random(n), rng.integers(0, 5, n)


def bucket_of(rng, size):
    return rng.integers(-(10**6), 10**6, size(50, 1_000_000), np.int32), 7


def raise_to(rng, size):
    return rng.random(size(50, 500_000)), 2.0
