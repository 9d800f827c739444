"""Arguments for which the obvious way to compute one of NumPy's functions is not NumPy's."""

import numpy as np
import pytest

from support.compare import compiled
from support.snippets import snippet
from support.tables import check_row, from_row, rows


def calls(names, *values):
    return ["; ".join(map("{} = {}".format, names.split(), each.split())) for each in values]


def test_arange_with_a_step_that_dwarfs_its_span():
    values = "0.0 1.0 inf", "0.0 -1.0 inf", "0.0 1.0 -inf", "2.0 1.0 -inf", "0.0 0.0 inf", "0.0 1e-320 1e300"
    refused = "0.0 inf inf", "0.0 -inf 1.0", "0.0 0.0 nan", "0.0 1.0 0.0"
    snippet("np.arange(a, b, c)", *calls("a b c", *values, *refused, "-0.0 1.0 0.5"))


@pytest.mark.parametrize(
    "values",
    [
        ("np.int8(-100) np.int8(100) 1", "np.int8(100) np.int8(-100) 50", "np.int8(1) np.int8(9) 3"),
        ("np.uint8(5) np.uint8(2) 100", "np.uint8(5) np.uint8(2) -1", "np.uint8(1) np.uint8(2) 0"),
        ("np.uint8(250) 300 10", "np.uint8(5) 2 -1", "np.uint8(5) 9 2"),
        ("np.uint8(250) np.int64(300) 10", "np.uint8(250) np.int64(255) 300", "np.uint8(5) np.int64(2) -1"),
        ("-1 np.uint8(3) 1", "1 np.uint8(3) 1", "-1 np.uint64(3) 1", "1 np.uint64(3) 1"),
        ("0 2**62+1 2**61", "9 0 -4", "0 1 0", "np.int64(-2**63) np.int64(2**63-1) 1"),
    ],
)
def test_arange_computes_in_the_types_of_its_arguments(values):
    snippet("np.arange(a, b, c)", *calls("a b c", *values))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint64", "float32"])
def test_the_first_two_items_of_arange_must_fit(dtype):
    values = "250 260", "255 260", "127 130", "0.5 3", "np.int64(255) 260", "np.int64(120) 130", "np.float64(300) 302"
    snippet(f"np.arange(a, b, dtype=np.{dtype})", *calls("a b", *values))


@pytest.mark.parametrize("samples", ["sample({}, {}, 'float64')", "sample({}, {}, 'float64', wild=True)"])
@pytest.mark.parametrize("order", ["{}", "np.sort({})", "np.sort({})[::-1].copy()", "np.r_[-9, {}, 9]"])
def test_interp_with_samples_in_any_order(samples, order):
    points = "x = np.r_[sample(1, 200, 'float64'), np.linspace(-5, 5, 200), nan, inf]"
    tables = [
        f"xp = {order.format(samples.format(n, n))}; fp = np.arange(len(xp)) ** 1.5" for n in (1, 2, 3, 5, 11, 70)
    ]
    code = "np.interp(x, xp, fp), np.interp(xp, xp, fp, -1, -2), [np.interp(p, xp, fp) for p in x]"
    snippet(code, *(f"{points}; {table}" for table in tables), rtol=1e-12)


def test_only_the_first_power_of_a_matrix_is_itself():
    matrices = "np.array([[1.0, 2], [3, 5]])", "np.array([[inf, 1], [1, 1]])"
    powers = [f"a = {a}; n = {n}" for a in matrices for n in range(7)] + [f"a = {matrices[0]}; n = -3"]
    snippet("b = np.linalg.matrix_power(a, n); b += 1; b", *powers, rtol=1e-12)


def test_a_negative_power_of_integers_is_of_floats():
    powers = [f"a = np.array([[1, 2], [3, 5]]); n = {n}" for n in range(-2, 4)]
    snippet("b = np.linalg.matrix_power(a, n); b[0] = 7; b * 2", *powers, rtol=1e-12)
    snippet("np.linalg.matrix_power(a, n) & 1", *powers)


def test_digitize_takes_the_direction_from_the_first_bins_that_differ():
    bins = "[1.0, 1, 2]", "[2.0, 2, 1]", "[1.0, 1]", "[nan, 0, 2]", "[0, 1, nan]", "[0.0, 2, 1]", "[0, nan, 2]", "[]"
    snippet("np.digitize(np.arange(3), b)", *(f"b = np.array({b})" for b in bins))


def test_a_triangle_of_negative_size_is_empty():
    snippet("np.tri(n), np.tri(2, n), np.triu_indices(n), np.tril_indices(2, 0, n)", "n = -1", "n = 3")


def test_a_weight_that_is_not_finite_spoils_the_later_bins():
    weights = "[1, nan, 1, 1]", "[inf, 1, 1, 1]", "[1, 1, inf, 1]", "[1, 1, 1, nan]", "[1.0, 2, 3, 4]"
    code = "np.histogram(np.array([-5, 1.5, 0.5, 9]), [0, 1, 2, 3], weights=w)"
    snippet(code, *(f"w = np.array({w})" for w in weights))


OTHERS = """
np.digitize(z, k[1:3])
np.interp(z, k[1:3], k[:2])
np.gradient(b)
np.percentile(m[:0, :0], 10, axis=0)
np.mgrid[c:1:3j], np.mgrid[0:c:3j, 0:1:2j]
math.trunc(x), math.trunc(n), math.trunc(v[1]), math.trunc(yes)
math.trunc(f[0])
math.trunc(i[0])
"""


@pytest.mark.parametrize("row", rows(OTHERS))
def test_operands_of_an_unusual_type_or_size(row):
    check_row(row)


def test_in_a_loop_a_cross_product_whose_rank_depends_on_the_lengths_raises():
    kernel = compiled(from_row("[np.cross(v, w) for _ in v]")[0], "(float64[:], float64[:])")
    with pytest.raises(ValueError, match=r"depends on its lengths|incompatible dimensions"):
        kernel(np.ones(2), np.ones(2))


@pytest.mark.parametrize("call", ["median(a,", "nanmedian(a,", "quantile(a, 0.25,", "percentile(a, 25,"])
def test_overwrite_input_gives_the_same_statistic(call):
    snippet(f"a = v.copy(); np.{call} overwrite_input=True)", "v = sample(1, 9, 'float64')")
