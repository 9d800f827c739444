"""`scipy.special` against SciPy itself, and its ufuncs to the last bit."""

import numpy as np
import pytest
from scipy import special

from support.compare import agree, compile_many, compiled, refusal, same, type_of
from support.layouts import layouts
from support.stages import check_stages
from support.tables import define

X = np.array([0.3, -1.5, 0.0, 2.0, 7.25, np.inf, np.nan])


def kernel(code, parameters="x"):
    *statements, last = code.split("; ")
    body = "; ".join([*statements, "return " + last])
    return define(f"from scipy import special as sp\ndef kernel({parameters}):\n    {body}\n")


@pytest.mark.parametrize("group", ["scalar", "numpy"])
def test_numbers(group):
    code = (
        "sp.erf(x), sp.digamma(n), sp.jv(n, np.float32(x)), sp.eval_legendre(n, x), sp.airy(x), sp.expm1(True), "
        "sp.wofz(x * 1j), sp.sici(np.complex64(x)), sp.betainc(2, n, x), sp.gammaln(np.int16(n))"
    )
    same(kernel(code, "x, n"), None, *((float(x), n) for x in X for n in (3, -1)), group=group)


def test_arrays():
    code = "sp.gammaln(x), sp.xlogy(x[:, None], k), sp.expit(x.astype(np.float32)), sp.jv(2, x * 1j), sp.ellipj(x, 0.5)"
    same(
        kernel(code, "x, k"),
        "(float64[:], int32[::1])",
        *((x, np.arange(n, dtype="i4")) for x in (X, X[:0]) for n in (3, 1)),
    )


def test_broadcasting_and_memory_order():
    function, values = kernel("sp.beta(x, y), sp.erfc(x)", "x, y"), np.arange(24.0).reshape(2, 3, 4) / 7
    others = values[0], values[0].T.copy().T, values[0, :1], values[0, :, :1], values[0, :2]
    calls = [lambda x=x, y=y: (x, y) for x in [*layouts(values), values[:, :1]] for y in others]
    agree(compiled(function, "(float64[:, :, :], float64[:, :])"), function, *calls, orders=True)


def test_out():
    code = "sp.erf(x, out=y); sp.fresnel(x[::-1], x, None); sp.ndtr(0.5, y[:2]), sp.erf(x, dtype='f4')"
    same(kernel(code, "x, y"), None, (X, np.ones(7, np.float32)), (X, np.ones(6, np.float32)))


def test_a_function_as_an_argument_in_a_loop():
    function = define(
        "from scipy.special import erfinv, i0\n"
        "def fill(f, x):\n    for k in range(len(x)):\n        x[k] = f(x[k])\n"
        "def kernel(x):\n    fill(erfinv, x)\n    fill(i0, x)\n"
    )
    same(function, None, (X,), group="loops")


def test_scipys_own_errstate_raises_once_the_kernel_has_ended():
    function = kernel("sp.gammaln(x), sp.gammaln(x[0])")
    made = compiled(function, "(float64[::1],)")
    with special.errstate(singular="raise"):
        agree(made, function, (np.array([1.0, 0.0]),), (np.array([0.0, 1.0]),), (np.array([1.5]),))


def test_an_earlier_floating_point_error_is_still_reported():
    made = compiled(kernel("y = 1 / x; sp.erf(y), sp.erf(y[0])"), "(float64[::1],)")
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        made(np.zeros(2))


@pytest.mark.parametrize("signature", ["(float,)", "(float64,)"])
def test_a_numpy_scalar_converts_only_if_the_answer_is_the_same(signature):
    function = kernel("sp.erf(x), sp.round(x), sp.expm1(x)")
    made = compiled(function, signature)
    agree(made, function, (np.float64(0.5),), (np.int64(2),), (0.5,))
    with pytest.raises(TypeError):
        made(np.float32(0.5))


def test_refusals():
    assert "`sp.bernoulli` is not supported" in refusal(kernel("sp.bernoulli(x)"), "(float64[:],)")
    assert "no `erfinv` for complex" in refusal(kernel("sp.erfinv(x)"), "(complex,)")
    assert "`sp.erf` allocates" in refusal(kernel("sp.erf(x)[0]"), "(float64[:],)", "loops")


def test_the_interpreter_runs_them():
    check_stages(kernel("sp.sici(x), sp.jv(x[:, None], x), sp.airy(x[0] * 1j), sp.eval_chebyt(3, x[1])"), lambda: (X,))


@pytest.mark.slow
def test_every_loop_of_every_ufunc():
    jobs = []
    for name, ufunc in vars(special).items():
        # SciPy itself never returns from some spheroidal functions of these arguments.
        if isinstance(ufunc, np.ufunc) and not name.startswith(("_", "obl_", "pro_")):
            loops = [codes.partition("->")[0] for codes in ufunc.types if not {*codes} & {*"gG"}]
            names = ", ".join(f"x{code}" for code in sorted({*"".join(loops)}))
            calls = [f"sp.{name}({', '.join(f'x{code}' for code in codes)})" for codes in loops]
            calls.append(f"sp.{name}({', '.join(f'x{code}[0].item()' for code in loops[-1])})")
            arguments = tuple(np.array([2, 1, 0.5]).astype(code) for code in sorted({*"".join(loops)}))
            jobs.append((kernel(", ".join(calls), names), arguments))
    kernels = compile_many([(function, tuple(map(type_of, arguments))) for function, arguments in jobs])
    for made, (function, arguments) in zip(kernels, jobs, strict=True):
        agree(made, function, arguments)


@pytest.mark.parametrize(
    "code",
    [
        "sp.spherical_jn(n, a), sp.jvp(n, 0.5, 2), sp.zeta(a[0] + 1), sp.polygamma(n, 1.5), sp.factorial([n, 3])",
        "sp.logsumexp(a), sp.logsumexp(a, 0, return_sign=True), sp.softmax(a, axis=1), sp.comb(5, n)",
    ],
)
def test_functions_that_scipy_writes_in_python(code):
    function, matrix = kernel(code, "a, n"), np.arange(1.0, 7.0).reshape(2, 3)
    calls = [lambda a=a, n=n: (a, n) for a, n in ((matrix, 2), (matrix.T, 3), (matrix[:, ::2], 9))]
    agree(compiled(function, "(float64[:, :], int)"), function, *calls, rtol=1e-14, orders=True)


def test_exact_counts_are_refused():
    assert "does not support `exact`" in refusal(kernel("sp.comb(x, 2, exact=True)"), "(int,)")
