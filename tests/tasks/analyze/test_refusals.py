"""What cannot be compiled is refused, with its line and a reason."""

import numpy as np
import pytest

from support.compare import refusal, same
from support.tables import define


def scratch(n):
    for _ in range(2):
        tmp = np.zeros(n)
    return tmp[0]


def outer(n):
    return scratch(n) + 1


def test_a_statement_outside_the_group_shows_its_line_and_call_chain():
    lines = refusal(outer, "(int,)", "loops").splitlines()
    assert lines[0] == "error: `np.zeros` allocates, and group `loops` does not allow that"
    assert lines[1].endswith("test_refusals.py:12:15")
    assert [line.split("|")[1].strip() for line in lines[2:4]] == ["tmp = np.zeros(n)", "^" * len("np.zeros(n)")]
    assert "in scratch, called from outer(int" in lines[4]
    assert lines[-1].strip() == "hint: pass the array in, or use group `numpy`"


def test_group_loops_takes_array_work_that_needs_no_memory():
    def normalise(v):
        v[:] = v / np.sum(v * v)
        return np.where(v[0] > 0, v[0], 0.0) + 1

    same(normalise, None, (np.arange(1.0, 5.0),), group="loops", rtol=1e-15)


@pytest.mark.parametrize(
    ("group", "body", "reason"),
    [
        ("scalar", "return v[0]", "has an array, and group `scalar` does not allow that"),
        ("loops", "return v + 1", "`+` allocates"),
        ("loops", "v[1:] = v[:-1]", "allocates"),
        ("loops", "a = [n]; a.append(1)", "allocates"),
        ("loops", "return len({n: v})", "allocates"),
        ("numpy", "return missing(n)", "`missing` is not defined"),
        ("numpy", "yield n", "cannot return a generator"),
        ("numpy", "global total; total = n", "cannot assign to a global"),
        ("numpy", "a = v if n else n; return a + 1", "float64[:] or int, depending on the path"),
        ("numpy", "return v if n else (n, n)", "the result is float64[:] or (int, int)"),
        ("numpy", "return 2**70 if n else n", f"the result is {2**70} (beyond 64 bits) or int"),
        ("numpy", "a = [2**70]; a.append(n); return a", f"would hold {2**70} (beyond 64 bits) or int"),
        ("numpy", "a = [n]; a.append(v); return len(a)", "holds one kind of item"),
        ("numpy", "a = ()\n    while n: a, n = (a, n), n - 1\n    return len(a)", "depending on the path"),
        ("numpy", "make = lambda: lambda: n; g = make(); n = 7; return g()", "may yet change"),
        ("numpy", "for q in v: g = lambda: q; n += sum([g() for q in v])", "which the comprehension hides"),
        ("numpy", "return v[n * 0.5]", "needs an integer"),
        ("numpy", "return lambda: n", "a kernel cannot return"),
        ("numpy", "raise ValueError(f'{None:5}')", "raises TypeError"),
        ("numpy", "raise ValueError('{'.format(n))", "raises ValueError"),
        ("numpy", "return v[slice()]", "one to three arguments"),
        ("numpy", "return 2**70 @ 3", "is not supported for"),
        ("numpy", "return max(1, n, default=0)", "only with one iterable"),
        ("numpy", "return np.array([1, 2], ndmin='a')", "needs an integer"),
        ("numpy", "def inner():\n        id(n)\n    inner()", "in inner, called from kernel("),
    ],
)
def test_refused(group, body, reason):
    assert reason in refusal(define(f"def kernel(v, n):\n    {body}\n"), "(float64[:], int)", group)


def test_a_number_of_grid_points_that_may_be_none():
    kernel = define("def kernel(n):\n    return np.mgrid[0 : 5 : 3j if n else None]\n")
    assert "a complex one that is never None" in refusal(kernel, "(int,)")


def test_what_a_constant_rules_out_need_not_compile():
    def report(v, verbose):
        for item in v:
            if verbose:
                print(item)
        return len(v)

    def quiet(v):
        return report(v, False)

    same(quiet, None, (np.ones(2),))
