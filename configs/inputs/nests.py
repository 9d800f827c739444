"""Arguments for nests.toml's kernels. `size(a, b)` is `a` in the tests and `b` in the benchmarks."""

import numpy as np

#: The kernels where no iteration of the outermost loop needs another's result. They were marked before any was timed.
INDEPENDENT = {
    "matrix_product",
    "covariance",
    "correlate_2d",
    "smooth",
    "pairwise_distances",
    "nearest_neighbours",
    "gravity",
    "lorenz_ensemble",
    "american_puts",
    "erode",
    "julia",
    "rolling_score",
    "periodogram",
}


def matrix_product(rng, size):
    return rng.random((size(19, 150), size(7, 140))), rng.random((size(7, 140), size(37, 130)))


def covariance(rng, size):
    return (rng.standard_normal((size(9, 700), size(37, 90))),)


def gaussian_elimination(rng, size):
    n = size(21, 220)
    return rng.random((n, n)) + n * np.eye(n), rng.random(n), n


def correlate_2d(rng, size):
    height, width = size(5, 240), size(70, 330)
    image = rng.random((height + 4, width + 4), np.float32)
    return image, rng.random((5, 5), np.float32), np.zeros((height, width), np.float32)


def smooth(rng, size):
    return rng.standard_normal(size(90, 70_000)), np.hamming(size(9, 31))


def iir_filter(rng, size):
    a = np.poly([0.5, -0.3, 0.6 + 0.3j, 0.6 - 0.3j]).real.copy()
    return rng.random(5), a, rng.standard_normal(size(40, 200_000))


def pairwise_distances(rng, size):
    return rng.random((size(19, 500), 10)), rng.random((size(37, 600), 10))


def nearest_neighbours(rng, size):
    return (rng.random((size(41, 700), 6)),)


def hausdorff(rng, size):
    return rng.random((size(37, 4000), 3)), rng.random((size(41, 3500), 3))


def gravity(rng, size):
    n = size(37, 750)
    return rng.standard_normal((n, 3)), rng.random(n), 0.01


def lorenz_ensemble(rng, size):
    return rng.standard_normal((size(37, 1000), 3)), 0.005, size(20, 500)


def pair_histogram(rng, size):
    return *rng.random((3, size(41, 700))), 0.8, 50


def time_warp(rng, size):
    return rng.standard_normal(size(19, 700)).cumsum(), rng.standard_normal(size(37, 800)).cumsum()


def knapsack(rng, size):
    n = size(9, 200)
    return rng.integers(1, size(20, 100), n), rng.integers(1, 500, n), size(70, 5000)


def american_puts(rng, size):
    return rng.uniform(80, 120, size(19, 300)), 100.0, 1.02, 1.0005, size(12, 150)


def erode(rng, size):
    return rng.integers(0, 256, (size(9, 240), size(75, 320)), np.uint8), 2


def julia(rng, size):
    # Powers of two make the points exact, so that group `fast` starts from the same ones.
    height, width = size(8, 128), size(64, 256)
    return np.zeros((height, width), np.int32), height, width, -0.8, 0.156, size(30, 100)


def dither(rng, size):
    return (rng.random((size(9, 400), size(37, 500))),)


def rolling_score(rng, size):
    return rng.standard_normal(size(90, 40_000)).cumsum(), size(10, 50)


def periodogram(rng, size):
    n, frequencies = size(11, 500), np.linspace(0.01, 2, size(37, 300))
    return np.sort(rng.uniform(0, 100, n)), rng.standard_normal(n), frequencies, np.zeros(len(frequencies))
