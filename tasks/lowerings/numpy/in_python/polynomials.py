"""Polynomials as vectors of coefficients, the highest power first."""

from __future__ import annotations

from operator import index
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.in_python.decompositions import fact
from kernelyard.tasks.lowerings.numpy.in_python.statistics import inexact
from kernelyard.tasks.lowerings.numpy.registry import implements


def _coefficients(p: Any) -> Any:
    p = np.atleast_1d(p)
    if p.ndim != 1:
        unsupported("for coefficients that are not a vector")
    return p


def _widened(p: Any, length: int) -> Any:
    made = np.zeros(length, p.dtype)
    made[length - len(p) :] = p
    return made


def _aligned(p: Any, q: Any) -> Any:
    length = max(len(p), len(q))
    return _widened(p, length), _widened(q, length)


@implements(np.polyadd)
def polyadd(a1: Any, a2: Any) -> Any:
    return np.add(*_aligned(_coefficients(a1), _coefficients(a2)))


@implements(np.polysub)
def polysub(a1: Any, a2: Any) -> Any:
    return np.subtract(*_aligned(_coefficients(a1), _coefficients(a2)))


def _significant(p: Any) -> Any:
    rest = np.trim_zeros(_coefficients(p), "f")
    return rest if len(rest) else np.zeros(1, rest.dtype)


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    return np.convolve(_significant(a1), _significant(a2))


@implements(np.polydiv)
def polydiv(u: Any, v: Any) -> Any:
    dividend, divisor = _coefficients(u) + 0.0, _coefficients(v) + 0.0
    if len(dividend) == 0 or len(divisor) == 0:
        raise IndexError("index 0 is out of bounds for axis 0 with size 0")
    rest, steps = dividend.astype(np.result_type(dividend, divisor)), len(dividend) - len(divisor) + 1
    quotient = np.zeros(max(steps, 1), rest.dtype)
    for k in range(steps):
        quotient[k] = 1.0 / divisor[0] * rest[k]
        rest[k : k + len(divisor)] -= quotient[k] * divisor
    first = 0
    while first + 1 < len(rest) and abs(rest[first]) <= 1e-8:  # What `np.allclose` takes for zero.
        first += 1
    return quotient, rest[first:]


def _derivative(p: Any) -> Any:
    return p[:-1] * np.arange(len(p) - 1, 0, -1)


@implements(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    times, p = int(m), np.asarray(p)
    if p.ndim != 1:
        unsupported("for coefficients that are not a vector")
    if times < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    if times == 0:
        return p
    p = _derivative(p)
    for _ in range(times - 1):
        p = _derivative(p)
    return p


def _integral(p: Any, constant: Any) -> Any:
    return np.append(p / np.arange(len(p), 0, -1), constant)


@implements(np.polyint)
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    times, p, constants = int(m), np.asarray(p), _coefficients(0.0 if k is None else k)
    if p.ndim != 1:
        unsupported("for coefficients that are not a vector")
    if times < 0 or (len(constants) < times and len(constants) != 1):
        raise ValueError("the order must not be negative, and there must be one constant or one for each integral")
    if times == 0:
        return p
    p = _integral(p, constants[0])
    for j in range(1, times):
        p = _integral(p, constants[j % len(constants)])
    return p


@implements(np.vander)
def vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    count = len(x) if N is None else index(N)
    made = np.empty((len(x), count), np.promote_types(x.dtype, np.int64))
    for row, base in zip(made, x.astype(made.dtype)):  # noqa: B905
        power = made.dtype.type(1)
        for k in range(count):
            row[k if increasing else count - 1 - k] = power
            power = power * base if k else base
    return made


@implements(np.roots)
def roots(p: Any) -> Any:
    """The eigenvalues of the companion matrix, and a zero for each coefficient that is zero at the end."""
    p = np.atleast_1d(p)
    if p.ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    leading = np.trim_zeros(p, "f")
    core = np.trim_zeros(leading, "b").astype(inexact(p))
    if len(core) < 2:
        return np.zeros(len(leading) - len(core))
    companion = np.eye(len(core) - 1, k=-1, dtype=core.dtype)
    companion[0] = -core[1:] / core[0]
    found = np.pad(np.linalg.eigvals(companion), (0, len(leading) - len(core)))
    if fact("eig_is_always_complex") and p.dtype.kind != "c" and not found.imag.any():
        return found.real.copy()
    return found


@implements(np.polyfit)
def polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False) -> Any:
    x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or not 1 <= y.ndim <= 2 or len(x) == 0 or len(x) != len(y):
        raise TypeError("x must be a vector that is not empty, and y a vector or a matrix of its length")
    powers = vander(x, int(deg) + 1)
    if w is not None:
        weights = np.asarray(w) + 0.0
        if weights.ndim != 1 or len(weights) != len(y):
            raise TypeError("w must be a vector as long as y")
        powers *= weights[:, None]
        y *= _down(weights, y)
    norms = np.sqrt(np.sum(powers * powers, 0))  # Columns of one size make a better conditioned problem.
    powers /= norms
    limit = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    scaled, residuals, rank, singular_values = np.linalg.lstsq(powers, y, limit)
    coefficients = scaled / _down(norms, y)
    if full:
        return coefficients, residuals, rank, singular_values, limit
    if not cov:
        return coefficients
    unscaled = np.linalg.inv(powers.T @ powers) / np.outer(norms, norms)
    unscaled = unscaled if y.ndim == 1 else unscaled[:, :, None]
    if isinstance(cov, str) and cov == "unscaled":
        return coefficients, unscaled
    if len(x) <= len(norms):
        raise ValueError("the number of data points must exceed order to scale the covariance matrix")
    return coefficients, unscaled * (residuals / (len(x) - len(norms)))


def _down(vector: Any, like: Any) -> Any:
    return vector if like.ndim == 1 else vector[:, None]
