"""Calls the zoo's rarer functions."""

import warnings

import numpy as np
from numba import typed
from zoo import rare

warnings.filterwarnings("ignore", "First-class function")

print("dict", dict(rare.tally(typed.List(["a", "b", "a"]))), rare.hashed("text") == hash("text"))
print("blas", rare.product(np.ones(3), np.ones(3)))
print("random", rare.draw(np.random.default_rng(0)))
print("record", rare.weigh(np.array([(1.5, 2)], rare.POINT)))
print("datetime", rare.later(np.datetime64("2020-02-28")))
print("object", rare.shout([None]))
print("first-class", rare.chain((rare.halve, rare.negate), 8.0), rare.chain((rare.triple,), 1.0))
print("default", rare.with_default(1.0), rare.with_default(1.0, rare.halve))
print("unrolled", rare.unrolled(1, 2.5))
print("stencil", rare.smoothed(np.arange(4.0) / 2), rare.clipped(np.arange(4.0)))
print("method", rare.Shapes.area(3))
rare.greet("you")
try:
    rare.strict(np.array([-3]))
except ValueError as error:
    print("raise", error.args)
