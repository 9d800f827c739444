"""Arguments for nests-held-out.toml's kernels. `size(a, b)` is `a` in the tests and `b` in the benchmarks."""

import numpy as np

#: The kernels where no iteration of the outermost loop needs another's result. They were marked before any was timed.
INDEPENDENT = {
    "forward_substitution",
    "bilateral",
    "match_template",
    "cosine_distances",
    "smoothed_density",
    "best_segments",
    "drawdowns",
}


def forward_substitution(rng, size):
    n = size(9, 200)
    return np.tril(rng.random((n, n))) + n * np.eye(n), rng.random((n, size(37, 150)))


def gauss_seidel(rng, size):
    n = size(19, 400)
    return rng.random((n, n)) + 0.6 * n * np.eye(n), rng.random(n), 1e-12, 50


def bilateral(rng, size):
    return rng.random((size(7, 100), size(41, 150))), 2, 1.5, 0.2


def match_template(rng, size):
    image = rng.integers(0, 256, (size(7, 150), size(75, 200)), np.uint8)
    return image, rng.integers(0, 256, (size(3, 12), size(5, 12)), np.uint8)


def cosine_distances(rng, size):
    n, m, features = size(19, 200), size(37, 300), size(7, 50)
    return rng.random((n, features), np.float32), rng.random((m, features), np.float32), np.zeros((n, m), np.float32)


def smoothed_density(rng, size):
    n = size(37, 700)
    return rng.random((n, 2)), rng.random(n), 0.1, n


def best_segments(rng, size):
    return (rng.integers(-10, 10, (size(37, 1500), size(19, 700))),)


def viterbi(rng, size):
    states = size(19, 40)
    start, transition, emission = (np.log(rng.random(shape)) for shape in (states, (states, states), (states, 8)))
    return rng.integers(0, 8, size(9, 1000)), start, transition, emission


def drawdowns(rng, size):
    returns = rng.normal(0.0003, 0.01, (size(19, 2500), size(37, 300)))
    returns[rng.random(returns.shape) < 0.01] = np.nan
    return (returns,)


def template_matches(rng, size):
    return rng.standard_normal(size(70, 1500)), 2, 0.2
