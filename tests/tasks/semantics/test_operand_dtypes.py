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


@pytest.mark.parametrize(
    "known",
    ["2**60 + np.arange(-1, 2)", "np.array([-1, 0, 2**60 + 1])", "2**60 + np.arange(40) * 1000", "np.array([-1])"],
)
def test_uint64_beside_int64_above_the_exact_floats(known):
    code = "np.isin(v, w), np.isin(w, v, invert=True), np.isin(v[0], w), np.setdiff1d(v, w), np.histogram(w, v[:2])"
    snippet(code, f"v = np.array([2**60 + 1, 2**60 + 2, 2**64 - 1, 5], np.uint64); w = {known}")


@pytest.mark.parametrize(
    "weights", ["np.uint64([2**53 + 1, 1])", "np.int64([2**53 + 1, 1])", "np.complex128([math.nan, 1])"]
)
def test_a_histogram_sums_its_weights_in_numpys_dtype(weights):
    snippet(
        "np.histogram(v, 2, weights=w), np.histogram(v, [0, 1, 2], weights=w)", f"v = np.arange(2.0); w = {weights}"
    )


@pytest.mark.parametrize(
    "code",
    [
        "np.interp([-1, 0, 0.5, 1, 2, math.nan], [0, 1], np.array([complex(math.inf, 1), complex(math.inf, k)]))",
        "np.nanmedian(np.array([[3e38, math.nan, 3e38, k]], np.float32), 1)",
        "np.fromiter(v, float, 1 - k)",
        "np.pad(v, 1, constant_values=10**20)",
        "np.select([v > 9], [[t * k for t in range(len(v))]])",
        "np.take_along_axis(v, v > 0, 0)",
        "v.sort(axis=None)",
        "np.gradient(a, axis=(1, -1))",
        "np.quantile(v, np.zeros((1, 1, 1)))",
        "np.searchsorted(v, k, sorter=v > 0)",
        "np.round(v[:1], out=o)",
        "np.nanvar(v, mean=a)",
        "np.median(a * math.nan, 0, out=o.astype(np.int64))",
    ],
)
def test_an_unusual_operand_gives_numpys_value_or_exception(code):
    snippet(code, call("float64"))


def test_integer_weights_stay_exact_in_a_long_histogram():
    snippet("np.histogram(w * 0, 1, weights=w)", "w = np.full(100_000, 10**11 + 1)")


def test_a_selection_of_floats_needs_no_memory():
    snippet("np.select([v > 5], [v]).sum()", call("float64"), group="loops")
