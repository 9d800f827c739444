"""Window functions, and the phases and differences of a signal."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.lowerings.numpy.primitives import as_stack_orders, at_axis
from kernelyard.tasks.lowerings.numpy.registry import implements
from kernelyard.tasks.model import versions

I0_OVERFLOWS_LATE = versions.i0_overflows_late()
UNWRAP_IS_A_UFUNC = versions.unwrap_is_a_ufunc()


def _real(x: Any) -> Any:
    if np.iscomplexobj(x) or np.ndim(x):
        unsupported("for anything but a real number")
    return np.float64(x)


def _across(points: Any) -> Any:
    """So many even steps from -1 to 1. A single one is in the middle."""
    count = _real(points)
    steps = np.zeros(0) if count < 1 else np.arange(1 - count, count, 2.0)
    return steps / (count - 1 if count != 1 else 1.0)


@implements(np.bartlett)
def bartlett(M: Any) -> Any:
    return 1 - np.abs(_across(M))


@implements(np.hanning)
def hanning(M: Any) -> Any:
    return 0.5 + 0.5 * np.cos(np.pi * _across(M))


@implements(np.hamming)
def hamming(M: Any) -> Any:
    return 0.54 + 0.46 * np.cos(np.pi * _across(M))


@implements(np.blackman)
def blackman(M: Any) -> Any:
    angles = np.pi * _across(M)
    return np.ones(1) if M == 1 else 0.42 + 0.5 * np.cos(angles) + 0.08 * np.cos(2 * angles)


@implements(np.kaiser)
def kaiser(M: Any, beta: Any) -> Any:
    count, shape = _real(M), _real(beta)
    if count == 1:
        return np.ones(1)
    half = (count - 1) / 2
    positions = (np.arange(count) - half) / half
    return i0(shape * np.sqrt(1 - positions * positions)) / i0(shape)


def _bessel(x: Any) -> Any:
    """By its power series, whose terms are all positive, or for a large argument by its asymptotic one."""
    size, total, term, k = np.float64(abs(x)), np.float64(1), np.float64(1), 0
    small = size < 25
    while term > 1e-17 * total:
        k += 1
        term *= (size / (2 * k)) ** 2 if small else (2 * k - 1) ** 2 / (8 * k * size)
        total += term
    if small:
        return total
    factor = total / np.sqrt(2 * math.pi * size)
    if I0_OVERFLOWS_LATE:
        return size if np.isinf(size) else np.exp(size / 2) * factor * np.exp(size / 2)
    return np.exp(abs(x)) * factor  # In the argument's own type, so that it overflows where NumPy's does.


@implements(np.i0)
def i0(x: Any) -> Any:
    x = np.asarray(x)
    if x.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    made = np.empty_like(x, x.dtype if x.dtype.kind == "f" else np.float64)
    for at in np.ndindex(x.shape):
        made[at] = _bessel(x[at].astype(made.dtype))
    return made


@implements(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * math.pi) -> Any:
    p = np.asarray(p)
    if p.ndim == 0:
        raise ValueError("unwrap requires input that is at least one dimensional")
    if np.result_type(p, period).kind == "u":
        unsupported("for unsigned integers with a whole period")
    return at_axis(_unwrapped, p, axis, period / 2 if discont is None else discont, period)


def _unwrapped(p: Any, axis: int, threshold: Any, period: Any) -> Any:
    along = np.moveaxis(p, axis, -1)
    jumps = np.diff(np.asarray(along, np.result_type(p, period)) if UNWRAP_IS_A_UFUNC else along)
    whole = np.result_type(jumps, period).kind in "iu"
    half = period // 2 if whole else period / 2
    least = (jumps - -half) % period + -half
    # A jump of just half a period could go either way, and keeps its own direction.
    tied = (least == -half) & (jumps > 0) & (not whole or period % 2 == 0)
    corrections = np.where(np.abs(jumps) < threshold, 0, np.where(tied, half, least).astype(least.dtype) - jumps)
    made = np.array(p, np.result_type(jumps, period))
    np.moveaxis(made, axis, -1)[..., 1:] = along[..., 1:] + np.cumsum(corrections, -1)
    if UNWRAP_IS_A_UFUNC and p.ndim > 1:
        return np.moveaxis(as_stack_orders(np.moveaxis(made, axis, -1), along), -1, axis)
    return made


def _as_end(given: Any, dtype: Any) -> Any:
    return np.zeros(0, dtype) if given is None else np.reshape(given, -1).astype(dtype, casting="same_kind")


@implements(np.ediff1d)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    items = np.reshape(ary, -1)
    steps = items[1:] - items[:-1]
    if to_begin is None and to_end is None:
        return steps
    return np.concatenate((_as_end(to_begin, items.dtype), steps, _as_end(to_end, items.dtype)))
