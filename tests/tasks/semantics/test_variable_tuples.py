"""Tuples whose length is known only at run time."""

import itertools

import numpy as np
import pytest

from support.compare import refusal, same
from support.snippets import snippet

CALLS = [f"v, n = {v}, {n}" for v, n in (([3, 1, 2, 1], 2), ([5], 0), ([1, 2], 3))]
PROGRAMS = {
    "operators": "u = tuple(v)\nu + (2.5,), n * u, u[::-1], u == (1, 2), (3,) <= u, u == v, u.count(1), n in u, u[n]",
    "a copy": "u = tuple(v)\nv.append(7)\nu, (*v, n), (1, 2, 3)[:n], (0,) * n, np.array(u), '%d %d' % u",
    "keys": "d = {(1, 2): 0}\nfor k in range(n): d[tuple(v[k:])] = k\nd, (2,) in d, d[tuple(v)]",
    "grown in a loop": "u = ()\nfor k in range(n): u += (k / 2,)\nu",
    "or None": "u = None if n == 2 else (1, 2)\nif n == 3: u = tuple(v)\nu",
    "spread": "def f(x, y): return x - y\nrows = [v[k:] for k in range(n)]\nlist(zip(*rows)), f(*v)",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name):
    snippet(PROGRAMS[name], *CALLS)


def test_itertools():
    def selections(v, n):
        rows = [v[k:] for k in range(n)]
        chosen = list(itertools.permutations(v)), list(itertools.combinations(v, n))
        return chosen, list(itertools.product(*rows)), list(itertools.chain(*rows))

    same(selections, "(list[int], int)", ([3, 1, 2], 2), ([], 0), ([1], 2))


def test_a_constant_argument_still_fixes_the_length():
    def ones(rank):
        return tuple(1 for _ in range(rank))

    same(lambda: np.zeros(ones(2)), "()", ())


RAGGED = {"a": [1, 2], "b": [], "c": [3.5]}


def test_a_global_with_lists_of_several_lengths():
    same(lambda key: (RAGGED.get(key), [sum(row) for row in RAGGED.values()], RAGGED), "(str,)", *zip("abcd"))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda v: np.zeros(tuple(v)), "length is known at compile time"),
        (lambda v: np.ones((2, 3))[tuple(v)], "whose length is not a constant"),
        (lambda v: max(*v), "the number of its arguments"),
        (lambda v: [k if k else "none" for k in v], "one kind of item"),
    ],
)
def test_refusals(function, message):
    assert message in refusal(function, "(list[int],)")


def test_one_cannot_be_stored_in_an_argument():
    assert "store a list" in refusal(lambda rows, v: rows.append(tuple(v)), "(list[tuple[int, int]], list[int])")
