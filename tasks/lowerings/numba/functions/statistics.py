"""Sums and moments. Numba adds single precision in order and in single precision, and has its moments in double."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import NOTHING, Array, Scalar, Term, scalar
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.lowerings.numba.array_expressions import elementwise
from kernelyard.tasks.lowerings.numba.flags import flags
from kernelyard.tasks.lowerings.numba.functions.writing import for_arrays, with_method
from kernelyard.tasks.lowerings.numba.numbers import typed
from kernelyard.tasks.lowerings.numba.operators import operate
from kernelyard.tasks.lowerings.numba.registry import rule
from kernelyard.tasks.lowerings.numpy import reductions, ufunc_loops
from kernelyard.tasks.lowerings.numpy.axes import with_axes
from kernelyard.tasks.lowerings.numpy.folds import Fold
from kernelyard.tasks.lowerings.numpy.registry import primitive
from kernelyard.tasks.model.types import COMPLEX64, FLOAT32, INT64, ScalarType

_TEN = scalar(INT64, 10)


@dataclass(frozen=True)
class _InOrder(Fold):
    @property
    def wide(self) -> ScalarType:
        return self.dtype

    def step(self, total: Scalar, item: Scalar) -> Scalar:
        return ufunc_loops.compute(self.ufunc, total.type, total, item)


@rule(*with_method(np.sum))
def _sum(a: Term, axis: Term = NOTHING, dtype: Term = NOTHING) -> Term | None:
    """Under `fastmath` or `parallel` the order is Numba's choice, and the more exact sum will do."""
    if type(a) is not Array or flags().fastmath or analysis().parallel:
        return None
    kind = a.dtype if dtype is NOTHING else arguments.dtype(dtype)
    if kind not in (FLOAT32, COMPLEX64):
        return None
    return with_axes(axis, a.ndim, lambda axes: reductions.fold_along(_InOrder(np.add, kind), a, axes, None))


@primitive
def numbas_sum(a: Term) -> Term:
    return _sum(a) or apply(np.sum, a)


@primitive
def numbas_division(x: Any, y: Any) -> Term:
    x, y = typed(x), typed(y)
    return operate(operator.truediv, x, y, checks_division=flags().checks_division)


def _widened(a: Any) -> Any:
    return a.astype(np.complex128 if a.dtype.kind == "c" else np.float64)


@for_arrays(*with_method(np.mean), np.average, kinds="fc")
def _mean(a: Any) -> Any:
    return (_widened(numbas_sum(a)) / np.float64(a.size)).astype(a.dtype)


@for_arrays(*with_method(np.var))
def _variance(a: Any) -> Any:
    off = a - (_mean(a) if a.dtype.kind in "fc" else np.mean(a))
    squares = off.real * off.real + off.imag * off.imag if a.dtype.kind == "c" else off * off
    return numbas_division(np.sum(squares, dtype=np.float64), a.size)


@for_arrays(*with_method(np.std))
def _deviation(a: Any) -> Any:
    return np.sqrt(_variance(a))


@for_arrays(np.average)
def _weighted(a: Any, axis: None = None, weights: Any = None) -> Any:
    if axis is not None or weights is None:
        return np.average(a, axis, weights)
    weights = np.asarray(weights)
    if weights.ndim != 1 and weights.shape != a.shape:
        raise TypeError("1D weights expected when shapes of a and weights differ.")
    scale = numbas_sum(weights)
    if scale == 0:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized.")
    return numbas_division(numbas_sum(numbas_product(a, weights)), scale)


@primitive
def numbas_product(x: Term, y: Term) -> Term:
    return elementwise(np.multiply, x, y) or apply(np.multiply, x, y)


@for_arrays(np.nansum, kinds="fc")
def _nan_sum(a: Any) -> Any:
    return numbas_sum(np.where(np.isnan(a), a.dtype.type(0), a))


@for_arrays(np.nanmean, kinds="fc")
def _nan_mean(a: Any) -> Any:
    return np.nanmean(_widened(a))


@for_arrays(np.nanvar, kinds="fc")
def _nan_variance(a: Any, *, ddof: int = 0) -> Any:
    return np.nanvar(_widened(a), ddof=ddof)


@for_arrays(np.nanstd, kinds="fc")
def _nan_deviation(a: Any, *, ddof: int = 0) -> Any:
    return np.nanstd(_widened(a), ddof=ddof)


@for_arrays(np.ptp)
def _range_of(a: Any) -> Any:
    high, low = np.max(a), np.min(a)
    if a.dtype.kind in "fc":
        return _widened(high - low)
    if a.dtype.kind == "u":  # The difference is unsigned, and meets a signed constant.
        return np.float64(high - low)
    return np.int64(high) - np.int64(low)


@for_arrays(np.trace, kinds="fc")
def _trace(a: Any, offset: int = 0) -> Any:
    return np.trace(_widened(a), offset)


@for_arrays(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    return np.trapezoid(_widened(y), x, dx)


def _counted_by_scaling(a: Any, bins: Any, limits: Any) -> Any:
    """A value's bin comes from one product, which NumPy would go on to correct against the edges."""
    low, high = np.float64(np.inf), np.float64(-np.inf)
    if limits is None:
        for value in a.flat:
            low, high = np.fmin(low, np.float64(value)), np.fmax(high, np.float64(value))
    else:
        low, high = np.float64(limits[0]), np.float64(limits[1])
    if bins <= 0:
        raise ValueError("histogram(): `bins` should be a positive integer")
    if not low <= high:
        raise ValueError("histogram(): max must be larger than min in range parameter")
    counts, scale = np.zeros(bins, np.intp), bins / (high - low)
    if low < high:
        for value in a.flat:
            place = (np.float64(value) - low) * scale
            if 0 <= place < bins:
                counts[int(place)] += 1
            elif value == high:
                counts[-1] += 1
    return counts, np.linspace(low, high, int(bins) + 1)


@rule(np.histogram)
def _histogram(a: Term, bins: Term = _TEN, range: Term = NOTHING) -> Term | None:
    if type(a) is not Array or type(bins) is not Scalar:
        return None
    return compiled(_counted_by_scaling)(a, astype(bins, INT64), range)
