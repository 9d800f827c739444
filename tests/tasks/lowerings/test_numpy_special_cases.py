"""Inputs for which NumPy takes another path, and gives another type or value."""

import numpy as np
import pytest

from kernelyard.tasks.model import versions
from support.snippets import snippet


@pytest.mark.parametrize("code", ["np.bincount(k, w, 2)", "t = np.bincount(k, w, 2); t[0] = 0.5; t /= 2; t"])
def test_weighted_counts_of_nothing_are_integers(code):
    snippet(code, *(f"k, w = np.arange({n}), np.ones({m})" for n, m in [(3, 3), (0, 0), (0, 2), (3, 2)]))


def test_covariances_of_no_variables():
    calls = (f"m, y = np.arange({n} * 3.0).reshape({n}, 3) ** 2, np.eye(3)" for n in (2, 0))
    snippet("np.cov(m, y), np.cov(m * 1j), np.corrcoef(m, dtype=np.float32)", *calls, rtol=1e-5)


def test_a_polynomial_of_no_coefficients_has_the_dtype_of_x():
    calls = (f"p, x = np.arange({n}.0), np.arange(6).reshape(2, 3)" for n in (3, 0))
    snippet("np.polyval(p, x.T).ravel('K'), np.polyval(p, x[0] > 0), np.polyval(p, x[1, 1]) + 1", *calls)


def test_a_dot_product_with_one_zero():
    calls = (f"a, x = np.array([np.nan, np.inf, 2.0])[:{n}], {x}" for n in (3, 1) for x in (0.0, 2.0))
    code = "np.dot(a, x), np.inner(x, a[None]), np.dot(a[None, None], x), np.dot(a[:, None], np.full(1, x))"
    with np.errstate(invalid="ignore"):
        snippet(code, *calls)


def test_unique_values_come_in_numpys_order():
    code = "np.unique_values(k), np.unique_values(k / 2), np.unique_values(k * 1j), np.unique_values(k > 9)"
    snippet(code, "k = np.arange(40).reshape(5, 8) * 7 % 23", "k = np.zeros((0, 2), int)")


@pytest.mark.skipif(not versions.unique_takes_sorted(), reason="this NumPy always sorts")
def test_unique_sorts_only_if_asked():
    calls = (f"k, s = np.arange(40) * 7 % 23, {s}" for s in (False, True))
    snippet("np.unique(k, sorted=s), np.unique(k, axis=0, sorted=s), np.unique(k, True, sorted=s)", *calls)


def test_an_array_of_widths_broadcasts_against_the_samples():
    snippet("np.trapezoid(y, dx=d, axis=0)", "y, d = np.arange(12.0).reshape(4, 3) ** 2, np.arange(3.0)")
