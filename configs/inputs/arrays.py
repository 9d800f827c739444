"""Arguments for arrays.toml's kernels. `size(a, b)` is `a` in the tests and `b` in the benchmarks."""

import numpy as np


def _singles(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def heat_2d(rng, size):
    return rng.random((size(9, 500), size(11, 500))), 0.2, size(3, 20)


def wave_3d(rng, size):
    previous, current, speed = rng.random((3, *(size(7, 80),) * 3))
    return previous, current, 0.3 * speed, size(3, 10)


def burgers(rng, size):
    n = size(21, 20_000)
    return np.sin(np.linspace(0, 2 * np.pi, n, endpoint=False)), 0.2 / n, 1 / n, 0.2 / n, size(3, 200)


def gray_scott(rng, size):
    u, v = rng.random((2, *(size(9, 256),) * 2))
    return u, 0.3 * v, 0.035, 0.06, size(3, 50)


def sobel(rng, size):
    return (_singles(rng, size(9, 1080), size(12, 1920)),)


def conjugate_gradient(rng, size):
    n = size(9, 600)
    a = rng.standard_normal((n, n))
    return a @ a.T / n + np.eye(n), rng.random(n), 30


def lu_factor(rng, size):
    n = size(9, 300)
    return (rng.random((n, n)) + n * np.eye(n),)


def gram_schmidt(rng, size):
    return (rng.standard_normal((size(11, 400), size(5, 100))),)


def kalman_filter(rng, size):
    transition = np.eye(4) + 0.1 * np.eye(4, k=2)
    return rng.random((size(5, 2000), 2)), transition, np.eye(2, 4), 0.01 * np.eye(4), 0.5 * np.eye(2)


def shortest_paths(rng, size):
    return (rng.integers(1, 1000, (size(9, 300),) * 2, np.int32),)


def sparse_matvec(rng, size):
    n = size(11, 20_000)
    row_starts = np.concatenate(([0], np.cumsum(rng.integers(0, 60, n))))
    return rng.random(row_starts[-1]), rng.integers(0, n, row_starts[-1]), row_starts, rng.random(n)


def pagerank(rng, size):
    nodes = size(11, 50_000)
    sources, targets = rng.integers(0, nodes, (2, nodes * size(2, 8)))
    return sources, targets, nodes, 0.85, 10


def banded_matvec(rng, size):
    side = size(4, 700)
    return rng.random((5, side**2)), np.array([-side, -1, 0, 1, side]), rng.random(side**2)


def correlation(rng, size):
    return (rng.random((size(12, 10_000), size(4, 100))),)


def kmeans(rng, size):
    return rng.random((size(30, 20_000), 4)), rng.random((size(3, 10), 4)), 5


def kernel_density(rng, size):
    return rng.standard_normal(size(20, 5000)), np.linspace(-4, 4, size(7, 400)), 0.3


def logistic_regression(rng, size):
    x = rng.standard_normal((size(20, 20_000), size(3, 20)))
    return x, (x[:, 0] + rng.standard_normal(len(x)) > 0).astype(float), 0.5, 30


def sigma_clip(rng, size):
    x = rng.standard_t(3, size(50, 300_000))
    x[::17] = np.nan
    return x, 3.0, 4


def radial_profile(rng, size):
    return rng.random((size(9, 900), size(12, 1000))), size(4, 200)


def fir_filter(rng, size):
    return _singles(rng, size(40, 400_000)), _singles(rng, size(5, 64))


def rolling_deviation(rng, size):
    return rng.standard_normal(size(30, 1_000_000)), size(5, 100)


def lomb_scargle(rng, size):
    t = np.sort(rng.uniform(0, 100, size(20, 1000)))
    return t, np.sin(t) + rng.random(t.size), np.linspace(0.01, 2, size(5, 300))


def fft(rng, size):
    return (rng.standard_normal(2 * size(16, 65_536)).view(complex),)


def find_peaks(rng, size):
    n = size(90, 2_000_000)
    return np.sin(0.2 * np.arange(n)) + 0.02 * rng.standard_normal(n), 0.5


def leapfrog(rng, size):
    n = size(6, 300)
    return rng.standard_normal((n, 3)), rng.standard_normal((n, 3)), rng.random(n) / n, 0.01, 5


def coulomb_energy(rng, size):
    return tuple(rng.standard_normal((4, size(12, 3000))))


def softmax(rng, size):
    return (_singles(rng, size(3, 2000), size(11, 1000)),)


def layer_norm(rng, size):
    n = size(11, 768)
    return _singles(rng, size(3, 2048), n), _singles(rng, n), _singles(rng, n)


def gelu(rng, size):
    return (_singles(rng, size(3, 512), size(11, 3072)),)


def attention(rng, size):
    return tuple(_singles(rng, 3, size(2, 12), size(5, 256), size(4, 64)))


def conv_pool(rng, size):
    side, channels, filters = size(6, 34), size(2, 16), size(3, 32)
    return (
        _singles(rng, size(2, 16), side, side, channels),
        _singles(rng, 3, 3, channels, filters),
        _singles(rng, filters),
    )


def lstm(rng, size):
    n, features = size(3, 64), size(2, 32)
    weights = 0.1 * rng.standard_normal((features + n + 1, 4 * n))
    return rng.random((size(3, 50), size(2, 32), features)), weights[:features], weights[features:-1], weights[-1]
