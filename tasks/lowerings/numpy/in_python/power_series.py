"""`np.polynomial.polynomial`, whose coefficients start with the constant term. Each function has NumPy's name."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.in_python.statistics import inexact
from kernelyard.tasks.lowerings.numpy.primitives import each


def trimseq(seq: Any) -> Any:
    if np.ndim(seq) != 1:
        unsupported("for anything but a vector")
    end = len(seq)
    while end > 1 and seq[end - 1] == 0:
        end -= 1
    return seq[:end]


def _checked(c: Any, trim: bool) -> Any:
    c = np.atleast_1d(c)
    if c.size == 0 or c.ndim != 1 or c.dtype.kind == "b":
        raise ValueError("the coefficients must be a vector of numbers that is not empty")
    return (trimseq(c) if trim else c).astype(inexact(c))


def _pair(c1: Any, c2: Any) -> Any:
    p, q = _checked(c1, True), _checked(c2, True)
    return np.asarray(p, np.result_type(p, q)), np.asarray(q, np.result_type(p, q))


def as_series(alist: Any, trim: bool = True) -> Any:
    series = each(_checked, alist, trim)
    if isinstance(series, tuple):
        return [c.astype(np.result_type(*series)) for c in series]
    return series


def _sum(p: Any, q: Any) -> Any:
    longer, shorter = (p, q) if len(p) > len(q) else (q, p)
    longer[: len(shorter)] += shorter
    return trimseq(longer)


def polyadd(c1: Any, c2: Any) -> Any:
    return _sum(*_pair(c1, c2))


def polysub(c1: Any, c2: Any) -> Any:
    p, q = _pair(c1, c2)
    return _sum(p, -q)


def polymul(c1: Any, c2: Any) -> Any:
    return trimseq(np.convolve(*_pair(c1, c2)))


def polydiv(c1: Any, c2: Any) -> Any:
    rest, divisor = _pair(c1, c2)
    degree = len(divisor) - 1
    if divisor[degree] == 0:
        raise ZeroDivisionError
    if len(rest) <= degree:
        return rest[:1] * 0, rest
    for top in range(len(rest) - 1, degree - 1, -1):
        rest[top - degree : top] -= divisor[:degree] / divisor[degree] * rest[top]
    return rest[degree:] / divisor[degree], trimseq(rest[:degree]) if degree else rest[:1] * 0


def _inexact(c: Any) -> Any:
    c = np.atleast_1d(c)
    return c.astype(inexact(c))


def polyval(x: Any, c: Any, tensor: bool = True) -> Any:
    c, x = _inexact(c), np.asarray(x) if isinstance(x, (list, tuple)) else x
    if isinstance(x, np.ndarray) and tensor and c.ndim > 1:
        c = c[(...,) + (None,) * x.ndim]
    total = c[-1] + x * 0
    for k in range(len(c) - 2, -1, -1):
        total = c[k] + total * x
    return total


def _powers(c: Any, count: int) -> Any:
    """From 1 up, along the first axis of `c`."""
    return np.arange(1, count + 1).astype(c.real.dtype)[(slice(None),) + (None,) * (c.ndim - 1)]


def polyder(c: Any, m: int = 1, scl: Any = 1) -> Any:
    c = _inexact(c)
    if c.ndim > 1:
        unsupported("for coefficients that are not a vector")
    if index(m) < 0:
        raise ValueError("The order of derivation must be non-negative")
    if m > 0 and m >= len(c):
        return c[:1] * 0
    for _ in range(m):
        c *= scl
        c = c[1:] * _powers(c, len(c) - 1)
    return c


def polyint(c: Any, m: int = 1, k: Any = (), lbnd: Any = 0, scl: Any = 1) -> Any:
    c, constants = _inexact(c), np.atleast_1d(k)
    if index(m) < 0 or len(constants) > m or np.ndim(lbnd) or np.ndim(scl):
        raise ValueError("`m` must be at least the number of constants, and `lbnd` and `scl` must be numbers")
    for j in range(m):
        c *= scl
        if len(c) > 1 or np.any(c[0] != 0):
            made = np.empty((len(c) + 1, *c.shape[1:]), c.dtype)
            made[0], made[1:] = c[0] * 0, c / _powers(c, len(c))
            made[0] -= polyval(lbnd, made)
            c = made
        c[0] += constants[j] if j < len(constants) else constants.dtype.type(0)
    return c
