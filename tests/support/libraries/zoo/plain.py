import collections
import enum

import numba
import numpy as np
from numba import cfunc, guvectorize, njit, prange, vectorize
from numba.extending import overload, register_jitable

Pair = collections.namedtuple("Couple", "low high")


class Negative(ValueError):
    pass


class Mode(enum.IntEnum):
    UP = 1
    DOWN = 2


@njit
def lazy(x, step=2):
    if x < 0:
        raise Negative("below zero")
    return x + step


@njit("float32(float64)", cache=True)
def eager(x):
    return x / 3


@njit(cache=True)
def bounds(values, mode):
    return Pair(values[0], values[-1]) if mode == Mode.UP else Pair(values[-1], values[0])


@njit(parallel=True)
def total(values):
    result = 0.0
    for i in prange(values.size):
        result += values[i]
    return result


@njit
def threads():
    return numba.config.NUMBA_NUM_THREADS, numba.get_num_threads()


@vectorize
def dynamic_ufunc(x, y):
    return x * y + 1


@vectorize(["float64(float64)"], target="parallel", cache=True)
def parallel_ufunc(x):
    return x * x


@guvectorize(["void(float64[:], float64[:])"], "(n)->()", cache=True)
def row_sum(row, out):
    out[0] = 0.0
    for i in range(row.size):
        out[0] += row[i]


def make_row_scaler(factor):
    @guvectorize(["void(float64[:], float64[:])"], "(n)->(n)", target="parallel")
    def scale(row, out):
        for i in range(row.size):
            out[i] = row[i] * factor

    return scale


@cfunc("float64(float64)")
def callback(x):
    return 2 * x


def make_adder(amount):
    @register_jitable
    def shift(x):
        return x + amount

    @njit
    def add(x):
        return shift(x)

    return add


square = njit(lambda x: x * x)


@njit
def twice(function, x):
    return function(function(x))


@njit
def passes_on(x):
    return twice(square, x)


@njit
def countdown(n):
    while n:
        yield n
        n -= 1


@njit
def depth(n, so_far=0):
    return so_far if n == 0 else depth(n - 1, so_far + 1)


@njit
def is_even(n):
    return True if n == 0 else is_odd(n - 1)


@njit
def is_odd(n):
    return False if n == 0 else is_even(n - 1)


@njit(["int64(int64)", "int64(int32)"], locals={"wrapped": numba.int8})
def narrow(x):
    wrapped = x
    if x > 0:
        wrapped = x * 100
    return wrapped


@njit
def divide(x, y):
    return x / y


@njit(error_model="numpy")
def divide_quietly(x, y):
    return divide(x, y)


def width(x):
    raise NotImplementedError


@overload(width)
def _width(x):
    bits = x.bitwidth
    return lambda x: bits


@njit
def bits(x):
    return width(x) + width(np.int8(1))
