"""Kernels that call ufuncs made with `@vectorize` and `@guvectorize`."""

import numba
import numpy as np
import pytest

from kernelyard.pipeline.adopt import _jit
from support.against_numba import as_numba
from support.compare import agree, compile_many, refusal


def _blend(a, b):
    return a * 3 / b if a else b


def _running(x, start, out):
    total = start[0]
    for i in range(len(x)):
        total += x[i]
        out[i] = total


def _shifted(x, by, out):
    out[:] = x + by


def _extremes(x, low, high):
    low[0], high[0] = x.min(), x.max()


_BLENDS = ["f4(f4, f4)", "i8(i8, i8)", "f8(f8, f8)"]
blend = _jit.vectorize(_BLENDS)(_blend)
running = _jit.guvectorize(["(f8[:], f8[:], f8[:])"], "(n),()->(n)")(_running)
extremes = _jit.guvectorize(["(f8[:], f8[:], f8[:])"], "(n)->(),()")(_extremes)


@_jit.vectorize(["f8(f8, f8)"], identity=1)
def fold(a, b):
    return 2 * a + b


@_jit.vectorize
def halve(x):
    if x < 0:
        raise ValueError("negative")
    return x // 2


ROWS = np.arange(1.0, 13).reshape(3, 4)


def elementwise(single, rows, n):
    return blend(single, 2), blend(n, 2), blend(rows, single), blend(rows[:, :1], rows[0]), halve(n), halve(rows.T)


def in_place(x):
    blend(x[:-1], 2.0, out=x[1:])
    return blend(x, x, x) is x


def generalised(rows, out):
    running(rows, rows[:, 0], out)
    running(rows[:, ::-1], 1, rows)
    return running(out.astype(np.int32), 0.5), extremes(rows), extremes(rows[0])


def reduced(rows, axis):
    return fold.reduce(rows, axis), fold.reduce(rows[0], initial=5), blend.reduce(rows[:, 0])


@pytest.mark.filterwarnings("ignore:.*runs in Python")
def test_they_give_what_the_ufuncs_do():
    first, second, third, fourth = compile_many(
        [
            (elementwise, "(float32[:], float64[:, :], int)"),
            (in_place, "(float64[::1],)"),
            (generalised, "(float64[:, ::1], float32[:, ::1])"),
            (reduced, "(float64[:, ::1], int)"),
        ],
        "numpy",
    )
    single = np.float32([1, 2, 3, 4])
    agree(first, elementwise, (single, ROWS, 7), (single[:1], ROWS[:0], 0), (single, -ROWS, 1), (single[:3], ROWS, 1))
    agree(second, in_place, lambda: (ROWS.ravel().copy(),))
    agree(third, generalised, *(lambda n=n: (ROWS.copy(), np.zeros((3, n), np.float32)) for n in (4, 5)))
    agree(fourth, reduced, (ROWS, 0), (ROWS, -1), (ROWS, 2))


def test_groups_that_cannot_allocate():
    def on_numbers(x):
        return blend(x, 2.0) + halve(x)

    def into(x, out):
        blend(x, 2.0, out)

    agree(*compile_many([(on_numbers, "(float,)")], "scalar"), on_numbers, (5.0,), (-1.0,))
    [kernel] = compile_many([(into, "(float64[:], float64[:])")], "loops")
    x = np.arange(1.0, 5)
    kernel(x, x)
    assert x.tolist() == [1.5, 3, 4.5, 6]
    with pytest.raises(ValueError, match="overlaps an output"):
        kernel(x[:-1], x[1:])


def test_refusals():
    assert "none of the signatures of this ufunc takes (complex, int)" in refusal(lambda z: blend(z, 1), "(complex,)")
    assert "too few axes for the core dimensions (n)" in refusal(lambda x: running(x, x), "(float,)")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:ufunc.reduce feature is experimental")
def test_numba_chooses_the_loop():
    real = numba.vectorize(_BLENDS)(_blend)
    lazy = numba.vectorize(lambda a, b: a + b)
    scan = numba.guvectorize(["(f8[:], f8, f8[:])"], "(n),()->(n)")(_shifted)

    def mixed(single, n, small):
        return real(single, n), real(n, 2), real(1.0, 0), lazy(small, small)

    def with_outputs(rows, out):
        scan(rows, rows[:, 0], out)
        real(rows, out, out)
        return real.reduce(out, axis=1)

    as_numba((mixed, (np.float32([1, 2]), 7, np.int8([100, 3]))), (with_outputs, lambda: (ROWS, np.zeros((3, 4)))))
