"""NumPy's routines, called with little stack left. They run in a child process, since a failure is a segfault."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from support.compare import compiled
from support.tools import output


def routines(a):
    positive = a @ a.T
    values = np.linalg.solve(a, a[0])[0], np.linalg.inv(a)[0, 0], np.linalg.det(a), np.linalg.cholesky(positive)[1, 0]
    return sum(values) + np.linalg.norm(a[:20], 2) + np.sort(a[0])[1] + np.argsort(a[0], kind="stable")[1]


def descend(a, depth, first):
    """Recurse to a depth, or without end if that is negative, and call the routines at each level from `first` on."""
    total = routines(a) if first <= 0 else 0.0
    return total if depth == 0 else total + descend(a, depth - 1, first - 1)


SCRIPT = """
import importlib, sys, threading
import numpy as np

descend = importlib.import_module(sys.argv[1]).kernel0
a = np.load(sys.argv[2])

def deepest():
    low, high = 0, 10**8
    while high - low > 1:
        middle = (low + high) // 2
        try:
            descend(a, middle, middle + 1)
            low = middle
        except RecursionError:
            high = middle
    return low

def run():
    depth = deepest() - 2
    print(descend(a, 0, 0), descend(a, depth, depth))
    try:
        descend(a, -1, depth)
    except RecursionError:
        print("raised")

if size := int(sys.argv[3]):
    threading.stack_size(size)
    threading.Thread(target=run).start()
else:
    run()
"""


@pytest.fixture(scope="module")
def package():
    return sys.modules[compiled(descend, "(float64[:, ::1], int, int)").__module__]


@pytest.mark.parametrize("stack", [0, 128 << 10, 2 << 20], ids=["main", "small", "medium"])
@pytest.mark.parametrize("n", [101, pytest.param(800, marks=pytest.mark.slow)])
def test_routines_run_at_any_depth_and_runaway_recursion_raises(package, stack, n, tmp_path):
    """OpenBLAS factorises on threads from about 100 rows on, and recurses more deeply for more rows."""
    a = np.eye(n) + np.random.default_rng(0).random((n, n)) / n
    np.save(tmp_path / "a.npy", a)
    variables = {"OPENBLAS_NUM_THREADS": "2", "PYTHONPATH": str(Path(package.__file__).parents[1])}
    arguments = package.__name__, tmp_path / "a.npy", stack
    shallow, deep, runaway = output(sys.executable, "-c", SCRIPT, *arguments, env=os.environ | variables).split()
    assert [float(shallow), float(deep)] == pytest.approx([routines(a)] * 2, rel=1e-12)
    assert runaway == "raised"
