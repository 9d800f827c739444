"""Selection, searches in blocks, channels and the like, at the sizes where each changes its method."""

import numpy as np
import pytest

from support.compare import agree, compile_many, compiled, same
from support.stages import check_stages

RNG = np.random.default_rng(0)


def rows(dtype):
    for n in (1, 2, 48, 49, 66, 301, 5000):
        rising = np.arange(n) % 120
        patterns = RNG.integers(0, 120, n), rising, rising[::-1], np.full(n, 3), RNG.integers(0, 2, n)
        yield from (pattern.astype(dtype) for pattern in patterns)


def middles(a):
    return np.median(a), np.percentile(a, [0, 37.5, 100]), np.quantile(a, np.arange(9) / 8, method="lower")


@pytest.mark.parametrize(
    "dtype",
    ["uint16", *(pytest.param(name, marks=pytest.mark.slow) for name in ("int8", "int32", "uint64", "float32"))],
)
def test_medians_and_quantiles(dtype):
    same(middles, f"({dtype}[:],)", *[(row,) for row in rows(dtype)], rtol=1e-6)


def skipping_nan(a):
    return np.median(a, 1), np.nanmedian(a, 1), np.nanquantile(a, 0.25, 1)


def test_selection_with_nans():
    a = RNG.standard_normal((4, 700))
    a[1, 5], a[2, ::2], a[3] = np.nan, np.nan, np.nan
    same(skipping_nan, "(float64[:, :],)", (a,), lambda: (a.T[:9],), lambda: (a[:, ::-3],), rtol=1e-15)


def search(table, keys):
    return np.searchsorted(table, keys), np.searchsorted(table, keys, "right"), np.interp(keys, table, table * 3)


def test_searches_with_keys_in_order_or_not():
    kernel, keys = compiled(search, "(float64[:], float64[:])"), np.sort(RNG.integers(-9, 60, 300) / 2)
    with_nan = np.where(np.arange(300) % 150 == 149, np.nan, keys)
    for n in (0, 1, 2, 90):
        table = np.sort(RNG.integers(0, 50, n) / 2)
        given = keys, keys[::-1], RNG.permutation(keys), with_nan, keys[:0], keys[:16], keys[:129]
        agree(kernel, search, *[lambda table=table, each=each: (table, each) for each in given], rtol=1e-15)


def to_planes(a):
    return np.ascontiguousarray(a.transpose(2, 0, 1)), a.transpose(1, 2, 0).copy(), a[0].T.copy()


def test_moving_channels():
    dtypes = "uint8", "int16", "float32"
    shapes = (5, 41, 3), (3, 7, 9), (2, 2, 50), (4, 33, 4), (9, 9, 2), (6, 5, 1), (3, 0, 3), (5, 6, 7)
    for kernel, dtype in zip(compile_many([(to_planes, f"({x}[:, :, ::1],)") for x in dtypes]), dtypes, strict=True):
        agree(kernel, to_planes, *[(RNG.integers(0, 99, shape).astype(dtype),) for shape in shapes], orders=True)
    check_stages(to_planes, lambda: (np.arange(36, dtype=np.uint8).reshape(3, 4, 3),), typed_only=True)


def quotients(a, n):
    return a // n


def test_division_by_one_number():
    dtypes = "int8", "uint8", "int16", "uint16", "int32", "uint32"
    for kernel, dtype in zip(compile_many([(quotients, f"({x}[::1], {x})") for x in dtypes]), dtypes, strict=True):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        divisors = [*range(max(low, -50), 110), low, low + 1, high, *RNG.integers(low, high, 50).tolist()]
        for n in divisors:
            multiples = RNG.integers(low, high, 64) // (n or 1) * n
            a = np.concatenate([[low, high], multiples - 1, multiples, multiples + 1]).astype(dtype)
            agree(kernel, quotients, (a, np.dtype(dtype).type(n)))


def runs(values, counts):
    return np.repeat(values, counts), np.count_nonzero(counts > 1), np.bincount(counts)


def test_repeating_and_counting():
    counts = RNG.integers(0, 7, 90)
    calls = [(RNG.random(len(each)), each) for each in (counts, counts[:0], counts[:2], counts * 0, counts - 1)]
    same(runs, "(float64[:], int64[:])", *calls)


def take(a, indices):
    return a[indices]


def test_one_index_out_of_bounds_anywhere():
    kernel, a = compiled(take, "(float64[:], int64[::1])"), np.arange(5.0)
    for n in (1, 4, 7, 16, 23):
        for index in (-5, 4, -6, 5, -(2**63), 2**63 - 1):
            agree(kernel, take, *[(a, np.where(np.arange(n) == place, index, 0)) for place in (0, n // 2, n - 1)])
    agree(kernel, take, (a[:0], np.arange(0)), (a[:0], np.arange(1)))
    with pytest.raises(IndexError, match="index -7 is out of bounds for axis 0 with size 5"):
        kernel(a, np.array([1, -7, 2]))
