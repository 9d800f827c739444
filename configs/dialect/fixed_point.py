"""Q16.16 fixed-point numbers: an int32 that counts 65,536ths."""

import statistics

import numpy as np

from kernelyard.tasks.extend import Dialect, Trait

dialect = Dialect("fixed_point")
ONE = 1 << 16


@dialect.operation(Trait.PURE | Trait.COMMUTATIVE)
def multiply(x: np.int32, y: np.int32) -> np.int32:
    return int(x) * int(y) >> 16


@multiply.emitter
def emit_multiply(out, x, y):
    x, y = (out(f"sext i32 {value} to i64") for value in (x, y))
    shifted = out(f"ashr i64 {out(f'mul i64 {x}, {y}')}, 16")
    return out(f"trunc i64 {shifted} to i32")


@multiply.rewrite
def times_whole_number(x, y):
    if y.constant is not None and y.constant % ONE == 0:
        return x * (y.constant // ONE)


def same_integer(x, y):
    if x is not y or not issubclass(x, np.signedinteger):
        raise TypeError("it adds two of NumPy's signed integers of one type")
    return x


@dialect.operation(Trait.PURE | Trait.COMMUTATIVE, infer=same_integer)
def saturating_add(x, y):
    limits = np.iinfo(x)
    return min(max(int(x) + int(y), limits.min), limits.max)


@saturating_add.emitter
def emit_saturating_add(out, x, y):
    return out.call(f"llvm.sadd.sat.{x.type}", x.type, f"{x.type} {x}", f"{y.type} {y}")


@dialect.implements(statistics.fmean)
def fmean(values):
    if len(values) == 0:
        raise statistics.StatisticsError("fmean requires at least one data point")
    total = 0.0
    for value in values:
        total += float(value)
    return total / len(values)
