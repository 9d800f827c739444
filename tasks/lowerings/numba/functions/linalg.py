"""`np.linalg`. Numba refuses a matrix that is not finite, and takes Euclidean norms without overflow."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Array, Static, Term, Tuple
from kernelyard.tasks.lowerings.numba.functions.writing import for_arrays, is_numeric
from kernelyard.tasks.lowerings.numba.registry import rule

_OF_FINITE = "inv det slogdet eig eigvals eigh eigvalsh svd qr pinv cond matrix_rank solve lstsq".split()  # noqa: SIM905
#: Between these, no square that counts can have overflowed or lost digits.
_SMALL, _LARGE = 1e-140, 1e140


def _require_finite(a: Any) -> None:
    if not np.all(np.isfinite(a)):
        raise np.linalg.LinAlgError("Array must not contain infs or NaNs.")


def _check(a: Term, *others: Term, **keywords: Term) -> None:
    """It passes each call on."""
    for operand in (a, *others[:1]):
        if type(operand) is Array and is_numeric(operand, "fc"):
            compiled(_require_finite)(operand)


rule(*(getattr(np.linalg, name) for name in _OF_FINITE))(_check)


def _require_items(a: Any) -> None:
    if a.size == 0:
        raise np.linalg.LinAlgError("Arrays cannot be empty")


@rule(np.linalg.svd, np.linalg.qr, np.linalg.lstsq)
def _check_size(a: Term, *others: Term, **keywords: Term) -> None:
    if type(a) is Array:
        compiled(_require_items)(a)


def _real_only(values: Any) -> Any:
    if np.any(values.imag != 0):
        raise ValueError("the eigenvalues of a real matrix must be real, or they would cause a domain change")
    return values.real.copy()


@for_arrays(np.linalg.eigvals, kinds="f")
def _eigenvalues(a: Any) -> Any:
    return _real_only(np.linalg.eigvals(a))


@for_arrays(np.linalg.eig, kinds="f")
def _eigenvectors(a: Any) -> Any:
    values, vectors = np.linalg.eig(a)
    return _real_only(values), vectors.real.copy()


@for_arrays(np.linalg.slogdet, kinds="fc")
def _log_determinant(a: Any) -> Any:
    sign, logarithm = np.linalg.slogdet(a)
    return sign.astype(np.complex128 if a.dtype.kind == "c" else np.float64), np.float64(logarithm)


@for_arrays(np.linalg.det, kinds="fc")
def _determinant(a: Any) -> Any:
    sign, logarithm = _log_determinant(a)
    return sign * np.exp(logarithm)


def _euclidean(x: Any) -> Any:
    wide = np.abs(x).astype(np.float64) if x.dtype.kind == "c" else x.astype(np.float64)
    length = np.sqrt(np.sum(wide * wide))
    if x.real.itemsize == 8 and x.size and not _SMALL < length < _LARGE:
        scale = np.max(np.abs(x))
        if 0 < scale < np.inf:
            length = scale * np.sqrt(np.sum(np.square(np.abs(x) / scale)))
    return length.astype(x.real.dtype)


@for_arrays(np.linalg.norm, kinds="fc")
def _norm(x: Any, ord: Any = None) -> Any:
    if ord is None:
        return _euclidean(x) if x.ndim == 1 else np.float64(_euclidean(x))
    if isinstance(ord, str):
        return np.linalg.norm(x, ord)  # type: ignore[call-overload]
    if x.size == 0:
        return np.float64(0)
    if x.ndim == 1 and ord == 2:
        return np.float64(_euclidean(x))
    wide = x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)
    if x.ndim == 1 and abs(ord) == np.inf and not np.isnan(wide[0]):  # Any other NaN loses every comparison.
        return np.nanmax(np.abs(wide)) if ord > 0 else np.nanmin(np.abs(wide))
    if x.ndim == 2 and (abs(ord) == np.inf or abs(ord) == 1):
        sums = np.abs(wide).sum(axis=0) if abs(ord) == 1 else np.abs(wide).sum(axis=1)
        return np.fmax.reduce(sums, initial=0) if ord > 0 else np.fmin.reduce(sums, initial=np.finfo(x.real.dtype).max)
    return np.float64(np.linalg.norm(wide, ord))


def _define_unnamed(function: object) -> None:
    @rule(function)
    def lowering(*args: Term, **keywords: Term) -> Term:
        """NumPy gives a named tuple."""
        result = analysis().call(Static(function), args, keywords)
        return Tuple(result.items) if isinstance(result, Tuple) else result


for _function in np.linalg.eig, np.linalg.eigh, np.linalg.svd, np.linalg.qr:
    _define_unnamed(_function)
