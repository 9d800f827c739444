"""Kernels that take several launches: reductions, results, loops in a row and time steps."""

import math

import numpy as np
import pytest

from kernelyard.tasks.cuda.reductions import FAN_IN, LANES
from support.grids import SHAPES, Simulated, same_on_grid

pytestmark = pytest.mark.linux("the ELF library that simulates a GPU")

prange = range


def statistics(x, limit):
    total, product, count, bits = 10.0, 3, 0, np.int64(5)
    low, high, top = math.inf, x.dtype.type(-4), np.float64(-1)
    some, every, mark, wave = False, True, 0, 1j
    for i in prange(len(x)):
        total -= x[i]
        wave += complex(i, 1)
        low, top = min(low, x[i]), np.maximum(top, x[i])
        if x[i] > high:
            high = x[i]
        some, every = some or i > limit, every and i < limit
        if i % 1000 == 7:
            product *= 2
            mark = 9
            continue
        count += 1
        bits ^= i
    return (total, product, count, bits), (low, high, top), some, every, mark, wave, None


def test_every_reduction_at_each_depth_of_merging():
    def call(n, nan=False):
        x = np.random.default_rng(n).integers(-999, 999, n) / 4
        x[n // 2 : n // 2 + nan] = math.nan
        return lambda: (x.copy(), 64)

    sizes = 0, 1, FAN_IN, FAN_IN + 1, FAN_IN**2, FAN_IN**2 + 1
    assert same_on_grid(statistics, *map(call, sizes), call(200, True)).batches == 1


def total(x):
    result = 0
    for i in prange(len(x)):
        result += x[i]
    return result


def test_a_sum_has_the_same_bits_for_any_launch():
    x = np.random.default_rng(0).normal(1, 100, 2 * LANES + 77).astype(np.float32)
    kernel = same_on_grid(total, lambda: (x[:0],), lambda: (x[:1],))
    (result,) = {kernel.run((x,), shape)[0] for shape in [*SHAPES, ((300,), (256,))]}
    assert type(result) is np.float32
    assert result == pytest.approx(math.fsum(x), rel=1e-5)


def exact_total(x):
    result = 0
    for i in prange(len(x)):
        result += int(x[i])
    return result if result else None


def test_a_python_int_overflows_in_a_merge_as_in_the_loop():
    kernel = same_on_grid(exact_total, lambda: (np.arange(100),), lambda: (np.arange(1),))
    for n in (4, 100, 5000):
        assert kernel((np.full(n, 2**62),))[0] == "OverflowError"


def conditional_sums(x, k):
    up, down, count, sign = 0, 0, 0, 1
    for i in prange(len(x)):
        if x[i] > 0:
            up += k
        down = down - i if x[i] < 0 else down
        if x[i] == 1:
            count += 1
        if x[i] == 3:
            sign *= -1
    return up, down, count, sign


def test_sums_of_python_ints_under_a_condition():
    x = np.arange(300) % 7 - 2
    kernel = same_on_grid(conditional_sums, lambda: (x, 5), lambda: (x[:0], 5), lambda: (x[:4], 2**63 - 1))
    assert kernel((x, 2**62))[0] == "OverflowError"


def count_pairs(x):
    inversions = 0
    for i in prange(len(x)):
        for j in range(i):
            if x[j] > x[i]:
                inversions += 1
    near = 0
    for i in prange(len(x)):
        for j in prange(len(x)):
            if math.sqrt(x[j]) < x[i]:
                near += 1
    return inversions, near


def test_counts_in_inner_loops():
    x = np.arange(70.0) * 11 % 13
    kernel = same_on_grid(count_pairs, lambda: (x,), lambda: (x[:0],), lambda: (x - 1,))
    assert eval(kernel.convention.trips, {"p": [None, 70]}) == 70 * 70


def residual(x, y):
    worst = 0.0
    for i in prange(len(x)):
        worst = max(worst, abs(x[i] - y[i]))
    return worst


def smooth(x, y, rate):
    if rate < 0:
        return x, y
    for i in prange(1, len(x) - 1):
        y[i] = x[i] + rate * (x[i - 1] + x[i + 1] - 2 * x[i])
    return y, x


def relax(x, y, rate, tolerance, log):
    y[0], y[-1] = x[0], x[-1]
    steps = 0
    while True:
        for inner in range(3):
            if inner == 1 and steps % 2:
                continue
            x, y = smooth(x, y, rate)
            if x[1] > 50:
                return -1, x[1]
        log[steps] = change = residual(x[1:], y[1:])
        steps += 1
        if change < tolerance:
            break
    for i in prange(len(x)):
        x[i] /= log[0]
    return steps, x[2]


def test_control_flow_that_depends_on_the_data():
    def call(rate, tolerance, room=99):
        return lambda: (np.arange(9.0) ** 2 % 7, np.ones(9), rate, tolerance, np.zeros(room))

    calls = call(0.25, 0.05), call(0.25, 9.0), call(-1.0, 9.0), call(3.0, 0.0), call(0.25, 0.0, 4)
    assert same_on_grid(relax, *calls).convention.entry is None


def shift(x, y, out):
    top = out[0]
    for i in prange(len(out)):
        out[i] = x[i] / top
    for i in prange(len(y)):
        y[i] = out[-1 - i]
    out[0] = -1


def test_nothing_runs_after_an_exception_or_after_the_end():
    kernel = same_on_grid(shift, lambda: (np.arange(5.0), np.zeros(4), np.full(5, 2.0)))
    y, out = np.zeros(4), np.full(5, 2.0)
    assert kernel((np.ones(3), y, out))[0] == "IndexError"
    assert (y.tolist(), out.tolist()) == ([0] * 4, [0.5, 0.5, 0.5, 2, 2])

    steps, out = kernel.convention.steps, np.full(5, 2.0)
    parameters = [np.zeros(steps.state_words, np.int64), *kernel.parameters((x := np.ones(5), y, out))]
    for _ in range(10):
        kernel.launch((1,), (1,), parameters, entry=steps.control)
        kernel.launch((2,), (2,), parameters, entry=steps.grid)
    assert (x.tolist(), out.tolist()) == ([1] * 5, [-1, 0.5, 0.5, 0.5, 0.5])


def either(flag, x, y):
    if flag:
        for i in prange(len(x)):
            x[i] = y[i]
        return
    for i in prange(2, len(y) + 1):
        y[i - 1] = 0


def test_one_loop_on_each_path_is_one_launch_with_a_formula_for_its_size():
    kernel = Simulated(either, "(bool, float64[::1], float64[::1])")
    assert (kernel.convention.entry, kernel.convention.steps) == ("ky_either", None)
    sizes = [eval(kernel.convention.trips, {"p": [None, None, n, None, 50]}) for n in (3, 70)]
    assert sizes == [49, 70]
    assert [slot.argument for slot in kernel.convention.slots if slot.elementwise] == [1]


def edges(a, b):
    for i in prange(len(a)):
        a[i, 0] = b[0, i]


def test_arrays_of_two_axes_may_not_be_one():
    slots = Simulated(edges, "(float64[:, ::1], float64[:, ::1])").convention.slots
    assert [slot.elementwise for slot in slots] == [False] * 6


def any_and_all(x, limit, given):
    some, every, first, last = given, not given, False, True
    for i in prange(len(x)):
        if i == 0:
            continue
        for j in prange(x.shape[1]):
            some = some or x[i, j] > limit
            every = every and x[i, j] <= limit
        first = x[i, 0] > limit or first
        last = x[i, 0] <= limit and last
    return some, every, first, last


def test_any_and_all_keep_the_class_of_their_bool():
    def call(rows, limit, given=False):
        return lambda: (np.arange(2 * rows).reshape(rows, 2) * 7 % 150, limit, given)

    same_on_grid(any_and_all, call(1, 0), call(75, 147), call(75, 150), call(75, -1), call(3, 5, True))
