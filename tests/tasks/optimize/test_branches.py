"""Scalar code that is reshaped for speed keeps Python's answers."""

import math

import numpy as np
import pytest

from kernelyard.tasks.dialects import flow
from support.compare import compiled, program, same
from support.tables import define


def collatz(k, steps):
    for _ in range(steps):
        k = k // 2 if k % 2 == 0 else 3 * k + 1
    return k


def test_a_short_branch_with_checks_becomes_a_select():
    branches = [s for s in program(collatz, "(int, int)").entry.region.walk() if s.op is flow.IF]
    assert branches and all(s.detail == flow.RARELY for s in branches)


def test_only_the_side_that_is_taken_can_overflow():
    kernel = same(collatz, None, (27, 200), (2**62, 70), (-(2**63), 3), ((2**63 - 2) // 3 - 1, 1))
    for k in 2**62 + 1, 2**63 - 1, -(2**62) - 1:
        with pytest.raises(OverflowError):
            kernel(k, 1)


@pytest.mark.parametrize("group", ["numpy", "fast"])
def test_int_of_a_float_at_the_ends_of_the_range(group):
    def whole(x):
        return int(x)

    numbers = 0.0, -0.9, 2.0**63 - 1024, -(2.0**63), math.nan, math.inf, -math.inf
    same(whole, None, *((x,) for x in numbers), group=group)


@pytest.mark.parametrize("exponent", [-8, -3, -2, 3, 4, 5, 6, 7, 8])
def test_a_small_whole_power_is_rounded_as_well_as_pythons(exponent):
    function = define(f"def kernel(x):\n    return x ** {exponent}\n")
    edges = 0.0, -0.0, -2.0, 1e-31, -1e31, 1e-200, 1e200, 5e-324, math.inf, -math.inf, math.nan
    kernel = same(function, None, *((x,) for x in edges))
    same(function, None, *((np.float32(x),) for x in (0, -0.0, -2, 1e-20, 1e20, np.inf, np.nan)), rtol=2e-7)

    numbers = (np.random.default_rng(0).normal(size=3000) * 10.0 ** np.arange(-15, 15).repeat(100)).tolist()
    ours, exact = np.array(list(map(kernel, numbers))), np.array([x**exponent for x in numbers])
    assert np.all(np.abs(ours - exact) <= np.spacing(np.abs(exact))) and np.mean(ours != exact) < 0.005


def test_a_skipped_nan_stays_skipped():
    def smooth(v):
        level = 0.0
        for x in v:
            if not np.isnan(x):
                level += 0.25 * (x - level)
        return level

    assert compiled(smooth, "(float64[::1],)")(np.array([4.0, np.nan, 5.0])) == 2.0
    assert any(s.detail == flow.USUALLY for s in program(smooth, "(float64[::1],)").entry.region.walk())
