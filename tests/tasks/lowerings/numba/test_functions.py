"""NumPy's functions and Python's containers, where Numba's answers are not theirs.

A row has the dtypes, and then a function's body. `a` and `b` are vectors, `m` a matrix, `x` a number and `n` an int.
"""

import re
from functools import partial

import numba
import numpy as np
import pytest

from kernelyard.tasks.resolve.callables import generated_function
from support.against_numba import as_numba
from support.compare import compiled
from support.generated.programs import sample

PAIR = np.dtype([("small", "u1"), ("other", "i4")], align=True)
QUICK = [
    ("f4", "return a.sum(), a.mean(), a.var(), np.sign(a * 0)"),
    ("f8", "a[1:] += a[:-1]; m -= m[0]; b[::2] = b[: len(b[::2])]; b //= 0.1"),
    ("u1", "return (0 if len(a) >= 0 else 0.5), (1 if x > 300 else np.float32(2)), repr(x), np.sign(a)"),
]
SLOW = [
    ("i2", "return np.select([a > 2, a < 0], [a, b]), np.select([a > 2], [a], x), np.cov(a), np.corrcoef(a, b)"),
    ("f4", "return np.select([a > 2], [a], n), np.select([a > 2], [a], 0.1)"),
    ("f4", "return m.sum(axis=0), np.nansum(a), np.nanmean(a), np.nanstd(a), np.trace(m), np.ptp(a)"),
    ("f4", "return np.argsort(a), np.argpartition(a, n), np.median(a)"),
    ("f4", "return np.nanquantile(a, np.array([0, 0.3, 1]))"),
    ("f8", "return sorted([(v, k) for k, v in enumerate(a)], key=lambda pair: pair[0], reverse=n > 2)"),
    ("i1", "return np.histogram(a, 5), np.clip(a, 0.5, 3), np.round(a, -1), np.sinc(a), np.fmod(a, b)"),
    ("f4", "return np.round(x), np.round(a, n), np.clip(a, b, 1), np.linspace(x, 2, 3), np.arange(0.5, n)"),
    ("u1", "m.flat[0] = n; return np.full_like(a, -1), np.array([n, -1], a.dtype), np.isclose(a, b)"),
    ("f8", "return [v.item() for v in np.nditer(m[::-1])], np.divmod(a, b)"),
    ("f4", "return np.linalg.norm(a), np.linalg.norm(m, np.inf), np.linalg.det(m)"),
]


def arguments(names, dtype, seed, length, wild, n):
    values = {"a": sample(seed, length, dtype, wild), "b": sample(seed + 9, length, dtype, wild), "n": n}
    values |= {"m": sample(seed, (min(length, 4),) * 2, dtype, wild), "x": sample(seed + 3, 1, dtype, wild)[0]}
    return tuple(values[name] for name in names)


@pytest.mark.parametrize(("dtype", "body"), [*QUICK, *(pytest.param(*row, marks=pytest.mark.slow) for row in SLOW)])
def test_answers_are_numbas(dtype, body):
    names = [name for name in "abmxn" if re.search(rf"\b{name}\b", body)]
    function = generated_function("f", f"def f({', '.join(names)}):\n    {body}\n", {"np": np})
    cases = (0, 40, False, 3), (2, 24, True, 1), (3, 9, True, 300), (4, 1, False, 0)
    as_numba((function, *(partial(arguments, names, dtype, *case) for case in cases)), rtol=1e-5)


def test_a_long_single_precision_sum_loses_what_numbas_does():
    as_numba((lambda a: np.sum(a * a), (np.full(10**6, 0.3, np.float32),)))


def test_an_array_of_a_tuple_casts_each_item():
    def f(n, x):
        return np.array((n, x), np.int64), np.array(((n, x), (n, -x)), np.uint8)

    (kernel,) = as_numba((f, (2**60 + 1, 0.5)))
    assert kernel(2**60 + 1, 3.0)[0].tolist() == [2**60 + 1, 3]


@numba.stencil(neighborhood=((-1, 1),))
def window(a, b):
    return np.sum(a[:2]) + b[-1]


def test_a_stencil_takes_an_open_slice_and_refuses_a_smaller_array():
    (kernel,) = as_numba((lambda a, b: window(a, b), (np.arange(5.0), np.arange(6.0))))
    with pytest.raises(ValueError, match="smaller"):
        kernel(np.arange(5.0), np.arange(4.0))


def test_a_loop_that_never_runs_has_a_say_in_the_types():
    def f(n):
        for _ in range(0):
            n = n / 2
        return n

    as_numba((f, (3,)))


def test_a_record_field_is_given_a_cast_number():
    def f(records, n):
        records[0]["small"] = n
        records[1].small = -n

    ours, theirs = (np.zeros(2, PAIR) for _ in range(2))
    compiled(f, "(PAIR[::1], int)", "numba")(ours, 300)
    numba.njit(f)(theirs, 300)
    assert ours.tolist() == theirs.tolist() == [(44, 0), (212, 0)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::numba.NumbaPerformanceWarning")
def test_a_parallel_loop_without_a_start_counts_unsigned():
    @numba.njit(parallel=True)
    def f(out, n):
        for i in numba.prange(n):
            out[i] = -i
        for j in numba.prange(1, n):
            out[j + 4] = -j

    @numba.njit(parallel=True)
    def serial(out, n):
        for i in numba.prange(n):
            if i > 2:
                break
            out[i] = -i

    @numba.njit(parallel=True)
    def reduced(n):
        last = 0
        for i in numba.prange(n):
            last = max(last, i)
        return last

    as_numba((f, (np.zeros(8), 4)), (serial, (np.zeros(4), 4)), (reduced, (4,)))
