"""Arguments for quantecon.toml's kernels. The tests call each function with several seeds."""

import numpy as np


def _tableau(rng):
    """A linear programme with three constraints and their slack variables. Small integers make ratios tie."""
    tableau = np.zeros((4, 8))
    tableau[:3, :4] = rng.integers(0, 3, (3, 4))
    tableau[:3, 4:7] = np.eye(3)
    tableau[:3, 7] = rng.integers(0, 3, 3)
    tableau[3, :4] = rng.integers(1, 5, 4)
    return tableau


def _subset(rng):
    return np.sort(rng.choice(9, 4, replace=False))


def gini_coefficient(rng, size):
    return (rng.lognormal(size=30),)


def lorenz_curve(rng, size):
    return (rng.lognormal(size=30),)


def _gth_solve_jit(rng, size):
    chain = rng.random((6, 6)) * (rng.random((6, 6)) < 0.5) + np.eye(6)
    return chain / chain.sum(axis=1, keepdims=True), np.zeros(6)


def _pivoting(rng, size):
    return _tableau(rng) + np.eye(4, 8), 1, 1


def _lex_min_ratio_test(rng, size):
    return _tableau(rng)[:3], int(rng.integers(4)), 4, np.zeros(3, np.int64)


def solve_tableau(rng, size):
    return _tableau(rng), np.arange(4, 7), 100, False


def next_k_array(rng, size):
    return (_subset(rng),)


def k_array_rank_jit(rng, size):
    return (_subset(rng),)


def _fill_tauchen(rng, size):
    return np.linspace(-2, 2, 5), np.zeros((5, 5)), 5, rng.random(), 0.5, 0.5


def comb_jit(rng, size):
    return tuple(rng.integers(-1, (70, 35)))
