"""NumPy's functions, each against NumPy itself. `support.tables` has the arguments."""

import numpy as np
import pytest
from numpy.lib import NumpyVersion

from support.compare import refusal, type_of
from support.snippets import snippet
from support.tables import check_row, from_row, rows

ELEMENTWISE = """
v + w * 2 - f, -v, abs(i), ~b, u + 100, u * u, i // 2, i % -3, v // 0.7, v % -0.7, i / 0, i // 0
m + mf, m * ms, m[:, :1] - m[0], t / m, mi * f[:4], b + b, b * i
v < w, i == 2, u > -1, u < 1000, z == z[::-1], z < z[::-1], i.astype(np.uint64) > i, b ^ (v > 0)
~np.exp(v), np.log(v), np.sin(f), np.tanh(w), np.arctan2(v, w), np.hypot(f, 2), np.sqrt(i), np.logaddexp(v, vn)
~z * z, z / z[::-1], 1 / z, z**2, z**-3, z**0.3, np.exp(z), np.sqrt(z), abs(z), np.conj(z), np.sign(z), np.angle(z)
~v**2, v**3, abs(v) ** 0.5, abs(v) ** -1.5, 2**v, i**2, i**u, v**i, b**2, np.power(f, 2)
i ** i
u << 3, i >> u, i << i, np.gcd(i, 6), np.lcm(i, u), np.bitwise_count(i), np.divmod(i, 3), np.fmod(i, 3)
np.maximum(v, vn), np.fmin(v, vn), np.sign(vn), np.floor(v), np.rint(v), np.signbit(vn), np.modf(v), np.frexp(v)
np.isnan(vn), np.isinf(vn), np.isfinite(i), np.logical_and(v, i), np.logical_not(z), np.isposinf(vn), np.isneginf(vn)
np.where(v > 0, v, 0), np.where(b, f, 1.5), np.where(m > 0, 1, mi), np.where(x > 0, x, n), np.where(b)
np.clip(v, -1, 2), np.clip(u, -1, 300), np.clip(i, None, w), v.clip(max=0.5), np.clip(x, 0, 1), np.clip(f, min=y)
np.round(v, 1), np.round(f), np.round(i * 17, -1), np.round(z, 1), np.round(x), v.round(n), np.round(v, neg)
np.nan_to_num(vn), np.nan_to_num(vn, nan=1.0, neginf=-9), np.isclose(v, v + 1e-9)
np.allclose(v, w), np.array_equal(i, i)
v.astype(np.int8), i.astype(np.float32), v.astype(bool), z.astype(np.complex64), f.astype("f8"), z.real, z.imag, v.imag
z.real = 1; z.imag[::2] += v[::2]; z.conj()
~v += w; v *= 2; f -= v; i //= 2; m @= s; None
np.add(v, 1, v); np.multiply(m, mf, out=ms); np.sqrt(abs(v), out=f); np.add(v, w, out=w, where=b)
np.add(i, 0.5, out=i)
np.add(m, m, out=v)
np.multiply.outer(v, k), np.subtract.outer(m, k), np.add(u, u, dtype=np.int32)
m + v
u + 300
"""

INDEXING = """
v[1:], v[:-2], v[::-1], v[7:2:-2], v[n:100], v[-100:n], v[5:2], v[::neg], v[neg::neg * 3], w[1::3], e[::-1]
m[1], m[:, neg], m[..., 1], m[None, :, None], t[1, ..., ::2], t[0][1][2], m[1, 2, ...], m[()], mf[1:, ::-1]
v[::n - 2]
m[n + 1]
v[1:] = v[:-1]; m[0] = m[1] = 5; ms[:, 1] = k[:3]; t[...] = m; w[::-1] = w
v[1:] += v[:-1]; s[...] = s.T; m[:, 0] += m[:, 1]; m[1:] = m[:-1] * m[0]; f[:] = f[0, ...] + f
v[:3] = [1, 2, 3]; m[0] = m[1:2]; i[:] = v; u[:2] = 7.9; None
v[:3] = w
v[b], v[v > 100], m[m > 0], m[:, b[:4]], m[b[:3]], t[t[..., 0] > 0], t[:, m > 0]
v[i], v[[0, -1]], m[k], m[:, k], m[k, k], m[k[:, None], k], t[1, :, k], t[k[1:3], :, k[:2]], t[:, k, 1], v[mi], v[[]]
v[u]
n in i, x in m, np.signbit(b), np.squeeze(v[0]), np.where(yes, x, y).view(np.int64)[()], min(u[1], n * 500)
p = v if n > 5 else None; np.array_equal(v, p), v != p
v[b[:4]]
m[k, i]
v[b] = 0; m[m < 0] *= -1; w[b] = f[:4]; t[:, m > 1] = 7; ms[b[:3]] = m[0]; None
v[i] = w; m[k, k] += 1; i[i] = i[::-1].copy(); t[1, k] = ms[0]; mf[:, [1, 0]] = mf[:, :2]; None
v[u] = 1
v[b] = w
v[e > 0], m[m[:0] > 0], m[m[:, :0] > 0], t[:, m[:0] > 0], v[e > 0].sum(), m[m[:0] > 0].size
v[e > 0] = 1; m[m[:0] > 0] *= 2; t[:, m[:, :0] > 0] = 3; w[e > 0] = e * 2; None
m[m[:0, :2] > 0]
np.take(v, i), np.take(m, k, axis=1), m.take(5), np.nonzero(mi), np.flatnonzero(b), np.argwhere(m > 0)
np.add.at(v, i, w); np.maximum.at(m, (k, k), 1.0); m.flat[5] = ms.flat[-2]; np.unravel_index(7, m.shape)
"""

REDUCTIONS = """
~v.sum(), m.sum(0), m.sum(axis=-1), t.sum((0, 2)), mf.sum(1, keepdims=True), ms.sum(), f.sum(), z.sum(), e.sum()
u.sum(), b.sum(), mi.sum(0), u.sum(dtype=np.uint8), i.prod(), mi.prod(1), np.sum(i, initial=5), np.sum(i, where=b)
~t.sum(n), t.mean(axis=neg), t.max(axis=n - 2, keepdims=True)
~np.sum(m, axis=()), np.sum([x, y]), np.sum(m * mf, axis=0)
m.sum(n)
m.sum(axis=(0, -2))
v.max(), vn.min(), m.max(0), mf.min(axis=1), t.max((1, 2)), u.min(), b.max(), z.max(), e.max(initial=1), np.ptp(m, 0)
e.min()
m[:0].max(0)
m[:0].max(1), b.any(), b.all(), np.any(m > 4, 0)
np.all(mi, axis=1), e.all(), np.count_nonzero(mi, axis=0), np.count_nonzero(v)
v.argmax(), vn.argmin(), m.argmax(0), mf.argmin(), t.argmax(axis=1, keepdims=True), b.argmax(), np.argmax(abs(i))
e.argmax()
~v.mean(), i.mean(), f.mean(), m.mean(0), t.mean((0, 1), keepdims=True), z.mean(), e.mean(), np.average(m, 1, k)
~v.var(), f.std(), m.std(0), mi.var(1, ddof=1), z.var(), t.std(axis=(0, 2), keepdims=True), v[:1].var(ddof=1)
v.cumsum(), u.cumsum(), m.cumsum(), m.cumsum(0), mf.cumprod(1), t.cumsum(1), np.maximum.accumulate(vn), e.cumsum()
~np.nansum(mn), np.nanprod(mn, 0), np.nanmax(mn, 0), np.nanmin(vn)
~np.nanmean(mn, 0), np.nanvar(mn, 1), np.nanstd(mn, 0, ddof=1)
np.nanargmax(vn), np.nanargmin(mn, 1), np.nancumsum(mn, 1), np.nancumprod(vn), np.nanmax(i), np.nanmedian(mn, axis=0)
~np.nanmean(mn, 1, where=m > 0), np.nansum(vn, where=b), np.nanvar(mn, 0, correction=2)
~np.nanstd(i), m.var(where=b[:4])
np.nanargmax(mn, 0)
np.add.reduce(mi), np.subtract.reduce(mi, 1), np.bitwise_xor.reduce(u), np.logical_or.reduce(m), np.minimum.reduce(t, 1)
np.sum(mi, axis=0, out=i[:4]); np.max(m, 1, out=v[:3]); np.cumsum(k, out=k); sum(mi), sum(v), max(i), any(b)
"""

PRODUCTS = """
~v @ w, m @ s, m @ v[:4], v[:3] @ mf, big @ big.T, big[::2] @ big[0], t @ s, m.T @ t, mi @ mi.T, b @ b, f @ f, z @ z
~np.dot(m, s), v.dot(2), np.dot(t, t[0].T), np.dot(m.T, t)
~np.outer(v, k), np.inner(m, ms), np.vdot(z, z), np.trace(s, 1)
~np.tensordot(t, m), np.tensordot(t, s, (2, 0)), np.cross(v[:3], m.T), np.kron(k, m), m[:, :0] @ s[:0]
~np.einsum("ij,jk->ik", m, s), np.einsum("ii", s), np.einsum("bij,ij->b", t, mi)
~np.einsum("i,j", k, u), np.einsum("ji", m)
m @ m
v @ k
~np.linalg.solve(s, m.T), np.linalg.solve(s, k), np.linalg.inv(s), np.linalg.det(s), np.linalg.cholesky(s @ s.T)
~np.linalg.solve(s + t[:, :1], v[:4]), np.linalg.det(t[..., :3])
~np.linalg.inv(mi[:, :3]), np.linalg.inv(f.reshape(3, 3))
np.linalg.inv(s * 0)
np.linalg.inv(m)
np.linalg.cholesky(-s)
~np.linalg.norm(v), np.linalg.norm(z), np.linalg.norm(m, axis=1)
~np.linalg.norm(i, 1), np.linalg.norm(v, np.inf), np.linalg.norm(f, 3)
~np.linalg.norm(m, "fro"), np.linalg.norm(m, 2), np.linalg.norm(m, -1)
~np.linalg.norm(t, 1, (0, 2), True), np.linalg.norm(v, n)
"""

CREATION = """
np.zeros(n), np.ones((n, 3), int), np.zeros([2, n], dtype=f.dtype)
np.full((n, n), 7), np.full(3, v[:3]), np.ndarray(n).shape
np.zeros_like(mi), np.ones_like(mf), np.full_like(i, 2.7), np.empty_like(t, shape=(n,)).shape
np.copy(ms), mf.copy(), np.zeros(())
np.zeros(neg)
np.array([x, n]), np.array(((1, 2), (n, 4)), np.int8), np.array([v, w]), np.array(x)
np.array([]), np.array(range(n)), np.array(m, ndmin=3)
np.array([v, k])
np.asarray(v)[0] = 1; np.asarray(i, float)[0] = 9; np.ascontiguousarray(m)[0] = 2; np.ascontiguousarray(ms)[0] = 3; None
np.arange(n), np.arange(1, 10, 3), np.arange(x), np.arange(1, y, -0.3)
np.arange(5, dtype=np.float32), np.arange(n, 0), np.arange(9, 0, -2, np.uint8)
np.linspace(0, x, 7), np.linspace(n, 5, 4, False), np.linspace(0, 1, 1)
np.linspace(y, 9, 5, dtype=int), np.linspace(v[:2], 1, 3), np.linspace(0, 1, 3, retstep=True)
np.eye(3), np.eye(n, 4, 1, dtype=int), np.eye(3, k=neg), np.identity(n), np.diag(k)
np.diag(m, 1), np.diag(k, neg), np.triu(m), np.tril(t, neg), np.tri(3)
np.mgrid[0:3, 1:n + 3], np.mgrid[0:1:3j, y:x:0.5], np.mgrid[:n], np.mgrid[0:1:5j]
np.ogrid[:2, :3], np.indices((n, 3)), np.triu_indices(3, 1)
np.meshgrid(v, k), np.meshgrid(k, v, b, indexing="ij")
np.meshgrid(v, k, sparse=True), np.fromfunction(lambda p, q: p * 10 + q, (n, 3))
v.view(np.int64), f[:8].view(np.complex64), m.view(np.uint8), f[0].view(np.uint32), m.tolist(), m[n : n + 1].squeeze()
np.take_along_axis(m, mi % 4, 1), m[np.ix_(k, b[:4])], np.select([v < 0, v > 2], [-v, 9], 1), np.squeeze(m[:1])
~np.gradient(m), np.gradient(i, x), np.gradient(t, 2, axis=1)
~np.linalg.matrix_power(s, 5), np.linalg.matrix_power(s, neg)
~w.ravel("K"), np.logspace(0, x, 4), np.hstack((v, k), dtype=int, casting="unsafe"), np.sort(v, kind="heapsort")
a = m[:, ::2].T * 2; a.ravel()[0] = 50; a
np.fill_diagonal(m, 0); v.fill(x); np.copyto(w, f, where=b); None
"""

SHAPES = """
m.reshape(-1), m.reshape(n, -1), mf.reshape((4, 3)), ms.reshape(2, 2, 3)
w.reshape(3, 3), np.reshape(t, [6, 4], order="F"), e.reshape(0, 5)
m.reshape(5, -1)
m.reshape(6, 2)[0] = 1; ms.reshape(3, 2, 2)[0] = 2; ms.reshape(12)[0] = 3; mf.ravel()[0] = 4
t.ravel()[0] = 5; m.flatten()[0] = 6; None
a = np.zeros(12); a.shape = (3, n * 2); a + m
t.T, t.transpose(1, 0, 2), np.transpose(t, (2, 0, 1)), np.swapaxes(t, 0, n)
np.moveaxis(t, 0, -1), t.mT, np.expand_dims(m, (0, -1))
np.squeeze(m[:1], 0), m[None].squeeze(), np.flip(m), np.flip(t, 1)
np.fliplr(m), np.atleast_2d(v), np.broadcast_to(k, (n, 4)) + 1
np.roll(v, n), np.roll(m, neg, 1), np.roll(m, 5), np.roll(t, (1, 2), (0, 2)), np.roll(e, 1), np.roll(mf, 1, axis=neg)
np.repeat(k, n), np.repeat(m, 2, 1), np.repeat(k, k), m.repeat([1, 0, 2], axis=0)
np.repeat(e, neg), np.repeat(e, i[1:2]), np.repeat(e, k[:0])
np.repeat(v, neg)
np.repeat(v, i)
np.repeat(k, k + np.int64(2**61))
np.repeat(x, 3), np.tile(k, n), np.tile(m, (2, 1, 2))
np.concatenate((v, k)), np.concatenate([m, mi], 1), np.concatenate((m, v), None)
np.concatenate(t), np.append(v, x), np.concatenate(([0], i))
np.concatenate((m, s), 1)
np.stack((v, w)), np.stack([m, mf], -1), np.vstack((m, k)), np.hstack((v, x))
np.hstack((m, m)), np.dstack((v, w)), np.column_stack((m.T, k))
np.pad(v, 2), np.pad(m, ((1, 0), (2, 3)), constant_values=7), np.pad(m, 4, "reflect")
np.pad(k, (5, 1), "wrap"), np.pad(m, 1, mode="edge")
m.shape, m.ndim, t.size, len(t), f.itemsize
f.dtype == np.float32, np.finfo(f.dtype).eps, np.iinfo(np.int16).max, m[0, 0].item(), mf.flags.c_contiguous
"""

ORDER = """
np.sort(vn), np.sort(m, 0), np.sort(mi, None), np.sort(z)
np.argsort(i), m.argsort(0), np.argsort(mi, kind="stable"), np.sort(e)
w.sort(); m.sort(0); None
np.searchsorted(np.sort(vn), vn), np.searchsorted(np.sort(i), 2, side="right"), np.searchsorted(np.sort(v), m)
np.digitize(v, [-1, 0, 2]), np.isin(i, k)
np.unique(vn), np.unique(mi, return_index=True, return_inverse=True, return_counts=True)
np.unique(e), np.unique(mi > 0, axis=1)
np.median(v), np.median(i[:8]), np.median(m, 0), np.median(t, (0, 2), keepdims=True)
np.median(vn), np.median(f), np.median(e)
np.diff(v), np.diff(m, axis=0), np.diff(i, n), np.diff(b), np.diff(u), np.diff(m, prepend=0), np.diff(t, axis=n)
np.bincount(k), np.bincount(u, v), np.bincount(k, minlength=6), np.bincount(b)
np.bincount(i)
np.bincount(np.array([2**63 - 2, n]))
~np.percentile(v, 30), np.quantile(m, [0, 0.5, 0.9], axis=1), np.percentile(i, x)
~np.quantile(f, 0.25), np.quantile(vn, 1.0)
~np.histogram(v), np.histogram(i, 4), np.histogram(m, 3, (-2, 2), weights=mf)
~np.histogram(v, [-3, 0, 1, 9], density=True), np.histogram(f, n), np.histogram(e)
np.histogram(vn)
~np.cov(m), np.cov(v, w), np.cov(m, rowvar=False, bias=True)
~np.cov(v), np.cov(m, fweights=k, aweights=abs(v[:4])), np.corrcoef(m)
~np.interp(vn, np.sort(v), w), np.interp(x, [0, 1, 3], k[:3])
~np.interp(m, np.sort(v), z, -1, 5), np.interp(v, w, f, period=4)
~np.convolve(v, k), np.convolve(k, v, "same"), np.correlate(z, z[:4])
~np.correlate(k, v, "same"), np.trapezoid(m, dx=x), np.polyval(k, v)
"""


@pytest.mark.parametrize("row", rows(ELEMENTWISE + INDEXING + REDUCTIONS + PRODUCTS + CREATION + SHAPES + ORDER))
def test_agrees_with_numpy(row):
    check_row(row)


@pytest.mark.linux("a C library whose frexp gives NaN and infinity the exponent 0, as Python's does")
def test_frexp_of_what_is_not_finite():
    check_row("np.frexp(vn)")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("np.loadtxt(v)", "`np.loadtxt` is not supported"),
        ("np.sort(v, order='x')", "`np.sort` does not support the keyword `order`"),
        ("v.sum(bogus=1)", "`v.sum` does not support the keyword `bogus`"),
        ("np.add(v, v, subok=False)", "`np.add` does not support the keyword `subok`"),
        ("v.byteswap()", "the attribute `byteswap` of float64[::1] is not supported"),
        ("np.sqrt(u)", "the dtype float16 is not supported"),
        ("v & v", "NumPy has no `bitwise_and` for float64 and float64"),
        ("m.sum(0, keepdims=yes)", "needs `keepdims` to be a constant"),
        ("m.reshape(-1, order='K')", "does not support order='K'"),
        ("v[0, 0]", "2 indices, for an array with 1 axes"),
        ("v.shape = (3, 3); v", "`.shape =` is supported only for an array that this function made"),
        ("a = v * 2; other = a; a.shape = (3, 3); other", "has no other name"),
        ("np.diag(m)[0] = 1; None", "read-only"),
        ("np.histogram(v, 'auto')", "with a named rule for the bins"),
    ],
)
def test_refuses_by_name(row, reason):
    function, arguments = from_row(row)
    assert reason in refusal(function, tuple(map(type_of, arguments())))


def test_statistics_that_skip_nan_take_a_number():
    snippet("np.nanmean(a.max()), np.nanstd(a[0]), np.nanvar(a[1])", "a = np.array([1.5, nan])", "a = np.ones(2)")


@pytest.mark.parametrize(
    "keys", ["np.arange(-8, 420) / 4", "np.arange(400)[::-1] / 4", "np.array([3, 3, nan, 99, 3.5])"]
)
def test_searchsorted_for_keys_in_any_order(keys):
    items = "np.arange(100.0)", "np.append(np.arange(300) // 3, [nan, nan])", "np.zeros(0)"
    snippet("np.searchsorted(a, v), np.searchsorted(a, v, 'right')", *(f"a = {a}; v = {keys}" for a in items))


@pytest.mark.parametrize("types", [("int64", "int64"), ("uint8", "int8"), ("uint64", "uint64"), ("bool", "int8")])
def test_isin_with_and_without_a_table(types):
    calls = [
        f"a = sample(1, (6, 7), '{types[0]}', wild=True); b = {b}"
        for b in (*(f"sample(2, 9, '{types[1]}', wild={wild})" for wild in (False, True)), f"np.ones(0, '{types[1]}')")
    ]
    snippet("np.isin(a, b), np.isin(a, b, invert=True), np.isin(a[0, 0], b)", *calls)


def test_arange_of_integers_is_exact():
    snippet(
        "np.arange(a, a + 5, 2, dtype=np.uint64), np.arange(a + 9, a, -3), np.arange(9.0, 2.0, -3.0, np.uint64)",
        "a = 2**60 + 1",
    )


def test_each_part_is_cast_by_itself_when_joining():
    call = "a = np.array([2**63 - 1], np.uint64); b = np.array([-(2**62) - 1])"
    snippet("np.concatenate((a, b), dtype=np.int64)", call)
    snippet("np.concatenate((a, b), dtype=np.uint64)", call)
    snippet("np.concatenate([b / 2 for _ in b], dtype=np.int64)", call)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_products_of_every_width(dtype):
    shapes = [(3, 5, columns) for columns in (1, 3, 4, 7, 8, 13, 21)] + [(8, 16, 8), (9, 16, 8), (2, 0, 9)]
    calls = [f"a = sample(1, ({m}, {k}), '{dtype}'); b = sample(2, ({k}, {n}), '{dtype}')" for m, k, n in shapes]
    snippet("a @ b + 0.0, a[::-1] @ b[:, ::-1] + 0.0, b.T @ a.T + 0.0, a @ b[::-1, 1:] + 0.0", *calls)


@pytest.mark.skipif(NumpyVersion(np.__version__) < "2.3.0", reason="NumPy itself reads what it has just stored")
def test_an_indexed_store_reads_its_operands_first():
    check_row("i[i] = i[::-1]; None")


def test_add_at_reads_its_operands_first():
    code = "expected = x + np.bincount(i, v, len(x)).astype(int); np.add.at(x, i, v); assert np.all(x == expected)"
    snippet(code + "; x[:] = 0", "x = np.array([1, 2, 3, 0]); i = x[:3]; v = x[1:]")


def test_rounding_an_array_without_axes_gives_a_number():
    snippet("np.round(a), a.round(1), np.round(a, -1)", "a = np.array(17)", "a = np.array(17.25)", "a = np.arange(3)")


@pytest.mark.parametrize(
    ("a", "low", "high"),
    [
        ("bool", "-1", "np.ones(4, np.int32)"),
        ("int8", "0.5", "np.float32(3)"),
        ("uint8", "300", "np.full(4, 400, np.int16)"),
        ("uint8", "300", "400"),
        ("int16", "np.uint16(1)", "np.float32(3)"),
        ("float32", "np.float64(0.1)", "1"),
        ("uint8", "True", "[3, 4, 5, 6]"),
    ],
)
def test_clip_promotes_its_three_operands_together(a, low, high):
    snippet(f"np.clip(a, low, {high}), np.clip(a[0], low, {high})", f"a = sample(0, 4, '{a}'); low = {low}")
