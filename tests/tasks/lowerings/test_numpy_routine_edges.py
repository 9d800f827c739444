"""The routines of `test_numpy_routines.py` on NaNs, empty arrays, other dtypes and arguments out of range.

Each expression is a kernel, so that no exception hides the next one. One that starts with `~` may differ in the last
places.
"""

import re
from functools import partial

import numpy as np
import pytest

from kernelyard.tasks.model.diagnostics import CompileError
from support.compare import agree, compile_many, outcome, program
from support.operands import any_layout, operands
from support.snippets import snippet_program
from support.tables import rows

pytestmark = pytest.mark.slow

ANY = """
    tricks.as_strided(v, (len(v) // 2, 2), v.strides * 2) | tricks.as_strided(m) | tricks.as_strided(m, (m.size,))
    tricks.as_strided(m * 2, m.shape[::-1], (m * 2).strides[::-1])
    s = tricks.as_strided(v, (len(v),), (0,)); s += w; v | s = tricks.as_strided(v, (len(v),), (0,)); s[...] = w; v
    s = tricks.as_strided(v[:1], v.shape, v.strides); v[1:] = s[:-1] * 2; v
    s = v * 2; tricks.as_strided(s[:1], s.shape, s.strides) + 1
    tricks.sliding_window_view(v, k) | tricks.sliding_window_view(m, k, 0) | tricks.sliding_window_view(m, (1, k)) * 2
    tricks.sliding_window_view(m, k) | tricks.sliding_window_view(t, (k, 2), (-1, 2))
    np.broadcast_arrays(v, m[:, :1], x) | np.broadcast_arrays(v, at) | np.isfortran(m) | np.isfortran(v)
    [a.item() for a in np.nditer(t[:, ::-1].T)] | [a * b for a, b in np.nditer([m, v[::-1]], order="F")]
    [a * b for a, b in np.nditer([m, p.T[::-1].T])] | [a.item() for a in np.nditer(m * p)]
    [a.item() for a in np.nditer(m, ["zerosize_ok"], order="C")]
    m.flat[::k] | m.flat[at] | m.flat[m.ravel() > 0] | m.flat[[1, 2]] | m.flat[at.reshape(2, 2)] | m.flat[::-1]
    m.flat[1:] = v[:2] | m.flat[at] = k | m.flat[at * 4 - 4] = v | m.flat[::k] = x | m.flat[::-1] = m
    m.flat[:] = -k * 100 | m.flat[m.ravel() > 0] = v | m.flat[at] = v[:0]
    np.partition(v, k) | np.partition(m, (0, -1), 0) | np.argpartition(t, one, 1) | v.argpartition(at) | m.partition(k)
    np.partition(t, -k, None) | np.argpartition(m, k, None) | np.partition(t, 0, k) | np.argpartition(m, at[:0])
    np.partition(v[0], 0)
    np.lexsort((v, w > 0)) | np.lexsort(m) | np.lexsort([m, p], 0) | np.lexsort(t, k) | np.lexsort((v,))
    np.sort_complex(m)
    ~np.nanquantile(m, 0.3, 1) | ~np.nanpercentile(v, 60) | ~np.nanquantile(t, x / 3, (0, 2))
    ~np.quantile(m, [0.2, 1], 0, method="lower", keepdims=True) | ~np.quantile(m, [0, .25, .5, 1], 1, method="higher")
    ~np.quantile(m, [0, .3, .5, 1], 1, method="nearest") | ~np.quantile(m, [0, .3, .4, 1], 1, method="midpoint")
    ~np.quantile(m, [0, .3, .5, 1], 1, method="inverted_cdf")
    ~np.quantile(m, [0, .3, .5, 1], 1, method="averaged_inverted_cdf")
    ~np.quantile(m, [0, .3, .5, 1], 1, method="hazen") | ~np.quantile(m, [0, .3, .5, 1], 1, method="weibull")
    ~np.quantile(m, .3, 1, method="median_unbiased") | ~np.quantile(m, .99, 1, method="normal_unbiased")
    ~np.quantile(m, [0, .3, .5, 1], 1, method="interpolated_inverted_cdf") | ~np.quantile(m, 0.4, method="midpoint")
    ~np.percentile(m, 50, method="nearest") | ~np.quantile(m, [0, .3, 1], 1)
    np.delete(m, k) | np.delete(m, -1, 0) | np.delete(m, at, 1) | np.delete(t, slice(1, None, 2), -1)
    np.delete(v, w > 0) | np.delete(m, [k], 0) | np.delete(m, slice(k, None, -1), 1) | np.delete(t, at[:0], k)
    np.delete(v, []) | np.delete(v, True) | np.delete(v, x) | np.delete(v[0], 0) | np.delete(m, (0, 1), 1)
    np.insert(v, k, 7) | np.insert(m, 1, v, 0) | np.insert(m, at, at, 1) | np.insert(v, slice(1, 3), w[0])
    np.insert(m, [1], m[:, :2], 1) | np.insert(m, k, m[:, 0], 1) | np.insert(v, at, x) | np.insert(t, k, m[0, 0], k)
    np.insert(v, [], 1) | np.insert(v, (1, 1), (k, x)) | np.insert(v, k, m) | np.insert(t, 1, m, 0)
    np.resize(m, (k, 11)) | np.resize(v, k) | np.resize(x, (2, k)) | np.resize(m, ()) | np.trim_zeros(v * (w > 0))
    np.trim_zeros(v * 0, "b") | np.trim_zeros(v, "f") | np.trim_zeros([0, k, 0]) | np.diagflat(m, -k)
    np.split(v, k) | np.array_split(m, 4, 1) | np.hsplit(m, [1, k]) | np.vsplit(t, 2) | np.dsplit(t, at)
    np.array_split(v, x) | np.split(v, x) | np.hsplit(v, k) | np.vsplit(v, 1) | np.unstack(np.stack((v, w)))
    np.rot90(m) | np.rot90(t, k + one, (2, 0)) | np.rot90(m, k) | np.rot90(v) | np.rot90(t, 1, (k, 0))
    np.rollaxis(t, 2) | np.rollaxis(t, 0, k) | np.rollaxis(t, k, -1) | np.atleast_2d(v, x) | np.atleast_3d(v, m)
    np.atleast_1d(k, v)
    np.r_[v, 0, 1:k] | np.r_[v, x] | np.r_[v, 300] | np.r_[0:1:5j, v] | np.r_[m, p] | np.r_[k] | np.r_[[1, 2], v[0]]
    np.r_[v, 0:x:0.5] | np.c_[v, w] | np.c_[m, m[:, 0]] | np.c_[t, t] | np.c_[k, x] | m[np.s_[1:, ::k]]
    m[np.index_exp[k]] | np.block([[m, p], [v, w]]) | np.block([v, 1]) | np.block([[m], [p]]) | np.block(m)
    np.block([[k, x]]) | np.block([t, t])
    np.pad(m, (1, k), constant_values=(3, 4)) | np.pad(m, 1, constant_values=((1, x), (3, 4)))
    np.pad(m, 1, constant_values=(-1, 300)) | np.pad(m, k, "maximum") | np.pad(m, 1, "minimum")
    ~np.pad(m, (k, 1), "mean") | np.pad(t, 1, "median") | np.pad(m, 1, "empty").shape
    np.put(m, at, v[:3]) | w.put([7, -9], 1, "wrap") | np.put(m, at * 9, x, "clip") | np.put(v, k, -300)
    np.put(v, at, v) | np.put(v, at, at * 200) | np.put(v, x, 1) | np.put(v, at * 3 - 3, w)
    np.putmask(p, p > 0, v[:4]) | np.putmask(p, m, x) | np.putmask(v, w > 0, at) | np.putmask(v, v, v[::-1])
    np.putmask(v, w > 0, -300) | np.putmask(v, w > 0, np.float64(x)) | np.place(t, t > 0, v[:4]) | np.place(v, w, x)
    np.place(v, w > 0, at) | np.place(v, w > 0, v) | np.place(v, w > 0, [k, 3])
    np.put_along_axis(m, np.argsort(m, 1)[:, :1], 9, 1) | np.put_along_axis(m, at[None], x, k)
    np.take_along_axis(m, at, None) | np.take_along_axis(m, at[None], k) | np.fill_diagonal(p.T, v, True)
    np.fill_diagonal(t[:, :2, :2], k) | np.fill_diagonal(m.T, x, True) | np.fill_diagonal(v, 1)
    np.choose(m > 0, (v, p)) | np.choose(at, m[:, :1], mode="wrap") | np.choose(at, (v[:4], 1, x), mode="clip")
    np.choose(k, m) | np.choose(m > 0, [m, p]) | np.choose(w > 0, (v, 300)) | np.choose(k, (1, 2, x))
    np.choose(m > 0, (m, p), out=t[0]) | (m > 0).choose((m, p)) | np.choose(v, m, mode="clip")
    np.take(m, at * 9, 1, mode="clip") | np.take(m, at * 9, mode="wrap") | np.take(m, k, k, mode="wrap")
    np.compress(v > 0, m, 1) | m.compress([0, 1]) | np.compress(v, m, k) | np.extract(p > 0, m) | np.extract(v, m)
    np.ravel_multi_index((at, k), (3, 4), "clip") | np.ravel_multi_index((k, one), m.shape, order="F")
    np.ravel_multi_index((m > 0, 1), (2, k), ("wrap", "raise"))
    np.ravel_multi_index(np.stack((at, at)), m.shape, "wrap") | np.unravel_index(at + 1, m.shape, "F")
    np.unravel_index(k, 5)
    np.multiply.at(v, at, w[:4]) | np.negative.at(m, (1, at)) | np.maximum.at(p, p > 0, 1) | np.add.at(t, (..., at), 1)
    np.add.at(v, at, x) | np.add.at(v, k, 300) | np.add.at(m, at % 2, v) | np.add.at(v, at, v[:4])
    np.floor_divide.at(v, at, k) | np.logical_xor.at(v, at, 1) | np.add.at(v, slice(k), 1)
    np.subtract.at(v, [0, 0], 1) | np.less.at(v, at, 1) | np.left_shift.at(v, at, 1)
    ~np.add.reduceat(v, [0, 4, 1]) | np.maximum.reduceat(m, [0, k], 1) | np.subtract.reduceat(t, [0], -1)
    np.add.reduceat(t, at[:0], k) | np.logical_and.reduceat(m, [0, 1])
    ~np.add.reduceat(t.ravel(), [0, k], dtype=np.complex128) | ~np.divide.reduceat(v, [0, k])
    np.multiply.reduceat(v, [0, k], out=w[:2]) | ~np.power.accumulate(m[:2]) | np.equal.reduceat(v, [0])
    np.power.reduce(m[:2, :1], None)
    np.union1d(m, at) | np.intersect1d(m, v) | np.setdiff1d(m, v) | np.setxor1d(v, w)
    np.intersect1d(m, p, return_indices=True) | np.intersect1d(v, w, True, True) | np.intersect1d(v, at, True)
    np.setdiff1d(m, at, True) | np.setxor1d(v, at, True) | np.unique_counts(m) | np.unique_inverse(m) | np.unique_all(v)
    np.sort(np.unique_values(m)) | np.isin(m, v, kind="sort") | np.in1d(m, v) | np.union1d(k, v)
    ~np.hanning(k) | ~np.hamming(k + 5) | ~np.bartlett(k * 3) | ~np.blackman(k) | ~np.kaiser(k + 3, x)
    ~np.hanning(x * 3) | ~np.kaiser(k, v[0]) | ~np.i0(m * 20) | ~np.i0(x) | ~np.i0(v[0]) | ~np.hamming(x - 1)
    ~np.bartlett(x * 3)
    ~np.unwrap(m * 3) | ~np.unwrap(v, x, period=x) | np.ediff1d(m, w, v[0]) | np.ediff1d(m) | np.ediff1d(v, k)
    np.ediff1d(v, to_begin=x) | np.ediff1d(v, [1, 2]) | np.fix(m * x) | np.fix(x) | np.fix(v, w) | np.row_stack((v, m))
    np.trapz(v)
    ~np.gradient(m, np.arange(len(v)) ** 2, axis=1, edge_order=2) | ~np.gradient(m, x, edge_order=2)
    ~np.gradient(v, w) | ~np.gradient(m, np.arange(len(m)), x) | ~np.average(m, 0, None, True)
    ~np.average(m, 1, v, True) | ~np.average(m, None, p, True, keepdims=True) | ~np.geomspace(x, 9, 4)
    ~np.geomspace(v[0], w[0], k) | ~np.geomspace(1, 1000, 4, dtype=np.int64)
    ~np.geomspace(v + 10, 50, 3, False, axis=1) | ~np.geomspace(-1, -x, k + 2)
    ~np.polyadd(v, at) | ~np.polysub(at, v) | ~np.polymul(v, at) | ~np.polydiv(v, at) | ~np.polydiv(at, v)
    ~np.polydiv(v, w[:2]) | ~np.polyder(v, k) | ~np.polyint(v, k, x) | ~np.polyint(v) | ~np.polyint(v, 2, w)
    ~np.polyadd(v, k) | ~np.vander(v, k + 1) | ~np.vander(v, increasing=True) | ~np.roots(v) | ~np.roots(v * (w > 0))
    ~np.polymul(v * 0, w)
    ~np.polyfit(np.arange(len(v)), m.T, k) | ~np.polyfit(v, w, 1, full=True)
    ~np.polyfit(at, v[:4], 1, w=at + 2, cov=True) | ~np.polyfit(v, m.T, 1, cov="unscaled") | ~np.polyfit(v, w, k, 0.1)
    ~np.polyfit(v, m.T, 1, cov=True)
    ~poly.polymul(v, at) | ~poly.polydiv(v, w[:3]) | ~poly.polydiv(v, w[:1]) | ~poly.polyadd(v, at)
    ~poly.polysub(v, v) | ~poly.polysub(at, v) | ~poly.polyval(m, v) | ~poly.polyval(x, m) | ~poly.polyval(v, m)
    ~poly.polyval(v, m, False) | ~poly.polyint(m) | ~poly.polyint(v, k, 1, x, 2) | ~poly.polyder(v, k, x)
    polyutils.trimseq(v * 0) | polyutils.as_series((v, at)) | polyutils.as_series(m) | ~poly.polyval(k, v)
    np.triu_indices_from(m, k) | np.tril_indices_from(m, -k) | np.diag_indices_from(m) | np.mask_indices(k, np.triu, 1)
    np.array_equiv(m, v) | np.array_equiv(v, v[None]) | np.array_equiv(v, at) | ~np.vecdot(t, v)
    ~np.vecdot(m, p, axis=k) | ~np.vecdot(v, w) | ~np.matvec(t, v) | ~np.vecmat(v, m.T) | np.real_if_close(v + 0j)
    np.real_if_close(v, x * 1e17) | np.asarray_chkfinite(m) | np.iterable(v) | np.iterable(v[0])
    np.cumulative_sum(m, axis=1, include_initial=True) | ~np.cumulative_prod(v) | np.cumulative_sum(m)
    np.cumulative_sum(v, dtype=np.complex128, include_initial=True)
    ~np.histogram2d(v, w, (k, 3)) | ~np.histogram2d(v, w) | ~np.histogram2d(v, at[:1].repeat(len(v)), 3, None, True, w)
    ~np.histogram2d(v, w, np.array([-2, 0, 1])) | ~np.histogram2d(v, w, (np.sort(at), 2))
    ~np.histogram2d(v, w, 3, ((0, x), (k, k))) | ~np.histogramdd(m[:2].T, k, ((-1, 1), (0, 2)), True)
    ~np.histogramdd((v, w), 2) | ~np.histogramdd(m.T, (2, 3, 2)) | ~np.histogramdd(v, 3) | ~np.histogram_bin_edges(m, k)
    ~np.histogram_bin_edges(m, 3, (0, x))
    np.apply_along_axis(np.sum, 0, m) | np.apply_along_axis(lambda r, n: np.outer(r[:n], r), 1, t, k)
    np.apply_along_axis(np.sort, k, t) | np.apply_along_axis(len, 0, v) | np.apply_along_axis(lambda r: r[r > 0], 1, m)
    np.apply_along_axis(lambda r: (r[0], 1), 1, m) | np.apply_along_axis(lambda r: r[0] if r[0] > 0 else 0, 1, m)
    np.apply_along_axis(lambda r: 300 if r[0] > 0 else r[1], 1, m) | np.apply_over_axes(np.sum, t, (0, 2))
    np.apply_over_axes(np.cumsum, m, k)
    np.vectorize(lambda a, b: a if a > b else 0)(m, v) | np.vectorize(lambda a: (a, a > k), "d?")(v)
    np.vectorize(lambda a: a * 100)(m) | np.vectorize(lambda a: 1 / a)(v) | np.vectorize(abs)(x)
    np.vectorize(lambda a, b: a + b, [np.int64])(m, x) | np.vectorize(math.sqrt)(v)
    np.vectorize(lambda a, b: a + b)(v, k)
    np.piecewise(m, [m < 0, m > 1], [lambda a: a * a, 1, np.abs]) | np.piecewise(v, v > 0, [x])
    np.piecewise(v, [v > 0], [lambda a, b: a + b, -1], k) | np.piecewise(x, [x > 0, x < 0], [1, 2])
    np.piecewise(v, [v > 0], [1, 2, 3]) | np.fromiter(v, np.complex128) | np.fromiter(range(40), np.int8, k)
    np.fromiter(range(300), np.uint8)
    ~la.vector_norm(t) | ~la.vector_norm(t, axis=k, ord=1) | ~la.vector_norm(t, axis=(2, 0), keepdims=True, ord=3)
    ~la.matrix_norm(t) | ~la.matrix_norm(t, ord=1, keepdims=True) | ~la.matmul(m, la.matrix_transpose(p))
    ~la.tensordot(t, m) | la.outer(v, w) | ~la.cross(m[:, :3], v[:3]) | la.diagonal(t, offset=k) | la.trace(t)
    ~la.vecdot(m, v) | ~la.multi_dot([m, p.T, m, v]) | ~la.multi_dot([v, m.T, m]) | ~la.multi_dot([m, p.T, at[:3]])
    ~la.multi_dot([m, p.T > 0, m]) | ~la.tensorsolve(m[:, :len(m)], v[:len(m)]) | ~la.tensorinv(m[:, :len(m)], 1)
    la.solve(m[:, :len(m)], p) | la.det(t[..., :len(m)]) | la.inv(t[..., :len(m)]) | la.svdvals(t)
    la.matrix_power(m[:, :len(m)], k)
    np.concatenate((k, v), None) | np.append(v, k) | np.intersect1d(k, v)
    np.intersect1d(k, v, True) | np.setdiff1d(v, k) | np.setdiff1d(k, v) | np.union1d([1, k], v)
    np.intersect1d(m, at, return_indices=True) | np.setdiff1d(v, at.astype(np.uint64))
    np.insert(v, at, [1, -300, 1, 1]) | np.insert(v, at, -k) | np.insert(v, k, np.int64(300))
    np.insert(v, at, np.int64(300)) | np.insert(v, at, np.nan) | np.insert(v, k, 1j) | np.insert(v, slice(k, k + 1), w)
    np.insert(v[0], 0, 1) | np.insert(v, np.array(k), w)
    np.put(v, at, [1, -k]) | np.put(v, 0, np.int64(300)) | np.put(v, [], 1) | np.put(v, w > 0, 1)
    np.put(v, at * 1.0, 1) | np.put(v, at * 9, []) | np.put(v, 0, 1j) | np.putmask(v, w > 0, [1, -k])
    np.putmask(v, w > 0, (x, k)) | np.putmask(v, w > 0, np.int64(300)) | np.place(v, w > 0, -k)
    np.place(v, w > 0, np.int64(300)) | np.place(v, v, [])
    v.flat[at] = [1, -k] | v.flat[at] = np.int64(300) | v.flat[at] = at * 200 | v.flat[1:] = v | v.flat[at] = v
    v.flat[v > 0] = v[::-1]
    np.pad(v, 1, constant_values=(1, -k)) | np.pad(v, 1, constant_values=(1, np.nan))
    np.pad(v, 1, constant_values=at[:2] * 200) | np.pad(v, 1, "mean", constant_values=3) | np.pad(m, 0, "maximum")
    np.pad(m, ((0, 0), (1, 1)), "maximum") | np.pad(m, 1, constant_values=[[1], [2]])
    np.pad(m, 1, constant_values=(k,))
    np.choose(w > 0, (v, -k)) | np.choose(w > 0, [k, x]) | np.choose(k, v) | np.choose(w > 0, (v, w), w)
    np.choose(w[:4] > 0, (v[:4], x), at) | np.choose([0, 1], m[:, :2]) | np.choose([0.5, 1], m[:, :2])
    np.choose(w > 0, ([1], v))
    np.ediff1d(v, -k) | np.ediff1d(v, np.int64(300)) | np.ediff1d(k) | np.ediff1d(v, [], [])
    np.delete(v, np.array([], float)) | np.delete(m, np.array(k), 0) | np.delete(v, at.reshape(2, 2))
    np.delete(v, [True] * 6) | np.delete(v, range(k)) | np.delete([1, k, 3], 0) | np.delete(v, np.array([True]))
    np.add.at(v, at, -k) | np.add.at(v, at, [1, 2, 3, 4]) | np.add.at(v, at, 1j) | np.add.at(v, at, 0.1)
    np.divide.at(v, at, k) | np.add.at(v, (), 1) | np.add.at(v, [], 1) | np.add.at(m, (at % 2, at), m[0, 0])
    np.minimum.at(v, at, np.nan) | np.add.at(v, v > 0, v[0]) | np.add.at(m, None, 1)
    np.add.at(m, (slice(None), at), m[:, :4])
    np.add.reduceat(v, (0, k)) | np.add.reduceat(v, []) | np.add.reduceat(m, [0, 1], out=p[:2])
    np.minimum.reduceat(t.ravel(), [0]) | np.add.reduceat(v, [0, k], out=at[:2])
    np.add.reduceat(v, [0, k], dtype=np.int8) | np.add.reduceat(v, k) | np.floor_divide.reduceat(v, [0, k])
    np.power.reduceat(at, [0, k]) | np.power.reduceat(at, [k]) | np.power.reduce(at[:k])
    np.power.accumulate(at[:k + 1]) | np.power.reduce(m[:2].astype(np.int64), k)
    ~np.i0([1, k]) | ~np.kaiser(5, 800.0) | ~np.kaiser(x * 3, k) | ~np.i0(np.linspace(0, 720, 4000)) | ~np.hanning(v[0])
    ~np.blackman(v[0]) | ~np.kaiser(v[0], 2) | ~np.hanning(np.nan * x)
    ~np.polyadd(k, x) | ~np.polyder(v, x) | ~np.polyint(v, 1, k) | ~np.polyint(v, 2, [1, 2]) | ~np.polyint(v, 1, v[0])
    ~np.polydiv(v, k) | ~np.polydiv(v, [1, 0, k]) | ~np.roots([1, k, 1]) | ~np.roots([1, 0, k]) | ~np.roots(v[:k])
    ~np.vander([1, k]) | ~np.polyfit(v, w, x) | ~np.polyfit(v, w, 1, w=abs(w) + 1) | ~np.polyfit(v, w, 1, cov="x")
    ~np.polymul(k, v) | ~np.polymul(v[:0], v)
    ~poly.polyval([1, k], v) | ~poly.polyval(v, [1, k]) | ~poly.polyval(v, k) | ~poly.polyadd(k, v)
    ~poly.polyint(v, 2, [1, x]) | ~poly.polyint(v * 0, 1, 1) | ~poly.polyint(v[:1] * 0, k) | ~poly.polyder(v, 1, 1j)
    ~poly.polyder(v) | ~poly.polydiv(v, w * 0) | ~poly.polysub(v[:2], w) | polyutils.as_series([1, k])
    polyutils.as_series(v) | polyutils.trimseq([1, k, 0])
    ~np.geomspace(k, 8) | ~np.geomspace(1j, x, 3) | ~np.geomspace(v[0], 9, 1)
    ~np.geomspace(1, 256, 9, dtype=np.float32) | np.geomspace(1, 256, 9, dtype=int) | ~np.geomspace(1, x, 0)
    np.array_equiv(k, v) | np.iterable(k) | np.real_if_close(x) | np.real_if_close(v * 1j, 0.5) | np.fix(k)
    np.asarray_chkfinite([k, x]) | ~np.average(v, returned=True) | ~np.average(m, 1, returned=True)
    ~np.nanquantile(v * np.nan, 0.5) | ~np.quantile(m, np.float32(0.3), 1, method="hazen")
    ~np.quantile(m, 0.5, 1, method="averaged_inverted_cdf") | ~np.percentile(m, [10, 50], method="weibull")
    ~np.nanquantile(v, x) | ~np.nanpercentile(m, 30, 0, v) | ~np.quantile(v, k, method="lower")
    ~np.quantile(np.arange(11.) * x, np.arange(11) / 10, method="inverted_cdf")
    ~np.percentile(np.arange(101.) * x, np.arange(101), method="higher")
    np.histogram2d(v, w, [k, k]) | np.histogram2d(v, w, [0, 1, 2]) | np.histogram2d(v, w, (0, x, 2))
    np.histogram2d(v, w, [[0, 1], [0, 1, 2]]) | np.histogram2d(v, w, [k]) | np.histogram2d(v, w, x)
    np.histogram2d(v, w, 2, [None, (0, 1)]) | np.histogram2d(v, w, 3, [[-k, k], [0, 1]]) | np.histogram2d(v, w, at[:2])
    np.histogram2d(v, at[:1].repeat(len(v)), 2) | np.histogram2d(v, w, 2, ((v[0], 9), (0, w[0])))
    np.histogramdd([v, w], 2) | np.histogramdd(m[:2].T, (2, at[1::2]), weights=v) | np.histogram_bin_edges(v, at[1::2])
    np.vectorize(lambda a: a > 0)(v) | np.vectorize(lambda a: a + v[0])(w) | np.vectorize(lambda a: a ** 2, "f")(v)
    np.vectorize(lambda a, b: a * b)(v[0], k) | np.vectorize(lambda a: x if a > 0 else 0)(v)
    np.vectorize(lambda a: a * 100, [np.uint8])(v) | np.vectorize(np.sqrt)(at)
    np.vectorize(lambda a: np.int64(300), "B")(v) | np.vectorize(lambda a: a, "d")([1, k])
    np.vectorize(lambda a: a, [bool])(v)
    np.apply_along_axis(lambda r: r, 0, m) | np.apply_along_axis(lambda r: r, 0, v)
    np.apply_along_axis(lambda r: [r[0], r[-1]], 0, t) | np.apply_along_axis(lambda r: r[0] > 0, k, m)
    np.apply_over_axes(np.sum, m, [0, 1]) | np.piecewise(v, [v > 0, w > 0], [-k, x]) | np.piecewise(v, [w], [1])
    np.piecewise(v[0], [v[0] > 0], [np.negative, 1]) | np.piecewise(v, [v[:3] > 0], [1]) | np.fromiter([1, x], float)
    np.fromiter(v, np.uint8) | np.fromiter(v, int, k) | np.fromiter(m, float)
    np.split(v, []) | np.split(v, [k, -1]) | np.array_split([1, k, 3], 2) | np.array_split(v, v[0])
    np.rot90(m, -k, (1, 0)) | np.resize(v, -k) | np.resize([k, 1], 5) | np.trim_zeros(v * 0) | np.diagflat(k)
    np.block([[1, k], [v[:2]]]) | np.block(k) | np.block([v, [1]]) | np.r_[k:] | np.r_[:k, True] | np.r_[v, 1j]
    np.r_[v[0]:9] | np.c_[0:k, 0:k]
    np.partition(v, [k, 1]) | np.partition([3, k, 1], 1) | np.partition(v, x) | np.argpartition(v[0], 0)
    np.argpartition(m, 0, k) | np.lexsort(([1, k], [2, 2])) | np.lexsort((m, p), k) | np.lexsort((v, w), k)
    np.sort_complex([k, 1]) | np.packbits([1, k, 0]) | np.compress([], v) | np.compress([1] * 7, v) | np.extract(k, x)
    np.take(v, [], mode="wrap") | np.take(v, k, mode="clip")
    ~la.multi_dot([v, w]) | ~la.multi_dot([m, p.T, m, p.T, m]) | ~la.multi_dot(t[:, :, :len(m)])
    ~la.vector_norm(v, ord=0) | ~la.vector_norm(v[0]) | ~la.vector_norm(t, axis=(0, k)) | ~la.vector_norm(m, axis=())
    ~la.cross(v, w) | la.trace(v) | la.diagonal(v) | la.matrix_transpose(v) | ~la.tensorsolve(v[:1], w[:1])
    ~la.tensorinv(m, k) | la.cholesky(m @ m.T + np.eye(len(m))) | la.solve(m[:, :len(m)], v[:len(m)])
    la.solve(m[:, :len(m)], k) | la.matrix_power(m[:, :len(m)], -1) | la.svdvals(v) | ~la.norm(m, 2)
    ~np.vecdot(m, at[:1]) | ~np.matvec(m, at)
    np.vectorize(lambda a, b: a * b)((1, x), v[:2]) | np.vectorize(lambda a, b: a * b)([k, x], 2)
    np.vectorize(lambda a, b: a * b)([k], m) | ~np.unwrap(t, axis=1) | ~np.unwrap(t.T)
    np.concatenate((v, -k, [1]), None) | np.concatenate([v, -k], None) | ~np.quantile(m, np.float32(0.3), 1)
"""
FLOATS = """
    ~np.sqrt.at(v, at) | ~np.hypot.reduceat(v, [0, k]) | ~np.unwrap(m, axis=0, period=k) | ~np.unwrap(v, period=5)
    np.fix(m)
"""
BYTES = """
    np.power.reduce(v[:2]) | np.power.reduceat(v[:2], [0]) | np.packbits(m, 1) | np.packbits(t)
    np.packbits(t, k, "little") | np.unpackbits(m, 0) | np.unpackbits(v, count=-k, bitorder="little")
    np.unpackbits(m, 1, 3) | np.packbits(v, k) | np.packbits(v[0]) | np.unpackbits(v, None, k * 40)
    np.unpackbits(v[0], 0)
"""
#: For an empty array, NumPy gives these another rank or dtype, and a kernel raises.
NOT_EMPTY = """
    ~np.nanquantile(m, [0.2, 1], 0, keepdims=True) | ~np.nanquantile(m, 1, 0) | ~np.nanpercentile(m, at + 9, k)
    ~np.nanquantile(m * np.nan, [0.5], 1) | ~np.nanquantile(m, np.float32(0.3), 1)
    ~np.nanquantile(m, 0.3, 1, method="lower") | ~np.nanquantile(m, [[0.3, 0.4]], 1)
    ~np.nanquantile(m.T * np.array([np.nan] + [1] * (len(m) - 1), m.dtype), np.float64(0.3), 0)
"""
OVERFLOWING = r"\b[23]00\b|\[1, -k\]|, -k\)$"
MODULES = {
    "tricks": "np.lib.stride_tricks",
    "poly": "np.polynomial.polynomial",
    "polyutils": "np.polynomial.polyutils",
    "la": "np.linalg",
}


def expressions(*tables):
    """Those whose functions this NumPy has."""
    for line in rows("".join(tables)):
        for text in line.split(" | "):
            if all(name in vars(np) for name in re.findall(r"\bnp\.(\w+)", text)):
                yield re.sub(rf"\b({'|'.join(MODULES)})\.", lambda found: f"{MODULES[found[1]]}.", text)


def calls_for(text, dtype, empty):
    made = partial(operands, dtype)
    calls = [made(), made(k=0), made(k=7), made(1, 1, k=0), made(4, 4, "np.asfortranarray({})", k=1)]
    calls.append(made(4, 6, "np.asfortranarray({})[::-1]", k=-1))
    if not re.search("linalg|polyfit|roots", text):  # LAPACK may never return from an infinity.
        calls.append(made(4, 6, wild=True))
    return calls + [made(0, 6, k=1), made(3, 0, k=0)] * empty


def is_refused(function, signature):
    try:
        program(function, signature)
    except CompileError:
        return True
    return False


def check(texts, dtype, empty=True):
    plain, jobs = operands(dtype), []
    for text in texts:
        snippet = snippet_program(text.lstrip("~"), plain)
        function, arguments = snippet.function(), snippet.arguments(plain)
        signature = tuple(map(any_layout, arguments))
        # What NumPy itself rejects may be refused when it is built.
        if outcome(function, arguments)[1] is None or not is_refused(function, signature):
            jobs.append((text, snippet, function, signature))
    for (text, snippet, function, _), kernel in zip(jobs, compile_many(job[2:] for job in jobs), strict=True):
        tolerance = (1e-10 if dtype == "float64" else 3e-5) * (text[0] == "~")
        calls = [partial(snippet.arguments, call) for call in calls_for(text, dtype, empty)]
        try:
            agree(kernel, function, *calls, rtol=tolerance, atol=tolerance, orders=True)
        except AssertionError as failure:
            failure.add_note(text)
            raise


def test_floats():
    check([*(text for text in expressions(ANY) if not re.search(OVERFLOWING, text)), *expressions(FLOATS)], "float32")


def test_bytes():
    """What stores a number that they cannot hold, and a sample of the rest."""
    chosen = [text for k, text in enumerate(expressions(ANY)) if re.search(OVERFLOWING, text) or k % 8 == 0]
    check([*chosen, *expressions(BYTES)], "uint8")


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_quantiles_that_skip_nans(dtype):
    check(expressions(NOT_EMPTY), dtype, empty=False)
