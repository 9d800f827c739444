"""NumPy's functions, where the dtype of a lesser argument or of `out` has a say in the answer."""

import pytest

from support.snippets import snippet

TABLE = "np.array([[200, 100, 3, 250], [7, 255, 1, 9], [128, 64, 32, 16]])"


def call(dtype, other=None):
    return f"a = {TABLE}.astype('{dtype}'); v = {TABLE}[1].astype('{dtype}'); o = np.ones(4, '{other or dtype}'); k = 3"


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize(
    "code",
    [
        "np.select([v > 9, v < 5], [v, k])",
        "np.select([v > 9, v < 5], [v, 0.1]), np.select([v > 9], [v], -1), np.select([v > 9], [v / 2], 10**20)",
        "np.var(v, mean=0), np.std(v, mean=k), np.nanvar(a, 0, mean=np.arange(4))",
        "np.pad(v, 1, constant_values=-1), np.pad(v, 1, constant_values=300)",
        "np.kron(k, v[0]), np.argwhere(v[0]), np.argwhere(k - 3), np.linspace(v, 0, k - 2, retstep=True)",
    ],
)
def test_python_numbers_beside_an_array(code, dtype):
    snippet(code, call(dtype), rtol=1e-6)


@pytest.mark.parametrize(("dtype", "other"), [("uint8", "uint8"), ("uint8", "float64"), ("float64", "int64")])
@pytest.mark.parametrize(
    "code",
    [
        *(f"np.{name}(a[:2], 0, out=o)" for name in ("mean", "var", "std", "nanmean", "nanstd", "median", "argmax")),
        "np.quantile(a, 0.3, 0, out=o)",
        "np.quantile(a, 0.3, 0, out=o, method='lower')",
        "np.round(v, -1, out=o)",
        "np.take(v, [3, 2, 1, 0], out=o)",
        "np.cov(a, dtype=o.dtype)",
    ],
)
def test_a_result_of_another_dtype(code, dtype, other):
    snippet(f"try:\n    return {code}\nexcept TypeError:\n    return None", call(dtype, other), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["uint8", "uint64"])
def test_an_unsigned_offset_or_length(dtype):
    code = "np.eye(3, k=n), np.unravel_index(5, (n + 1, n + 2)), np.diag(np.ones(2), m)"
    snippet(code, f"n = np.{dtype}(1); m = np.uint8(2)")


def test_weights_follow_the_order_of_the_axes():
    for axes in "(1, 0)", "(0, 1)", "None":
        snippet(f"np.average(a, {axes}, a.T + 1)", call("float64"), rtol=1e-12)


def test_ddof_and_correction_exclude_each_other():
    snippet("np.var(v, ddof=k, correction=1)", call("float64"), f"{call('float64')}; k = 0", rtol=1e-12)
