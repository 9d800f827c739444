"""NumPy's functions and keywords, a line each, on operands of several dtypes, layouts and sizes."""

import pytest

from support.snippets import snippet


def operands(dtype, rows=4, columns=5, layout="{}"):
    def array(seed, *shape):
        return layout.format(f"sample({seed}, {shape}, '{dtype}')")

    return (
        f"v = {array(1, columns)}; w = {array(2, columns)}; m = {array(3, rows, columns)}; "
        f"p = {array(4, columns, rows)}; t = {array(5, 2, rows, columns)}; "
        f"q = {array(6, columns, columns)} + 30 * np.eye({columns}, dtype='{dtype}'); "
        f"at = np.array([2, 0, -1, 2]); n = {columns}; k = 2; x = 1.5"
    )


FLOATS = operands("float64")
OTHERS = [
    operands("int32"),
    operands("int32", 1, 1),
    operands("int32", 0, 0),
    operands("float32", 3, 37, "np.asfortranarray({})[::-1]"),
]

ELEMENTWISE = """
    np.exp(m) + np.log1p(np.abs(m)) - np.expm1(v); np.sin(m) * np.cos(v) + np.tan(v); np.arctan2(m, v), np.hypot(m, v)
    np.log2(m), np.log10(m), np.exp2(v), np.cbrt(v); np.sinh(v), np.cosh(v), np.arcsin(v), np.arccos(v), np.arctanh(v)
    np.power(np.abs(m), x), m ** 3, np.abs(m) ** 0.5, 2.0 ** m; np.deg2rad(v), np.rad2deg(v); np.logaddexp(v, w)
    np.round(m / 3, 2), (m / 3).round(); np.clip(m, -1, 1), m.clip(0, None), np.clip(m, None, v); np.where(m > 0, m, 0)
    np.where(m > 0); np.nan_to_num(v / w); np.isclose(v, w), np.allclose(v, w), np.array_equal(v, v); np.divmod(m, 2)
    (m + 1j * v).conj().imag, np.abs(m * 1j), np.angle(v + 1j); np.exp(1j * v) / (2 + 1j)
    m.astype(np.float32).dtype == v.dtype; np.add(v, w, v); np.multiply(m, 2, out=m); np.add(v, w, dtype=np.float64)
    np.negative(v, out=w[::-1]); np.add.outer(v, w), np.minimum.outer(m, v)
    np.add.reduce(m), np.maximum.reduce(m, axis=1); np.add.accumulate(v); np.logical_and.reduce(m > 0, axis=None)
    np.gcd(at, 6), np.lcm(at, 4); np.heaviside(v, 0.5); (m > 0) & ~(m > 1) | (v == 0)
"""
INDEXING = """
    t[1], t[..., 0], t[:, None, ::-2], t[1, 0, 0]; m[m > 0]; m[:, v > 0]; v[at], m[at], m[:, at]; m[at, at]; t[0, :, at]
    t[:, at[:, None], at]; v[[0, 1]], m[[0, 1], 1:]; v[np.argsort(v, kind="stable")]; np.take(v, at); m[m < 0] = 0
    m[m > 0] *= 2; m[:, at] = 7; m[at, at] = at; v[v > 0] = w[v > 0]; m[...] = v; m[0] = m[-1] = w
    m[:, 0], m[:, 1] = m[:, 1], m[:, 0]; m.fill(3); v[:] = 1; m[1:, ::2] += 1; v[:2] = 1, 2; v[:2] = [3, 4]
    np.fill_diagonal(q, 0); m[np.arange(len(m)), m.argmax(axis=1)]; m[np.nonzero(m)]; m[slice(1, None), k]
"""
REDUCTIONS = """
    m.sum(), m.sum(0), m.sum(axis=-1, keepdims=True); t.sum(axis=(0, 2)), t.sum(axis=()); m.sum(dtype=np.float32)
    m.sum(axis=2); m.sum(axis=k - 1); m.prod(axis=0), np.prod(v); m.min(), m.max(axis=0), np.amax(t, axis=(1, 2))
    m.mean(), t.mean(axis=1); m.var(), m.std(axis=0, ddof=1), np.var(t, axis=(0, 1), keepdims=True); np.ptp(m)
    m.any(), m.all(axis=1), np.any(m > 1, axis=0); m.argmin(), m.argmax(axis=0), np.argmax(t, -1, keepdims=True)
    m.cumsum(), m.cumsum(axis=1), np.cumprod(m, axis=0); np.count_nonzero(m), np.count_nonzero(m, axis=0)
    np.nansum(m / v), np.nanprod(v / v), np.nanmean(m / m, axis=0); np.nanmin(m / m), np.nanmax(m / v, axis=1)
    np.nanvar(m / m), np.nanstd(m * v / v, axis=1, ddof=1); np.nanargmax(v * v / v), np.nanargmin(m * v / v, axis=1)
    np.nancumsum(v / v), np.nancumprod(m / m, axis=0); np.average(v, weights=w * w + 1); np.trace(q)
    sum(v), min(v), max(v), any(v > 0), all(v > 0); float(sum(a * a for a in v)); m.max(initial=0)
"""
ALGEBRA = """
    v @ w, m @ v, v @ p, m @ p; t @ p, t @ v, m @ t.transpose(0, 2, 1); m @ m; np.dot(v, w), m.dot(p), np.dot(2, v)
    np.dot(t, p); np.outer(v, m), np.inner(v, w), np.vdot(v, w); np.matmul(m, p); q @= q; m.T @ m; m[:, ::2] @ p[::2]
    np.linalg.norm(v), np.linalg.norm(m), np.linalg.norm(m, axis=1); np.linalg.norm(v, 1), np.linalg.norm(v, np.inf)
    np.linalg.solve(q, v), np.linalg.solve(q, p); np.linalg.solve(0 * q, v); np.linalg.inv(q); np.linalg.inv(m)
    np.linalg.det(q[:4, :4]); np.linalg.cholesky(q); np.linalg.cholesky(-1.0 * q); np.linalg.inv(np.stack((q, q.T)))
    np.cross(v[:3], w[:3])
"""
CREATION = """
    np.zeros((k, n)), np.ones([k, n], np.int8), np.full(n, x), np.full((k, k), k); np.zeros(n - 9)
    np.zeros(m.shape, m.dtype); np.zeros_like(m), np.ones_like(v, dtype=bool), np.full_like(m, 2)
    np.empty_like(t).shape, np.ndarray((k, n), dtype=v.dtype).shape; np.array([1, x, k]), np.array(((1, 2), (k, n)))
    np.array([v, w]), np.array(m, dtype=float); np.array(x), np.asarray(v) is v
    np.ascontiguousarray(p.T), np.copy(m), np.asfortranarray(m)
    np.arange(n), np.arange(n, 0, -k), np.arange(0, x, 0.25); np.arange(n, dtype=v.dtype)
    np.linspace(0, x, n), np.linspace(-1, 1, n, endpoint=False); np.linspace(0, 1, n, dtype=np.float32)
    np.eye(n), np.eye(k, n, 1), np.identity(k, dtype=v.dtype); np.mgrid[0:k, 0:n]; np.mgrid[0:1:5j]; np.meshgrid(v, at)
    np.meshgrid(v, w, indexing="ij"); np.diag(v), np.diag(m), np.diag(v, -1), np.diag(m, k)
    np.triu(m), np.tril(t, -1), np.triu(q, k=k); np.fromfunction(lambda i, j: i * j, (k, n))
    np.zeros((k, n), order="F").T.ravel()
"""
SHAPES = """
    m.reshape(-1), t.reshape(2, -1), np.reshape(m, (n, -1)); m.reshape(7, 3); m.T.reshape(m.shape)
    m.ravel(), m.T.flatten(); t.T, t.transpose(1, 0, 2), np.transpose(t, (2, 0, 1)), t.swapaxes(0, -1)
    np.moveaxis(t, 0, -1); np.expand_dims(m, 1), np.squeeze(m[:, None], axis=1)
    np.flip(t), np.flip(m, 1), np.fliplr(m), np.flipud(m)
    np.roll(m, k), np.roll(m, -7, axis=1), np.roll(m, (1, 2), axis=(0, 1)); np.repeat(v, k), m.repeat(2, axis=0)
    np.repeat(at, at + 1); np.tile(v, k), np.tile(m, (2, 1)), np.tile(v, (k, k))
    np.concatenate((v, at, w)), np.concatenate([m, p.T], axis=1); np.concatenate((m, p))
    np.stack((v, w)), np.stack([m, m], axis=-1); np.hstack((v, w)), np.vstack((m, v)), np.column_stack((v, w))
    np.dstack((m, m)); np.append(v, x); np.broadcast_to(v, m.shape) + 0; np.atleast_2d(v)
    m.shape, m.size, m.ndim, len(m), m.itemsize
"""
ORDER = """
    np.sort(v), np.sort(m, axis=0), np.sort(m, axis=None); m.sort(); np.sort(v / v); np.argsort(m, kind="stable")
    np.searchsorted(np.sort(v), w), np.searchsorted(np.sort(v), x, side="right")
    np.nonzero(m), np.flatnonzero(m), np.argwhere(m); np.unique(m); np.unique(m, return_counts=True)
    np.unique(v, return_index=True, return_inverse=True); np.unique(v / v)
    np.diff(v), np.diff(m, 2), np.diff(m, axis=0); np.median(v), np.median(m), np.median(t, axis=1); np.median(v / v)
    np.bincount(at + 1), np.bincount(at + 1, at, minlength=n); np.bincount(at)
    np.histogram(m), np.histogram(v, 3, (-1, 1)); np.histogram(v, bins=np.arange(-3, 4), weights=w)
    np.histogram(m, 4, density=True); np.cov(t[:, 0]), np.cov(v, w), np.cov(t[:, 0].T, rowvar=False)
    np.corrcoef(t[:, 0])
    np.interp(m, np.arange(n), v), np.interp(x, np.arange(n), v, left=0, right=1); np.percentile(v, 30)
    np.convolve(v, w); np.digitize(v, np.arange(3))
"""
LISTS = """
    [a * 2 for a in v if a > 0]; np.array([i * j for i in range(n) for j in range(i)], dtype=int)
    np.array([[a, -a] for a in at]); list(range(n))[::-2], [0.0] * k + [x], k in [1, 2]; sorted([k, n, 3])
    np.array([row.sum() for row in t]); np.stack([v * i for i in range(k)]); [k, n][n]; len([a for a in v]), sum([x, x])
"""
STATEMENTS = [
    "c = m.copy()\nc.shape = (c.size,)\nc",
    "c = m.copy()\nc.reshape(-1)[:1] = 99\nc.T[-1:] = 7\nc",
    "found = []\nfor i in range(n):\n    found.append(i * x)\nlast = found.pop()\nfound[0] = last\nnp.array(found)",
    "stack = [n]\nwhile stack:\n    k += 1\n    if (top := stack.pop()) > 1:\n        stack.append(top // 2)\nk",
    "rows = []\nfor row in m:\n    rows.append(row * 2)\nrows",
]

TABLES = (ELEMENTWISE, INDEXING, REDUCTIONS, ALGEBRA, CREATION, SHAPES, ORDER, LISTS)
CODE = [code.strip() for table in TABLES for line in table.strip().splitlines() for code in line.split(";")]
CODE += STATEMENTS


@pytest.mark.slow
@pytest.mark.parametrize("code", CODE)
def test_on_float64(code):
    snippet(code, FLOATS, orders=True, rtol=1e-12, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("code", CODE)
def test_on_other_operands(code):
    snippet(code, *OTHERS, orders=True, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("code", ["np.stack((a, a[0]), 2)", "np.stack((a, a[1:]), 5)", "np.stack((a, a), 5)"])
def test_stack_checks_the_shapes_before_the_axis(code):
    snippet(code, "a = np.ones((3, 4))")
