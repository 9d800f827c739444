"""Arguments for general.toml's kernels. `size(a, b)` is `a` in the tests and `b` in the benchmarks."""

import numpy as np


def _graph(rng, nodes):
    return np.arange(0, 6 * nodes + 1, 6), rng.integers(nodes, size=6 * nodes)


def _text(rng, letters, length):
    return "".join(rng.choice(list(letters), length))


def breadth_first(rng, size):
    return _graph(rng, size(20, 50_000))


def dijkstra(rng, size):
    starts, targets = _graph(rng, size(20, 30_000))
    return starts, targets, rng.random(len(targets))


def count_triangles(rng, size):
    return tuple(rng.integers(size(8, 2000), size=(2, size(20, 30_000))))


def spanning_forest(rng, size):
    nodes = size(20, 30_000)
    return nodes, *rng.integers(nodes, size=(2, 3 * nodes)), rng.random(3 * nodes)


def flood_fill(rng, size):
    cells = rng.random((size(7, 300), size(9, 300))) < 0.8
    cells[0] = True
    return (cells,)


def count_kmers(rng, size):
    return _text(rng, "ACGT", size(50, 300_000)), size(2, 8)


def edit_distance(rng, size):
    return _text(rng, "ACGT", size(9, 600)), _text(rng, "ACGT", size(12, 700))


def run_lengths(rng, size):
    return (_text(rng, "aaaab", size(30, 300_000)),)


def evaluate_postfix(rng, size):
    return (_text(rng, "0123456789+++---///", size(40, 300_000)),)


def price_option(rng, size):
    return rng, size(5, 4000), size(4, 64)


def ising_sweeps(rng, size):
    return rng, rng.choice([-1, 1], (size(5, 100), size(6, 100))), 0.4, size(2, 10)


def spectral_burgers(rng, size):
    return np.sin(np.linspace(0, 2 * np.pi, size(16, 256), endpoint=False)), 0.05, 0.001, size(3, 1000)


def bounce(rng, size):
    return rng.random(size(4, 500)), 0.01, size(80, 500)


def count_peaks(rng, size):
    return rng.standard_normal(size(40, 500_000)).cumsum(), 1.5


def longest_collatz(rng, size):
    return (size(30, 50_000),)
