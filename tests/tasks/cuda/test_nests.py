"""Which nests of `prange` loops share one grid."""

import numpy as np
import pytest

from support.grids import same_on_grid, written

pytestmark = pytest.mark.linux("the ELF library that simulates a GPU")

prange = range


def cube(x, out, start):
    for i in prange(out.shape[0]):
        scale = x[i, 0, 0] + 1
        if i == 2:
            continue
        for j in prange(start, out.shape[1]):
            for k in prange(out.shape[2]):
                out[i, j, k] += scale * x[i, j, k]


def test_three_loops_give_each_element_a_thread():
    def call(shape, start=0):
        return lambda: (np.arange(60.0).reshape(4, 3, 5), np.zeros(shape), start)

    calls = call((4, 3, 5)), call((4, 3, 5), 1), call((4, 3, 5), 7), call((4, 0, 5)), call((5, 3, 0)), call((4, 3, 6))
    kernel = same_on_grid(cube, *calls)
    assert eval(kernel.convention.trips, {"p": kernel.parameters(calls[0]())}) == 60
    for thread in (1, 22, 59):
        args = calls[0]()
        assert kernel(args, ((2,), (32,)), only=[thread]) is None
        assert np.flatnonzero(args[1]).tolist() == [thread]


@pytest.mark.parametrize(
    ("before", "inner", "after", "threads"),
    [
        ("", "prange(1, n): out[i, j] = x[i, j - 1]; total += x[i, j]", "", 6 * 4),
        ("", "prange(i - 1): out[i, j] += x[i, j]", "", 6 * 32),
        ("", "prange(n): out[0, int(x[i, j]) % 3] += 1", "", 6 * 5),
        ("", "range(n): out[i, j] = x[i, j]", "", 6),
        ("", "prange(1, n): out[i, j] = out[i, j - 1] + 1", "", 6),
        ("", "prange(n): out[i, 0] += x[i, j]", "", 6),
        ("", "prange(n): out[i, j // 2] = j", "", 6),
        ("top = out[i, 0]", "prange(n): out[i, j] += top", "", 6),
        ("row = 0.0", "prange(n): row += x[i, j]; out[i, j] = row", "", 6),
        ("total += 1", "prange(n): total += x[i, j]", "", 6),
        ("", "prange(n): out[i, j] = x[i, j]", "out[i, 0] = -1", 6),
    ],
)
def test_only_a_perfect_nest_of_independent_iterations_is_shared(before, inner, after, threads):
    lines = "\n        ".join([before, f"for j in {inner}", after])
    head = "def kernel(x, out):\n    total, n = 0.0, out.shape[1]\n    for i in prange(len(out)):"

    def call():
        return np.arange(30.0).reshape(6, 5), np.ones((6, 5))

    kernel = same_on_grid(written(f"{head}\n        {lines}\n    return total\n"), call, assemble=threads > 6)
    assert eval(kernel.convention.trips, {"p": kernel.parameters(call())}) == threads


def jacobi(a, b, steps):
    for _ in range(steps):
        for i in prange(1, a.shape[0] - 1):
            for j in prange(1, a.shape[1] - 1):
                b[i, j] = (a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]) / 4
        a, b = b, a


def test_a_nest_in_time_steps_over_arrays_that_swap():
    def call(steps):
        return lambda: (np.arange(42.0).reshape(6, 7) ** 2, np.zeros((6, 7)), steps)

    kernel = same_on_grid(jacobi, *map(call, (0, 1, 4)))
    args = call(1)()
    assert kernel(args, ((1,), (32,)), only=[6]) is None
    assert np.argwhere(args[1]).tolist() == [[2, 2]]
