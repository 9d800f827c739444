"""Kernels whose answers depend on the Python or the NumPy that builds them. `tests/check-environment` runs these."""

import itertools
import math

import pytest

from support.compare import compile_many
from support.snippets import snippet
from support.tables import check_row, rows

PARTS = [0.0, -0.0, 1.5, -2.0, 1e200, 1e-200, math.inf, -math.inf, math.nan]
COMPLEX = [complex(*parts) for parts in itertools.product(PARTS, PARTS)]


def arithmetic(x, y, how):
    return x + y if how == 0 else x - y if how == 1 else x * y if how == 2 else x / y


def whole_power(z, n):
    return z**n


def square(z):
    return z**2


def outcome(function, *args):
    """The text shows the signs of zeros, and tells a NaN in one part from a NaN in the other."""
    try:
        return repr(function(*args))
    except (ArithmeticError, ValueError) as error:
        return type(error)


def test_complex_arithmetic():
    numbers = {"complex": COMPLEX, "float": PARTS, "int": [0, -3], "bool": [False, True]}
    cases = [
        (arithmetic, f"({x}, {y}, int)", (numbers[x], numbers[y], range(4)))
        for x, y in itertools.product(numbers, repeat=2)
        if "complex" in (x, y)
    ]
    cases += [(whole_power, "(complex, int)", (COMPLEX, range(-3, 6))), (square, "(complex,)", (COMPLEX,))]
    for kernel, (function, _, choices) in zip(compile_many([case[:2] for case in cases]), cases, strict=True):
        for args in itertools.product(*choices):
            assert outcome(kernel, *args) == outcome(function, *args), args


# A row holds only one thing that some NumPy refuses, since the exception would hide the rest.
NUMPY = """
np.count_nonzero(v), np.count_nonzero(mi, 0), np.count_nonzero(b, keepdims=True), u * np.count_nonzero(b)
np.clip(u, -1, 300)
np.clip(u, neg, n * 200), u.clip(neg)
np.clip(u, 2, 100), np.clip(u, -1, 2.5)
np.clip(v, None, None)
np.clip(v, min=0)
np.nonzero(np.array(x))
r = np.round(i); r += 1; q = mi.round(n); q += 1; p = np.round(k, neg); p += 1; None
~np.cov(m[:1], m[1:2], rowvar=False, ddof=0)
~np.cov(m[:, :1], m[:1, :3], rowvar=False)
np.bincount(u.astype(np.uint64))
np.unique(mi > 0, return_inverse=True, axis=1), np.unique(t, return_inverse=True, axis=-2)
np.unique(i, sorted=True)
np.linalg.norm(e, np.inf)
np.linalg.norm(m[:, :0], 1)
np.floor(i), np.ceil(k), np.trunc(n)
~np.quantile(f, 0.3), np.quantile(f, np.float64(0.3)), np.quantile(f, [0.3]), np.quantile(u, np.float32(0.3))
~np.percentile(f, 30), np.percentile(f, u[:1]), np.percentile(f, i[0]), np.percentile(mi, np.float32(30))
np.quantile(1 / abs(i), 1), np.quantile(f, k[1]), np.quantile(u, [0, 1]), np.quantile(vn, 0)
np.interp(e, e, e)
m[:0, u]
m[:0, u] = 1; m[1:, k] = 2; None
m[:1, u]
np.cross(v[:2], m.T), np.cross(m.T, v[:n])
np.cross(np.array([x, y]), np.array([y, 1]))
np.cross(v[:4], v[:4])
"""


@pytest.mark.parametrize("row", rows(NUMPY))
def test_numpy_function(row):
    check_row(row)


BASES = {
    "float32": "[-0.0, -inf, 4, nan]",
    "complex128": "[complex(inf, 1), 4]",
    "int8": "[100, -3]",
    "bool": "[True, False]",
}
EXPONENTS = "2", "2.0", "0.5", "np.int64(2)", "np.float32(2)", "np.float64(0.5)", "np.float64(0)", "np.float32(-1)"


@pytest.mark.parametrize("dtype", BASES)
def test_power_with_a_constant_exponent(dtype):
    powers = ", ".join(f"a ** {exponent}" for exponent in EXPONENTS if dtype[0] in "fc" or "float32" not in exponent)
    snippet(powers, f"a = np.array({BASES[dtype]}, '{dtype}')", rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "kind"),
    [
        *itertools.product(["float32"], ["float", "np.float32", "np.float64"]),
        *itertools.product(["int8", "bool"], ["int", "float", "np.int64"]),
        ("complex128", "int"),
    ],
)
@pytest.mark.parametrize("code", ["a ** y, np.power(a, y)", "a **= y"])
def test_power_with_any_exponent(code, dtype, kind):
    # When it refuses a negative exponent, NumPy may have stored uninitialised memory in `a`.
    exponents = (2, 0.5, 1, 0, 3) if kind == "np.int64" else (2, -1, 0.5, 1, 0, 3)
    calls = [f"a = np.array({BASES[dtype]}, '{dtype}'); y = {kind}({y})" for y in exponents]
    snippet(code, *calls, rtol=1e-6)


@pytest.mark.parametrize(
    "items",
    [
        "x, y, -x",
        "x, 1, -x",
        "1, x, y, True, -x",
        "x, y, np.float64(y), -x, y",
        "x, y, y * 1j, -x, y, x * 1j, y * 1j, -x * 1j",
        "x, y, math.inf, y",
    ],
)
def test_sum_rounds_as_python_does(items):
    code = f"items = {items}\nsum(items), sum(item for item in items), sum([items[k] for k in range(n)], y)"
    snippet(code, *(f"x, y, n = 1e100, 1.0, {n}" for n in (0, 3)), "x, y, n = 0.1, 0.7, 2")


def test_sum_of_a_loop():
    code = "sum(0.1 * k for k in range(n)), sum(a), sum(float(v) for v in a), sum(r for r in a.reshape(1, -1))"
    snippet(code, "n = 100; a = np.full(10, 0.1)", "n = 0; a = np.zeros(0)")
