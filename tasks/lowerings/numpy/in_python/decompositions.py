"""Eigenvalues, singular values, QR and least squares, and what `np.linalg` computes from them.

LAPACK works in double precision, and the results are then rounded to the precision of the arguments.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.in_python import unsupported
from kernelyard.tasks.analyze.terms import Term, Tuple, python_bool
from kernelyard.tasks.lowerings.numpy.in_python.statistics import inexact
from kernelyard.tasks.lowerings.numpy.inner_loops import lapack
from kernelyard.tasks.lowerings.numpy.primitives import strong, usually
from kernelyard.tasks.lowerings.numpy.registry import implements, primitive
from kernelyard.tasks.model import versions
from kernelyard.tasks.model.record_types import NamedTupleClass

#: The default of a parameter for which None has a meaning of its own.
ABSENT = "absent"


@primitive
def named(name: Term, *items: Term) -> Term:
    """One of the namedtuples that `np.linalg` returns and does not export."""
    cls = getattr(np.linalg._linalg, arguments.known(name, "the name"))
    return Tuple(items, NamedTupleClass(cls.__module__, cls.__qualname__, cls._fields))


@primitive
def fact(name: Term) -> Term:
    """One of `versions.FACTS`. To ask these as the module is imported would start LAPACK for every kernel."""
    return python_bool(versions.FACTS[arguments.known(name, "the name")]())


def matrices(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim < 2:
        raise LinAlgError(f"{a.ndim}-dimensional array given. Array must be at least two-dimensional")
    return a


def square_matrices(a: Any) -> Any:
    a = matrices(a)
    if a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"Last 2 dimensions of the array must be square, and its shape is {a.shape}")
    return a


def is_single(a: Any) -> Any:
    return a.dtype == np.float32 or a.dtype == np.complex64


def rounded(x: Any, single: bool) -> Any:
    return x.astype(np.complex64 if x.dtype.kind == "c" else np.float32) if single else x


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise LinAlgError(f"{b.ndim if a.ndim == 2 else a.ndim}-dimensional array given. Array must be two-dimensional")
    m, n = a.shape
    if len(b) != m:
        raise LinAlgError("Incompatible dimensions")
    limit = np.float64(np.finfo(np.float64).eps * max(m, n) if rcond is None else rcond)
    sides = b[:, None] if b.ndim == 1 else b
    count = sides.shape[1]
    if count == 0:  # LAPACK needs a right-hand side to find the rank.
        sides = np.zeros((m, 1), b.dtype)
    x, residuals, rank, s = lapack("lstsq", "same real int32 real", a, sides, limit)
    if m == 0:
        x[...] = 0
    single = is_single(a) and is_single(b)
    x = x.reshape(n) if b.ndim == 1 else x.reshape(-1)[: n * count].reshape(n, count)
    residuals = residuals[: count if rank == n and m > n else 0]
    return rounded(x, single), rounded(residuals, single), rank, rounded(s, single)


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = square_matrices(a)
    sign, logarithm = lapack("slogdet", "same real", a)
    return named("SlogdetResult", rounded(sign, is_single(a)), rounded(logarithm, is_single(a)))


# Eigenvalues


def _is_lower(triangle: str) -> bool:
    if triangle not in ("L", "l", "U", "u"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return triangle in ("L", "l")


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    lower, a = _is_lower(UPLO), square_matrices(a)
    values, vectors = lapack("eigh_lo", "real same", a) if lower else lapack("eigh_up", "real same", a)
    return named("EighResult", rounded(values, is_single(a)), rounded(vectors, is_single(a)))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    lower, a = _is_lower(UPLO), square_matrices(a)
    return rounded(lapack("eigvalsh_lo", "real", a) if lower else lapack("eigvalsh_up", "real", a), is_single(a))


def _finite(a: Any) -> Any:
    if not np.isfinite(a).all():
        raise LinAlgError("Array must not contain infs or NaNs")
    return a


def _are_real(values: Any, a: Any) -> Any:
    return a.dtype.kind != "c" and not fact("eig_is_always_complex") and not values.imag.any()


@implements(np.linalg.eig)
def eig(a: Any) -> Any:
    a = _finite(square_matrices(a))
    values, vectors = lapack("eig", "complex complex", a)
    if _are_real(values, a):
        return named("EigResult", rounded(values.real, is_single(a)), rounded(vectors.real, is_single(a)))
    return named("EigResult", rounded(values, is_single(a)), rounded(vectors, is_single(a)))


@implements(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    a = _finite(square_matrices(a))
    values = lapack("eigvals", "complex", a)
    return rounded(values.real, is_single(a)) if _are_real(values, a) else rounded(values, is_single(a))


# Singular values


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = matrices(a)
    if not compute_uv:
        return _singular_values(a, hermitian)
    if hermitian:
        return _hermitian_svd(a)
    u, s, vh = lapack("svd_full", "same real same", a) if full_matrices else lapack("svd_reduced", "same real same", a)
    return named("SVDResult", rounded(u, is_single(a)), rounded(s, is_single(a)), rounded(vh, is_single(a)))


def _singular_values(a: Any, hermitian: bool) -> Any:
    if hermitian:
        return np.sort(np.abs(eigvalsh(a)))[..., ::-1]
    return rounded(lapack("svdvals", "real", matrices(a)), is_single(a))


def _hermitian_svd(a: Any) -> Any:
    """The eigenvectors by the size of their eigenvalues, whose signs go into the right factor."""
    values, vectors = eigh(a)
    order = np.argsort(np.abs(values))[..., ::-1]
    values, u = np.take_along_axis(values, order, -1), np.take_along_axis(vectors, order[..., None, :], -1)
    signs = np.copysign(1.0, values) if fact("hermitian_svd_signs_zeros") else np.sign(values)
    return named("SVDResult", u, np.abs(values), np.swapaxes(u * signs[..., None, :], -1, -2).conj())


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = ABSENT) -> Any:
    a = np.asarray(a)
    if fact("pinv_promotes_integers") and a.dtype.kind in "biu":
        a = a.astype(np.float64)
    if isinstance(rtol, str):
        fraction = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    elif rtol is not None:
        fraction = rtol
    elif a.dtype.kind in "fc":
        fraction = _rounding_error(a)
    else:
        raise ValueError("data type is not inexact")
    if a.ndim == 1 and a.size == 0:
        raise ValueError("an empty vector has no pseudo-inverse")
    a = matrices(a)
    m, n = a.shape[-2:]
    if a.dtype.kind in "fc":
        return _pseudo_inverse(a, fraction, hermitian) if m and n else np.empty((*a.shape[:-2], n, m), a.dtype)
    return usually(
        m > 0 and n > 0,
        lambda: _pseudo_inverse(a, fraction, hermitian),
        lambda: np.empty((*a.shape[:-2], n, m), a.dtype),
    )


def _rounding_error(a: Any) -> Any:
    """Relative to the largest singular value, in the precision of the matrix."""
    return max(a.shape[-2:]) * np.finfo(inexact(a)).eps


def _for_each_matrix(x: Any) -> Any:
    """A number, or one for each matrix of a stack, as something to compare its singular values with."""
    x = strong(x)
    return x[..., None] if x.ndim else x


def _pseudo_inverse(a: Any, fraction: Any, hermitian: bool) -> Any:
    u, s, vh = svd(a.conj(), False, True, hermitian)
    kept = s > _for_each_matrix(fraction) * s.max(-1, keepdims=True)
    if kept.shape != s.shape:
        raise ValueError(f"the tolerances do not fit a stack of shape {a.shape[:-2]}")
    scales = np.where(kept, 1 / np.where(kept, s, 1), 0)
    return np.swapaxes(vh, -1, -2) @ (scales[..., None] * np.swapaxes(u, -1, -2))


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    a = np.asarray(A)
    if a.ndim < 2:
        return int(a.any())
    s = _singular_values(a, hermitian)
    if tol is not None:
        return np.sum(s > _for_each_matrix(tol), -1)
    fraction = _rounding_error(a) if rtol is None else _for_each_matrix(rtol)
    return np.sum(s > s.max(-1, keepdims=True, initial=0 if fact("rank_of_nothing_is_zero") else None) * fraction, -1)


def _sizes(x: Any) -> Any:
    return rounded(lapack("svdvals_or_nan" if fact("cond_takes_nan") else "svdvals", "real", x), is_single(x))


def _matrix_norm(x: Any, p: Any) -> Any:
    return _sizes(x).sum(-1) if isinstance(p, str) and p == "nuc" else np.linalg.norm(x, p, (-2, -1))


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    x = matrices(x)
    if x.shape[-1] == 0 or x.shape[-2] == 0:
        raise LinAlgError("cond is not defined on empty arrays")
    if p is None or (not isinstance(p, str) and abs(p) == 2):
        s = _sizes(x)
        top, bottom = (s[..., -1], s[..., 0]) if p == -2 else (s[..., 0], s[..., -1])
        # NumPy reports no division by zero here.
        ratio = np.where(bottom == 0, np.inf, top / np.where(bottom == 0, 1, bottom))[()]
    else:
        inverse = lapack("inv_or_nan", "same", square_matrices(x))
        ratio = _matrix_norm(x, p) * _matrix_norm(inverse, p)
        ratio = ratio.astype(inexact(x)) if x.dtype.kind == "c" and not fact("cond_is_real") else ratio
        ratio = rounded(ratio, is_single(x))
    # A NaN that the matrix does not account for comes from its being singular.
    return np.where(np.isnan(ratio) & ~np.isnan(x).any((-2, -1)), np.inf, ratio)[()]


# QR


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode in ("f", "full", "e", "economic"):
        unsupported("with a deprecated mode")
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError("Unrecognized mode")
    a = matrices(a)
    m, n = a.shape[-2:]
    single, packed = is_single(a), a.astype(np.complex128 if a.dtype.kind == "c" else np.float64)
    scales = lapack("qr_raw", "same", packed)  # It leaves R and the reflectors in `packed`.
    if mode == "raw":
        return rounded(np.swapaxes(packed, -1, -2), single), rounded(scales, single)
    r = rounded(np.triu(packed if mode == "complete" else packed[..., : min(m, n), :]), single)
    if mode == "r":
        return r
    if mode == "complete" and m > n:
        return named("QRResult", rounded(lapack("qr_complete", "same", packed, scales), single), r)
    return named("QRResult", rounded(lapack("qr_reduced", "same", packed, scales), single), r)
