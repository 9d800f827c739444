"""Calls everything in the zoo, and prints a line for each kind."""

import traceback

import numpy as np
from zoo import plain, records

values = np.arange(6.0)
rows = values.reshape(2, 3)
counter = records.Counter(4)

print("lazy", plain.lazy(1), plain.lazy(1.5, 1))
print("eager", plain.eager(1.0), plain.narrow(3))
pair = plain.bounds(values, plain.Mode.DOWN)
print("namedtuple", pair, type(pair) is plain.Pair)
print("parallel", plain.total(values))
print("threads", plain.threads() == (plain.numba.config.NUMBA_NUM_THREADS,) * 2)
print("vectorize", plain.dynamic_ufunc(values, 2.0), plain.parallel_ufunc(values))
print("guvectorize", plain.row_sum(rows), plain.make_row_scaler(2.0)(rows).tolist())
print("cfunc", plain.callback.ctypes(4.0))
print("structref", records.tick(counter), records.tick(counter))
print("closures", plain.make_adder(1)(10), plain.make_adder(2)(10))
print("lambda", plain.square(3))
print("arguments", plain.twice(plain.square, 3), plain.twice(plain.make_adder(5), 3), plain.passes_on(2))
print("generator", list(plain.countdown(3)))
print("recursion", plain.depth(5), plain.depth(5, 1), plain.is_even(5), plain.is_odd(5))
print("inherited", plain.divide_quietly(1.0, 0.0), plain.divide(1.0, 0.0))
print("overload", plain.bits(1.0))
try:
    plain.lazy(-1)
except plain.Negative as error:
    print("exception", error, traceback.extract_tb(error.__traceback__)[-1].line)
