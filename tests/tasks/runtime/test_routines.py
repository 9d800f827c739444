import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

DTYPES = [np.dtype(code) for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16")]
ROUTINES = ["matmul", "sort", "stable_sort", "argsort", "stable_argsort"]

LAYOUTS = [
    lambda x: x,
    np.asfortranarray,
    lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
]


def sample(dtype, *shape):
    rng = np.random.default_rng(shape)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    values = rng.normal(size=shape)
    return (
        values > 1
        if dtype.kind == "b"
        else (values + (1j * values[::-1] ** 2 if dtype.kind == "c" else 0)).astype(dtype)
    )


def run(k, name, like, a, b=None):
    """The routine's result, which has the dtype and shape of `like`."""
    out = np.array(a if name.endswith("sort") and "arg" not in name else np.ones_like(like), order="C")
    k.routine(ROUTINES.index(name), DTYPES.index(a.dtype), a, a if b is None else b, out.reshape(1, -1).view(np.uint8))
    return out


def check(k, name, expected, *operands):
    np.testing.assert_array_equal(run(k, name, expected, *operands), expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_matmul(k, dtype):
    shapes = [(5, 7, 35), (1, 9, 4), (4, 9, 1), (1, 9, 1), (3, 1, 4), (3, 0, 2), (0, 2, 3)]
    layouts = [*LAYOUTS, lambda x: np.broadcast_to(x[:1, :1], x.shape)]
    for (rows, inner, columns), left, right in itertools.product(shapes, layouts, layouts):
        a, b = left(sample(dtype, rows, inner)), right(sample(dtype, inner, columns))
        got = run(k, "matmul", a @ b, a, b)
        if dtype.kind in "fc" and not (a.flags.c_contiguous and b.flags.c_contiguous):
            assert np.allclose(got, a @ b, rtol=0, atol=200 * np.finfo(dtype).eps)
        else:
            assert np.array_equal(got, a @ b)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_sorts_order_nans_and_ties_as_numpy_does(k, dtype):
    for n, nans in itertools.product((0, 1, 10, 500), (False, True)):
        values = np.tile(sample(dtype, 1, n), 2)
        if nans and dtype.kind in "fc":
            values[:, ::7] = np.nan
        for prefix, stable in (("", False), ("stable_", True)):
            check(k, f"{prefix}sort", np.sort(values, stable=stable), values)
            check(k, f"{prefix}argsort", np.argsort(values, stable=stable), values)


def test_threads_with_small_stacks_run_routines_at_once(k):
    a = sample(np.dtype("f8"), 40, 40)
    expected = [("matmul", a @ a), ("argsort", np.argsort(a[:1]))]

    def check_all(_):
        for name, result in expected:
            check(k, name, result, a[: len(result)])

    previous = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert len(list(pool.map(check_all, range(40)))) == 40
    finally:
        threading.stack_size(previous)
