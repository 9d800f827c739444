"""What the optimiser promises, seen in the code that it leaves."""

import math
import re

import numpy as np
import pytest

from kernelyard.tasks.codegen.llvm import optimized
from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.dialects import flow, heap
from kernelyard.tasks.host import system
from kernelyard.tasks.model.targets import TARGETS
from support.compare import compiled, program, same
from support.snippets import snippet
from support.tables import define


def statements(function, signature, op, group="numpy"):
    entry = program(function, signature, group).entry
    return [s for procedure in entry.reachable() for s in procedure.region.walk() if s.op is op]


def is_vectorised(function, signature, group="numpy", target="x86-64-v3"):
    text = llvm_text(program(function, signature, group), TARGETS[target], "entry")
    return bool(re.search(r"= (f?add|f?mul|f?sub)[a-z ]* <\d+ x ", str(optimized(text, TARGETS[target]))))


def test_an_expression_of_any_length_is_one_loop_and_one_array():
    function = define("def kernel(a, b):\n    return " + " + ".join(f"a * {k} - b" for k in range(100)) + "\n")
    signature = "(float64[::1], float64[::1])"
    assert len(statements(function, signature, flow.FOR)) == len(statements(function, signature, heap.ALLOCATE)) == 1
    same(function, signature, (np.arange(50.0), np.ones(1)))


def test_expressions_fuse_across_statements_and_calls_into_a_reduction():
    def squared(x):
        return x * x

    def distance(a, b):
        gap = a - b
        return np.sqrt(np.sum(squared(gap) + gap))

    assert not statements(distance, "(float64[:, :], float64[:])", heap.ALLOCATE)


def test_a_write_between_an_expression_and_its_use_keeps_them_apart():
    def stale(a, b):
        before = a * 2
        b[0] = 100.0
        return before + 1

    same(stale, "(float64[:], float64[:])", lambda: (v := np.arange(4.0), v))


@pytest.mark.parametrize("target", ["x86-64", "x86-64-v4", "aarch64"])
def test_broadcasting_and_any_strides_still_vectorise(target):
    def blend(a, b, out):
        out[1:] = a[:-1] * b + 1

    assert is_vectorised(blend, "(float64[:, :], float64[:], float64[:, :])", target=target)


def shifted(source, out, k, n):
    for i in range(n):
        out[i] = source[i + k] * 2 + i


def test_a_checked_loop_vectorises_and_still_raises_where_python_would():
    signature = "(float64[::1], float64[::1], int, int)"
    assert is_vectorised(shifted, signature)
    bounds = [(0, 40), (3, 37), (3, 38), (-5, 20), (-41, 3), (0, 41), (2**63 - 1, 0), (100, -1)]
    same(shifted, signature, *((np.arange(40.0), np.zeros(40), k, n) for k, n in bounds))


def test_checks_that_cannot_fail_are_never_emitted():
    def smooth(v):
        out = np.zeros(len(v))
        for i in range(1, len(v) - 1):
            out[i] = v[i - 1] + v[i + 1]
        for i in reversed(range(len(v))):
            out[i] += v[i]
        return out

    assert not statements(smooth, "(float64[:],)", flow.CHECK)


@pytest.mark.parametrize("group", ["numpy", "fast"])
def test_a_read_only_array_raises_only_if_the_kernel_would_write(group):
    def maybe_clear(v, clear, n):
        for i in range(n):
            if clear:
                v[i] = 0.0
        return v[0]

    def frozen(*rest):
        return lambda: (np.frombuffer(np.ones(3).tobytes()), *rest)

    same(maybe_clear, None, frozen(False, 3), frozen(True, 3), frozen(True, 0), group=group)


def test_a_time_step_loop_runs_in_constant_memory():
    def evolve(u, steps):
        for step in range(steps):
            history = [u + step, np.roll(u, 1)]
            u = history[step % 2] * 0.5
        return u[0]

    kernel = compiled(evolve, "(float64[::1], int)")
    kernel(np.ones(100_000), 2)
    before = system.peak_memory_bytes()
    kernel(np.ones(100_000), 1000)  # Keeping everything would take 2.4 GB.
    assert system.peak_memory_bytes() - before < 50 << 20


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("group", ["numpy", "fast"])
def test_long_sums_are_as_accurate_as_pairwise_ones(dtype, group):
    def totals(m):
        return m.sum(), m.sum(axis=1)[0], m[0, ::2].sum() * 2

    m = np.full((2, 1_000_000), 0.7, dtype)
    exact = np.longdouble(m[0, 0]) * np.array([2, 1, 1]) * m.shape[1]
    ours = compiled(totals, f"({m.dtype}[:, :],)", group)(m)
    assert np.abs(np.array(ours) / exact - 1).max() < 8 * np.finfo(dtype).eps


def test_a_count_of_python_ints_vectorises_and_still_overflows():
    def count_above(v, first):
        for item in v:
            if item > 0.5:
                first += 1
        return first

    signature = "(float64[::1], int)"
    assert is_vectorised(count_above, signature)
    kernel = same(count_above, signature, (np.linspace(0, 1, 99), -3), (np.ones(5), 2**63 - 6))
    with pytest.raises(OverflowError):
        kernel(np.ones(99), 2**63 - 6)


def test_checks_on_the_data_vectorise_only_where_no_write_can_be_seen():
    def fresh(v):
        out = np.empty(len(v))
        for i in range(len(v)):
            out[i] = math.sqrt(v[i]) + 1 / float(v[i] - 4)
        return out

    def in_place(v, out):
        for i in range(len(v)):
            out[i] = math.sqrt(v[i]) + 1

    assert is_vectorised(fresh, "(float64[::1],)")
    same(fresh, None, (np.arange(5.0, 99),), (np.arange(99.0)[::-1] - 9,), (np.arange(-9.0, 99),))
    same(in_place, None, (np.arange(99.0)[::-1] - 50, np.zeros(99)))


@pytest.mark.parametrize(
    "step",
    [
        "a, b = x[2 * i : 2 * i + 2]; count += a < b",
        "out[4 * i : 4 * i + 4].reshape(2, 2)[1, 1] = 1.0",
        "a, b = x[i : ends[0] + i]; count += a < b",
    ],
)
def test_a_loop_stops_at_a_slice_that_is_too_short(step):
    """Going on would reach gigabytes past the array, and crash."""
    code = f"out, count = np.zeros(len(x)), 0\nfor i in range(n):\n    {step}\nout, count"
    snippet(code, *(f"x = np.arange(8.0); ends = np.array([2]); n = {n}" for n in (2, 10**9)))


def test_an_exception_ends_a_loop_that_nothing_else_would():
    code = "seen = False\nfor i in range(n):\n    seen |= math.sqrt(r - i) == x[i * k]\nseen"
    snippet(code, *(f"r = 20.0; x = np.ones(1); k = 0; n = {n}" for n in (15, 2**62)))


def test_a_running_extreme_vectorises_in_group_fast_and_keeps_its_nans():
    def spread(v, high):
        low = np.inf
        for i in range(len(v)):
            high = max(high, v[i] * 2)
            if abs(v[i]) < low:
                low = abs(v[i])
        return low, high

    assert is_vectorised(spread, "(float64[::1], float)", "fast")
    v = np.where(np.arange(99) % 7, np.linspace(-3, 50, 99), np.nan)
    same(spread, None, (v, np.float64(0)), (v[:-1], np.float64("nan")), (v[:2], np.float64(999)), group="fast")


def test_a_choice_is_no_extreme_if_a_store_comes_between_its_loads():
    def before_the_rise(v):
        best = np.float64(0)
        for i in range(len(v)):
            old = v[i]
            v[i] = 100.0 + i
            if v[i] > best:
                best = old
        return best

    same(before_the_rise, None, (np.arange(6.0),), group="fast")
