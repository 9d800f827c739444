"""What fewer libraries use, or what takes Numba long to compile."""

import random

import numpy as np
from numba import cfunc, guvectorize, jit, literal_unroll, njit, prange, stencil, typed, types, vectorize

POINT = np.dtype([("x", "f8"), ("n", "i4")])
WORD = types.unicode_type
STAY = np.timedelta64(2, "D")


@njit
def tally(words):
    counts = typed.Dict.empty(WORD, types.int64)
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


@njit
def hashed(text):
    return hash(text)


@njit
def product(a, b):
    return a @ b


@njit
def draw(generator):
    np.random.seed(1)
    return generator.integers(0, 100), np.random.randint(100), random.uniform(1, 1)


@njit
def weigh(points):
    return points[0].x * points[0].n


@njit
def later(day):
    return day + STAY


@jit(forceobj=True, looplift=False)
def shout(thing):
    return str(thing).upper() + POINT.names[0]


@njit("float64(float64)")
def halve(x):
    return x / 2


@njit("float64(float64)")
def negate(x):
    return -x


@cfunc("float64(float64)")
def triple(x):
    return 3 * x


@njit
def chain(functions, x):
    for function in functions:
        x = function(x)
    return x


@njit
def with_default(x, function=negate):
    return function(x)


@njit(inline="always")
def inlined(x):
    return x + 1


@njit
def unrolled(*things):
    total = 0.0
    for thing in literal_unroll(things):
        total += inlined(thing)
    return total


@stencil
def neighbours(a):
    return a[-1] + a[1]


@vectorize
def clipped(x):
    return min(x, 2.0)


@njit(parallel=True, fastmath=True)
def smoothed(a):
    out = neighbours(a)
    for i in prange(a.size):
        out[i] = clipped(out[i])
    return out


@guvectorize(["void(int64[:], int64[:])"], "(n)->()")
def strict(row, out):
    if row[0] < 0:
        raise ValueError("negative", row[0])
    out[0] = row[0]


@njit
def greet(name):
    print("print", name)


class Shapes:
    @staticmethod
    @njit
    def area(side):
        return side * side
