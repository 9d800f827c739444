"""The caller's `np.errstate`."""

import ctypes
import importlib
import sys

import numpy as np
import pytest

from support import loading
from support.compare import assert_same, compile_many, compiled
from support.tables import define
from support.threaded import parallel, probed

VECTOR = "(float64[::1],)"


def errors(function, *args):
    seen = set()
    with np.errstate(all="call", call=lambda words, bits: seen.add(words)):
        function(*args)
    return seen


def kernel_of(expression):
    return define(f"def kernel(a):\n    return {expression}\n")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_error_of_numpy_is_reported_and_ordinary_numbers_have_none(dtype):
    names = "sqrt log log2 log10 log1p exp exp2 expm1 sinh cosh arcsin arccos arccosh arctanh reciprocal".split()  # noqa: SIM905
    others = "1 / a", "a / a", "a * 1e30 * 1e30", "a ** 1.7", "a % a", "a.sum() / a[0]", "np.log(a[0])"
    functions = [kernel_of(code) for code in (*(f"np.{name}(a)" for name in names), *others)]
    kernels = compile_many([(function, f"({dtype}[::1],)") for function in functions])
    for function, kernel, name in zip(functions, kernels, (*names, *others), strict=True):
        for value in (0, 1, -1, 0.5, 2.5, -2.5, 2000, -2000):
            for a in (np.full(1, value, dtype), np.full(70, value, dtype)):
                expected, got = errors(function, a), errors(kernel, a)
                if sys.platform == "win32" and name in ("exp2", "expm1"):  # Windows' own are wrong about underflow.
                    expected, got = expected - {"underflow"}, got - {"underflow"}
                assert got >= expected and bool(got) == bool(expected), (name, value)


def test_what_numpy_does_not_compute_is_no_error():
    codes = [
        *(
            f"np.{call}, out=np.zeros_like(a), where=a > 0)"
            for call in ("divide(1, a", "divide(a, a", "log(a", "sqrt(a")
        ),
        "np.arctanh(a, out=np.zeros_like(a), where=np.abs(a) < 1)",
        "np.abs(a + 0j), 1 / (a + 1j), np.reciprocal(a + 1j)",
    ]
    functions, a = [*map(kernel_of, codes)], np.tile([0.5, 0, -1, 2], 20)
    for function, kernel in zip(functions, compile_many([(f, VECTOR) for f in functions]), strict=True):
        assert errors(kernel, a) == errors(function, a) == set()


def inverse(a):
    return 1 / a


def test_raise_follows_each_change_of_state():
    kernel, zeros = compiled(inverse, VECTOR), np.zeros(3)
    module = importlib.import_module(kernel.__module__)
    before = loading.live_blocks(module)
    for _ in range(2):
        assert np.isinf(kernel(zeros)).all()
        with np.errstate(divide="raise"), pytest.raises(FloatingPointError, match="divide by zero encountered in"):
            kernel(zeros)
        with np.errstate(all="raise", divide="ignore"):
            assert np.isinf(kernel(zeros)).all()
    assert loading.live_blocks(module) == before


def test_an_error_from_before_the_call_is_not_reported():
    kernel, ones, large = compiled(inverse, VECTOR), np.ones(3), 1e308
    with np.errstate(all="raise"):
        assert (large * 10, kernel(ones)[0]) == (np.inf, 1)


def test_a_handler_may_raise_or_be_missing():
    def handler(words, bits):
        raise KeyError(words, bits)

    for function in (inverse, compiled(inverse, VECTOR)):
        with np.errstate(divide="call", call=handler), pytest.raises(KeyError, match="'divide by zero', 1"):
            function(np.zeros(1))
        with np.errstate(divide="call", call=None), pytest.raises(NameError):
            function(np.zeros(1))


def quiet_logarithm(a):
    with np.errstate(divide="ignore"):
        return np.log(a)


def test_a_state_in_the_kernel_overrides_the_callers():
    kernel = compiled(quiet_logarithm, VECTOR)
    for a in (np.zeros(2), -np.ones(2)):
        assert errors(kernel, a) == errors(quiet_logarithm, a)


def test_pythons_own_floats_report_nothing():
    function = kernel_of("a * a, math.exp(-a)")
    with np.errstate(all="raise"):
        assert_same(compiled(function, "(float,)")(1e200), function(1e200))


@pytest.mark.parametrize("later", ["np.linalg.inv(np.eye(2) * b[1])", "np.sort(b)", "np.linalg.det(np.eye(2) * b[1])"])
def test_numpys_routines_keep_earlier_errors(later):
    function = define(f"def kernel(a):\n    b = 1 / a\n    return b, {later}\n")
    kernel = compiled(function, VECTOR)
    for a in (np.arange(2.0), np.ones(2)):
        assert errors(kernel, a) == errors(function, a)


@pytest.mark.linux("libm.so.6")
def test_a_matrix_product_that_clears_the_flags_keeps_earlier_errors():
    """NumPy's loop does that on Apple's CPUs, where Accelerate sets them for no reason. This one stands in for it."""
    address, place = ctypes.c_void_p, np.matmul.types.index("dd->d")
    loop_type = ctypes.CFUNCTYPE(None, address, address, address, address)
    loops = ctypes.POINTER(address).from_address(id(np.matmul) + 32)  # PyUFuncObject's `functions`
    original, calls = loops[place], []

    @loop_type
    def clearing(*arguments):
        loop_type(original)(*arguments)
        calls.append(ctypes.CDLL("libm.so.6").feclearexcept(-1))

    loops[place] = ctypes.cast(clearing, address)
    try:
        kernel = compiled(kernel_of("1 / a, a @ a"), "(float64[:, ::1],)")
        assert errors(kernel, np.eye(100)) == {"divide by zero"}
    finally:
        loops[place] = original
    assert calls == [0]


def test_an_error_on_another_thread_is_reported(monkeypatch):
    monkeypatch.setenv("KERNELYARD_NUM_THREADS", "2")
    kernel = compiled(probed("a", "a[i] = 1 / a[i]", bounds="len(a)"), VECTOR, parallel())
    for place in range(0, 400_000, 20_000):
        a = np.ones(400_000)
        assert errors(kernel, a) == set()
        a[place] = 0
        assert errors(kernel, a) == {"divide by zero"}
    assert kernel(a)[0], "the loop was not split"
