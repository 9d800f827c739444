"""`np.fft` against NumPy itself."""

import platform

import numpy as np
import pytest

from support.compare import agree, compiled, refusal
from support.layouts import broadcast_layouts, layouts
from support.stages import check_stages
from support.tables import define

_random = np.random.default_rng(5)


def kernel(code, parameters="a"):
    *statements, last = code.split("; ")
    return define(f"ft = np.fft\ndef kernel({parameters}):\n    {'; '.join([*statements, 'return ' + last])}\n")


def normal(*shape, dtype="float64"):
    values = _random.normal(size=shape) * 4
    return (values + 4j * _random.normal(size=shape) if "complex" in dtype else values).astype(dtype)


def check(code, signature, *calls, parameters="a"):
    # On Arm, NumPy's compiler fuses products and sums in one way for a single row and in another for several.
    tolerance = 0 if platform.machine() == "x86_64" else 1e-4 if "32" in signature or "x64" in signature else 1e-12
    function, factories = kernel(code, parameters), [call if callable(call) else lambda c=call: c for call in calls]
    agree(compiled(function, signature), function, *factories, rtol=tolerance, atol=tolerance, orders=True)


def sweep(*values):
    return [values[0], *(pytest.param(value, marks=pytest.mark.slow) for value in values[1:])]


@pytest.mark.parametrize("dtype", ["float32", *sweep("complex128", "float64", "complex64", "int8", "int64", "boolean")])
@pytest.mark.parametrize("names", ["fft ifft", "rfft ihfft", "irfft hfft"])
def test_vectors(names, dtype):
    if "complex" in dtype and names.startswith("rfft"):
        pytest.skip("it takes only real numbers")
    code = ", ".join(
        f"ft.{name}(a{rest})" for name in names.split() for rest in ("", ", n, norm='ortho'", ", norm='forward'")
    )
    vectors = [normal(length, dtype=dtype.removesuffix("ean")) for length in (8, 7, 101, 1, 0)]
    calls = [(a, n) for a in vectors for n in (5, 12, 1, 0)]
    check(code, f"({dtype}[::1], int)", *calls, parameters="a, n")


def test_any_axis_and_layout():
    values = normal(3, 4, 5)
    stacks = [*layouts(values), *broadcast_layouts(values), values[:0], values[:, :1]]
    calls = [(a, axis) for a in stacks for axis in (0, -2, 2, 3)]
    check("ft.rfft(a, axis=k), ft.ifft(a, 6, k)", "(float64[:, :, :], int)", *calls, parameters="a, k")


@pytest.mark.parametrize("dtype", sweep("float64", "float32", "complex64"))
@pytest.mark.parametrize(
    "code",
    [
        "ft.fft2(a), ft.ifftn(a, norm='ortho'), ft.fftn(a, (2, -1), [2, 0]), ft.ifft2(a, (None, 7), (1, 1))",
        "ft.rfftn(a.real), ft.rfft2(a.real, (5, 3)), ft.rfftn(a.real, axes=(2, 0))",
        "ft.irfftn(a), ft.irfft2(a, (5, 7), norm='forward'), ft.irfftn(a, (-1, -1), (1, 0))",
    ],
)
def test_several_axes(code, dtype):
    values = normal(3, 4, 5, dtype=dtype)
    check(code, f"({dtype}[:, :, :],)", (values,), (values.T,), (values[::-1, ::2],), (values[..., :1],))


@pytest.mark.parametrize(
    "code",
    [
        "ft.fft(a, out=b) is b, ft.ifft(b, axis=0, out=b)",
        "ft.ifft2(a, out=b), ft.hfft(a, 4, out=b.real)",
        "ft.ihfft(a.real, 6, out=b), ft.fft(a[:1], out=b)",
    ],
)
def test_out(code):
    a = normal(3, 4, dtype="complex128")
    calls = [lambda shape=shape: (a, np.zeros(shape, np.complex64)) for shape in ((3, 4), (3, 5), (2, 4))]
    check(code, "(complex128[:, ::1], complex64[:, ::1])", *calls, parameters="a, b")


def test_shifts_and_frequencies():
    code = "ft.fftshift(a), ft.ifftshift(a), ft.fftshift(a, k), ft.ifftshift(a, (0, 0)), ft.fftshift(a[0])"
    calls = [(a, k) for a in (normal(3, 4), normal(5, 2).T, normal(1, 0)) for k in (0, -1, 2)]
    check(code, "(float64[:, :], int)", *calls, parameters="a, k")
    calls = [(n, d) for n in (6, 7, 1, 0, -3) for d in (0.1, 0.0)]
    check("ft.fftfreq(n, d), ft.fftfreq(n)", "(int, float)", *calls, parameters="n, d")
    check("ft.rfftfreq(n, d), ft.rfftfreq(n, np.float32(d))", "(int, float)", *calls, parameters="n, d")


@pytest.mark.parametrize(
    "code",
    [
        "ft.fft(a, norm='x')",
        "ft.fft(a[0])",
        "ft.fft2(a)",
        "ft.fftn(a, (2, 2), (0,))",
        "ft.fftfreq(a[0])",
        "ft.fft([1, 2])",
    ],
)
def test_unusual_arguments(code):
    check(code, "(float64[::1],)", (normal(4),))


def test_refusals():
    assert "no `fft` from float64 to float64" in refusal(kernel("ft.fft(a, out=a)"), "(float64[:],)")
    assert "no `rfft` from complex64" in refusal(kernel("ft.rfft(a)"), "(complex64[:],)")
    assert "needs a tuple for `axes`" in refusal(kernel("ft.fftn(a, None, a.nonzero()[0])"), "(float64[:],)")
    assert "`ft.fft` allocates" in refusal(kernel("ft.fft(a)[0]"), "(float64[:],)", "loops")


def test_the_interpreter_runs_them():
    matrices = normal(4, 3), normal(2, 6)
    function = kernel("ft.irfft2(ft.rfft2(a), a.shape), ft.fft(a, 5, 0, 'ortho')")
    check_stages(function, *(lambda a=a: (a.copy(),) for a in matrices), typed_only=True, rtol=1e-13, atol=1e-13)
