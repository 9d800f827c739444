"""A NumPy scalar passes for a parameter of another type only where the kernel could not tell."""

import collections
import itertools
import math
import sys

import numpy as np
import pytest

from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.resolve.describe import Describer
from support import loading
from support.compare import agree, assert_same, compile_many, compiled, program
from support.generated.programs import Program

Grid = collections.namedtuple("Grid", "cells step")
Cell = np.dtype([("level", "u1")])

ARRAYS = (
    "a = np.arange(1.0, 7.0); f = np.arange(1, 7, dtype=np.float32); u = np.array([100, 200], np.uint8); "
    "w = np.arange(6, dtype=np.int32)"
)
TYPES = {"a": "float64[::1]", "f": "float32[::1]", "u": "uint8[::1]", "w": "int32[::1]"}
INTS, DOUBLE, SINGLE = ["np.int64(3)", "np.int32(3)"], ["np.float64(0.3)"], ["np.float32(0.3)"]
#: On Windows and on Apple's CPUs, a long double is a double.
WIDER = ["np.longdouble(1) / 3"] if np.finfo(np.longdouble).eps < np.finfo(float).eps else []

#: The body, the type of `x`, what passes for that, and what is refused.
CASES = [
    ("return u * x", "int", [], [*INTS, "np.array(3)"]),
    ("return u * x", "int", ["np.uint8(3)"], []),
    ("np.add(x, 100, a)", "int", [], ["np.uint8(200)"]),
    ("np.add(x, -1, out=a)", "int", [], ["np.uint8(0)"]),
    ("np.add(a, x, a)", "int", INTS, []),
    ("return f + x", "float", SINGLE, ["np.float64(1.7e9)", "np.int64(3)"]),
    ("f *= x", "float", SINGLE, DOUBLE),
    ("w += x", "int", INTS, ["np.uint64(3)"]),
    ("u[0, ...] *= x", "int", ["np.uint8(1)"], ["np.int8(1)"]),
    ("a[0, ...] += x", "int", INTS, []),
    ("return f > x", "float", [*SINGLE, "np.float64(2.5)"], DOUBLE),
    ("return a * x", "float", [*DOUBLE, *SINGLE, *INTS, "np.array(0.3)", "np.float16(2)"], WIDER),
    ("return a * x, a[x], 1.0 / x, np.zeros((x, x + 1))", "int", [*INTS, "np.uint8(3)", "np.array(3)"], ["np.True_"]),
    ("return [i for i in range(x - 1)]", "int", [*INTS, "np.uint8(1)"], ["np.uint8(0)", "np.int32(-2**31)"]),
    ("return float(x), math.sin(x), a * x, f * x, -x, x", "float", SINGLE, []),
    ("return 2 * x", "float", [*DOUBLE, *INTS], SINGLE),
    ("return x * x", "int", ["np.int8(11)", "np.int32(46340)"], ["np.int8(12)", "np.int32(46341)"]),
    ("return x * x % 7", "int", ["np.int64(2**31)"], ["np.int64(2**32)"]),
    ("return x + 1", "int64", ["np.int32(5)"], ["np.int32(2**31 - 1)"]),
    ("return x * 2, float(x)", "float32", ["np.int8(3)"], DOUBLE),
    ("f[0] = x", "float32", DOUBLE, []),
    ("return float(x)", "float", ["np.int64(2**53)"], ["np.int64(2**53 + 1)"]),
    ("return 1 if x else 2, x & True", "bool", ["np.True_", "np.array(False)"], []),
    ("return x + x", "bool", [], ["np.True_"]),
    ("return ~x", "bool", [], ["np.True_"]),
    ("return (x > 0) + (x > 1)", "float", [], DOUBLE),
    ("return ((x, 1) < (5, 3)) + ((x, 1) < (6, 3))", "float", [], [*DOUBLE, *INTS]),
    ("return ~([(1, x)] >= [(1, 2)])", "int", [], INTS),
    ("return 1 if (x, 1) < (5, 3) else 2, ((x, 1) == (3, 1)) + ([x] != [4])", "int", INTS, []),
    ("return isinstance(x, float)", "float", DOUBLE, [*SINGLE, "np.array(0.3)"]),
    ("return type(x) is float", "float", [], DOUBLE),
    ("return x is True", "bool", [], ["np.True_"]),
    ("return x is None", "float", SINGLE, []),
    ("x += 1; return a * x", "int", INTS, ["np.array(3)"]),
    ("return x", "float64", SINGLE, ["np.array(0.3)"]),
    ("return 1 / x", "float", DOUBLE, ["np.float64(0)"]),
    ("return 200 / (x & x)", "int", ["np.uint64(2**52)"], ["np.uint64(2**53 + 1)"]),
    ("return (2**53 + 1) / x", "int", [], INTS),
    ("total = 0\nfor k in w: total += int(k)\nreturn total / x", "int", INTS, []),
    ("total = 0\nfor k in w: total += int(k) ** 2\nreturn total / x, total > 0.5 * x", "int", INTS, []),
    ("p = 1\nwhile p < 2 * x: p *= 2\nreturn p", "float", [*DOUBLE, "np.float64(1e12)"], []),
    ("return int(x) + 1 > x", "float", [*DOUBLE, "np.float64(1e15)"], ["np.float64(1e18)"]),
    ("return bool((math.floor(x) + 1, 0) > (x, 0))", "float", DOUBLE, ["np.float64(-1e18)"]),
    ("return int(x * 1e9) + 1 > x * 1e9", "float", [*DOUBLE, "np.float64(1e6)"], ["np.float64(1.7e9)"]),
    ("return (int(x / 1e-9) + 123) / x", "float", [*DOUBLE, "np.float64(1.7e9)"], []),
    ("return int(a[0] * 1e18) + 1 > x * 1e9", "float", DOUBLE, ["np.float64(1e9)"]),
    ("return int(w[1] * np.int64(10**18)) // x > 1e18", "int", [], ["np.int64(1)"]),
    ("return (round(1e18 * x) + 123) / x", "int", [], INTS),
    ("return (math.ceil(x**2) + 123) / x", "int", [*INTS, "np.int32(40000)"], ["np.int64(2**31)"]),
    ("p = 0.25\nfor i in range(50): p = x * p * (1 - p)\nreturn int(100 * p) < x", "float", ["np.float64(3.7)"], []),
    ("t = 0.0\nfor v in a: t += x * 1e9\nreturn bool(int(t) + 1 > t)", "float", DOUBLE, ["np.float64(1.7e9)"]),
    ("return int(a[0]) < x**2.0", "float", DOUBLE, ["np.float64(1.7e9)"]),
    ("return int(a[0]) < abs(x) / 1e-310", "float", [], ["np.float64(1e-305)"]),
    ("return int(a[0] / (abs(x) + 1e-16)) / x", "int", INTS, []),
    ("return int(a[0]) < x", "float", [*DOUBLE, "np.float64(1e30)", "np.float64('inf')", "np.float64('nan')"], []),
    ("return w.astype(np.int64) + 2**53 == x", "float", INTS, ["np.int64(2**53)"]),
    ("return 10 ** x", "int", INTS, ["np.int64(-1)"]),
    ("if x > 1: raise ValueError('%d' % x)", "int", INTS, []),
    ("if x < 1: raise ValueError('small')\nreturn x**2", "float", DOUBLE, []),
    ("return math.log(-x) + x**2", "float", DOUBLE, []),
    ("return math.exp(1000 * x * x) / x**2", "int", INTS, []),
    ("return 1 / x + 1 / len(a[:0])", "float", DOUBLE, ["np.float64(0)"]),
    ("w[0] = x\nraise ValueError('full')", "int", INTS, []),
    ("y = x * x\nfor i in range(len(a)): y = y * x\nreturn y", "int", ["np.int64(3)"], ["np.int64(2**40)"]),
    ("if x > 1: raise ValueError(f'{x}')", "int", INTS, []),
    ("return np.linspace(0, 1, x), np.arange(x), a.reshape(x, -1), np.eye(x)", "int", INTS, ["np.uint64(3)"]),
    ("return np.arange(0, 9, x)", "int", INTS, ["np.int64(0)"]),
    ("return np.full(2, x)", "int", ["np.int64(3)"], ["np.int32(3)"]),
    ("return np.where(a > 2, a, x), np.full(2, x, np.float32), np.sqrt(a + x)", "float", [*DOUBLE, *SINGLE], []),
    ("return np.clip(f, 0, x)", "float", SINGLE, DOUBLE),
    ("return np.clip(x, f, f + 1)", "float", [], SINGLE),
    ("return np.full(2, x, None)", "float", DOUBLE, SINGLE),
    ("return np.array([x], dtype=None)", "int", ["np.int64(3)"], ["np.int32(3)"]),
    ("return f * (x * 10 ** (4 - len(a)))", "int", [], ["np.int8(1)"]),
    ("return (a > 2) ** x", "int", [], ["np.int64(2)"]),
    ("return np.searchsorted(w, x), np.digitize(x, f)", "int", [*INTS, "np.uint8(3)"], ["np.uint64(2**60)"]),
    ("return f.searchsorted(x), np.interp(x, f, a)", "float", [*DOUBLE, *SINGLE, *INTS], []),
    ("return np.pad(f, 1, constant_values=x), np.nan_to_num(f * np.nan, nan=x)", "float", [*DOUBLE, *SINGLE], []),
    ("np.fill_diagonal(f.reshape(2, 3), x)", "float", [*DOUBLE, *SINGLE], []),
    ("return np.fft.rfft2(f.reshape(2, 3), s=(x, x)).shape", "int", INTS, []),
    ("return np.sqrt(x)", "float", [*DOUBLE, *INTS], SINGLE),
    ("return a[1:x], a[x - 1 :: x]", "int", [*INTS, "np.uint8(3)"], ["np.uint8(0)"]),
    ("return np.mgrid[0:1:x]", "float", DOUBLE, SINGLE),
    ("return np.mgrid[:x]", "int", ["np.int64(3)"], ["np.uint8(3)"]),
    ("b = np.zeros(6); b.shape = (x, -1); return b", "int", INTS, []),
    ("return x.conjugate(), x.real * 2", "complex", ["np.complex128(1 + 2j)"], ["np.complex64(0.1)"]),
    ("return x.is_integer()", "float", [*DOUBLE, *SINGLE], ["np.True_"]),
    ("return round(x), round(2.675, int(x))", "float", [*DOUBLE, *SINGLE], ["np.array(0.3)"]),
    ("return round(x, 2)", "float", [], ["np.float64(2.675)"]),
    ("return math.floor(x), math.ceil(x)", "int", INTS, ["np.int64(2**60 + 1)"]),
    ("return math.ldexp(1.0, x)", "int", [], INTS),
    ("return x < 2**70", "int", INTS, ["np.True_"]),
    ("def times(v, *rest): return v * rest[0]\nreturn times(*(u, x))", "int", [], INTS),
    ("return u * max(x, 1)", "int", [], INTS),
    ("return u * int(x), u * len(range(x))", "int", INTS, []),
    ("kept = []\nfor i in range(len(a)): kept.append(x)\nreturn u * kept[0]", "int", [], INTS),
    ("kept = [0]\nkept += [x]\nreturn u * sum(kept)", "int", [], INTS),
    ("todo = [(x, 0)]\nwhile todo[-1][0] < 5: todo.append((todo[-1][0] + 1, 0))", "int", ["np.int64(3)"], []),
    ("p = x, 0\nfor i in range(len(a)): p = p[0] + 1, i\nreturn p", "int", ["np.int64(3)"], ["np.int8(125)"]),
    ("y = 1\nfor i in range(len(a)): y, x = x, y\nreturn u * y", "int", [], INTS),
    ("for p, q in zip((x, 1), a): u *= p", "int", [], INTS),
    ("def scaled(v): return v * x\nreturn scaled(u)", "int", [], INTS),
    ("def scaled(v, by=x): return v * by\nreturn scaled(a)", "int", INTS, []),
    ("return max((1, 2), key=lambda v: u[1] * x * v)", "int", [], INTS),
    ("for i in range(x):\n    for j in range(2): a[i * 2 + j] = i * x + j", "int", INTS, []),
    ("for i in range(len(a)): a[i] = a[(i + x) % len(a)]", "int", INTS, ["np.int8(125)"]),
    ("i = 0\nwhile (i + x) // 2 < len(a): i += 1\nreturn i", "int", ["np.int64(3)"], []),
    ("while x > 0: a[0] += x; x -= 1", "int", [*INTS, "np.uint8(30)"], []),
    ("while x >= 0: a[0] += x; x -= 1", "int", INTS, ["np.uint8(30)"]),
    ("while x: a[0] += x; x -= 1", "int", [*INTS, "np.uint8(30)"], ["np.int8(-30)"]),
    ("i = 0\nwhile i < x and a[0]: a[0] += i * x; i += 1", "int", [*INTS, "np.int8(11)"], ["np.int8(12)"]),
    ("i = 0\nwhile i < x or i < 200 * w[1]: a[0] += i * x; i += 1", "int", [], ["np.int8(3)"]),
    ("for i in range(200):\n    if not i < x: continue\n    a[0] += i + x", "int", ["np.int8(60)"], ["np.int8(70)"]),
    ("for i in range(200):\n    if i < x: a[1] += 1\n    a[0] += i + x", "int", INTS, ["np.int8(3)"]),
    ("for i in range(len(a) - 6):\n    if x > 3: return\na[0] = x * 40", "int", ["np.int8(3)"], ["np.int8(4)"]),
    ("j = 0\nwhile j < x:\n    m = (j + x) // 2\n    if a[m] < 2: j = m + 1\n    else: x = m", "int", INTS, []),
    ("while a[x] < 6: x += 1\nreturn a[x]", "int", [*INTS, "np.int8(0)"], []),
    ("n = 0\nfor v in a:\n    if v > 2: n += 1\nreturn 100 * n // x, n * x % 7", "int", ["np.int64(3)"], []),
    ("n = 1\nfor i in range(9 * len(a)): n += n\nreturn n * x % 7", "int", [], ["np.int64(2**12)"]),
    ("b = np.zeros(len(a) - x)\nfor i in range(len(b)): b[i] = a[i + x]\nreturn b", "int", [*INTS, "np.int8(3)"], []),
    ("return len(np.zeros_like(a)) + x", "int", [*INTS, "np.int8(121)"], ["np.int8(122)"]),
    ("return np.ones((x, x)).size + x", "int", [*INTS, "np.int8(10)"], ["np.int8(11)"]),
    ("return np.ones_like(a, shape=200).size + x", "int", ["np.int64(3)"], ["np.int8(1)"]),
    ("t = 0.0\nwhile t < 1: t += x; a += x * np.sin(t) / (1 + x**2)\nreturn a", "float", DOUBLE, SINGLE),
]


@pytest.fixture(scope="module")
def kernels():
    """For each case, its program and its kernel."""
    programs = [Program((*TYPES, "x"), tuple(body.splitlines()), ()) for body, *_ in CASES]
    signatures = [f"({', '.join(TYPES.values())}, {declared})" for _, declared, *_ in CASES]
    jobs = [(each.function(), signature) for each, signature in zip(programs, signatures, strict=True)]
    return [*zip(programs, compile_many(jobs), strict=True)]


@pytest.mark.parametrize("number", range(len(CASES)), ids=[body for body, *_ in CASES])
def test_a_scalar_gives_pythons_answer_or_is_refused(kernels, number):
    (source, kernel), (_, _, passing, refused) = kernels[number], CASES[number]
    for value in passing:
        agree(kernel, source.function(), lambda x=value: source.arguments(f"{ARRAYS}; x = {x}"), rtol=1e-15)
    for value in refused:
        arguments = source.arguments(call := f"{ARRAYS}; x = {value}")
        with pytest.raises(TypeError, match="would convert a NumPy scalar"):
            kernel(*arguments)
        assert_same(arguments, source.arguments(call))


@pytest.mark.parametrize(
    ("body", "first", "largest"),
    [
        ("return x / n", np.int32(1), 2**53 - 1),
        ("return (n * n + 1) / x", np.int64(3), 2**26),
        ("m = 1\nfor i in range(2): m = m + n if i else 0\nreturn x / m", np.int64(1), 2**50),
        ("return n + x == n", np.float64(0), 2**53 - 1),
        ("return max(n, n + x)", np.float64(1.5), 2**53 - 1),
    ],
)
def test_a_python_int_that_numpy_would_round_refuses_the_scalar_beside_it(body, first, largest):
    function = Program(("x", "n"), tuple(body.splitlines()), ()).function()
    kernel = compiled(function, f"({type(first.item()).__name__}, int)")
    for n in 7, largest:
        assert kernel(first, n) == function(first, n)
    for n in 2**53 + 1, -(2**53) - 1, 2**62 + 1:
        with pytest.raises(TypeError, match="would convert a NumPy scalar"):
            kernel(first, n)


def test_a_large_float_is_not_taken_for_the_small_number_of_an_earlier_call():
    def share(seconds, n, limit):
        return (int(seconds * 1e9) + 123) / n, limit

    kernel, n = compiled(share, "(float, int, float)"), np.int64(7)
    for small in 1, 0, 2.5, 2**16, 70000.5:
        assert kernel(small, n, 1e18) == share(small, n, 1e18)
        for large in 1.7e9, -1.7e9, 1_700_000_000:
            with pytest.raises(TypeError, match="would convert a NumPy scalar"):
                kernel(large, n, 1e18)


def gain(a, k):
    return a * k


def test_the_refusal_names_a_signature_that_gives_pythons_answer():
    arguments = np.array([100, 200], np.uint8), np.int64(3)
    with pytest.raises(TypeError, match=r"add the signature \(uint8\[:\], int64\), or convert"):
        compiled(gain, "(uint8[:], int)")(*arguments)
    agree(compiled(gain, "(uint8[:], int64)"), gain, arguments, (arguments[0], np.array(3)))


def test_the_refusal_of_an_array_without_axes_names_its_own_type():
    def advance(x):
        x += 1

    with pytest.raises(TypeError, match=r"add the signature \(int64\[\(\)\],\), or convert"):
        compiled(advance, "(int,)")(np.array(3))
    agree(compiled(advance, "(int64[()],)"), advance, lambda: (np.array(3),))


def test_a_call_like_an_earlier_one_runs_no_python():
    kernel, calls = compiled(gain, "(float, int)"), []
    kernel(np.float64(2), np.int64(5))
    sys.setprofile(lambda frame, event, _: calls.append(event))
    try:
        result = kernel(np.float64(0.5), np.int64(6))
    finally:
        sys.setprofile(None)
    assert "call" not in calls
    assert_same(result, np.float64(3))


def test_a_call_through_a_copy_has_pythons_types_and_is_refused_alike():
    def share(a, x):
        return float(a[0]) / x

    kernel, column = compiled(share, "(float64[::1], float)"), np.ones((3, 2))[:, 0]
    agree(kernel, share, (column, np.float64(2)))
    with pytest.raises(TypeError, match="would convert"):
        kernel(column, np.float64(0))


def test_the_callers_error_state_is_not_taken_for_a_difference():
    def squares(a, x):
        return a * x**2

    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        compiled(squares, "(float64[:], float)")(np.array([1e300]), np.float64(1e10))


@pytest.mark.own_llvm
def test_a_later_signature_is_tried_if_the_first_could_tell(tmp_path):
    describer = Describer()
    codes = [
        codegen(program(gain, signature, describer=describer), host_target(), f"ky_job{number}")
        for number, signature in enumerate(["(uint8[:], int)", "(uint8[:], int64)"])
    ]
    module = loading.load([loading.export(describer.describe(gain), codes, name="gain")], tmp_path)
    pixels = np.array([100, 200], np.uint8)
    agree(module.gain, gain, (pixels, 3), (pixels, np.int64(3)), (pixels, np.array(3)), (pixels, np.uint8(3)))


def test_pythons_scalars_still_convert():
    assert_same(compiled(gain, "(uint8[:], int64)")(np.array([200], np.uint8), 3), np.array([600]))


def test_what_was_allowed_for_small_arguments_is_not_for_large_ones():
    def last(a, k):
        return len(a) + k

    kernel = compiled(last, "(uint8[:], int)")
    for length, k in itertools.product([0, 1, 63, 64, 100, 127, 128], [0, 1, -1, 27, 28, 64, 127, -128]):
        arguments = np.zeros(length, np.uint8), np.int8(k)
        if length > 127 or length + k > 127:
            with pytest.raises(TypeError, match="add the signature"):
                kernel(*arguments)
        else:
            agree(kernel, last, arguments)


def test_two_narrow_scalars_are_judged_together():
    kernel = compiled(gain, "(int, int)")
    agree(kernel, gain, (np.int8(100), np.int32(100)), (np.int8(10), 12))
    for arguments in (np.int8(100), np.int8(100)), (np.int8(1), 200), (np.int64(1), np.uint64(1)):
        with pytest.raises(TypeError, match="add the signature"):
            kernel(*arguments)


def test_scalars_in_tuples_are_followed_one_by_one():
    def field(f, pair):
        grid = Grid(*pair)
        return Grid(f[: grid.cells] * grid.step, grid.cells + 1)

    kernel, f = compiled(field, "(float32[:], (int, float))"), np.ones(4, np.float32)
    agree(kernel, field, (f, (np.int32(2), np.float32(0.1))))
    with pytest.raises(TypeError, match=r"add the signature \(float32\[:\], \(int, float64\)\)"):
        kernel(f, (2, np.float64(0.1)))


def repeated(a, k, times):
    for _ in range(times):
        a = a * k
    return a


def test_a_function_that_another_kernel_has_compiled_is_followed_too():
    def first(u, k):
        return repeated(u, k, 2)

    def second(u, k):
        return repeated(u, k + 1, 1)

    for kernel in compile_many([(first, "(uint8[::1], int)"), (second, "(uint8[::1], int)")]):
        with pytest.raises(TypeError, match="add the signature"):
            kernel(np.ones(2, np.uint8), np.int64(3))


def test_a_default_that_the_signature_leaves_out_counts():
    def scaled(f, by=0.5):
        return f * by

    kernel, f = compiled(scaled, "(float32[:],)"), np.ones(2, np.float32)
    agree(kernel, scaled, (f, np.float32(0.5)))
    with pytest.raises(TypeError, match="convert the scalar yourself"):
        kernel(f, np.float64(0.5))


def test_an_array_without_axes_may_not_be_part_of_what_is_written():
    def fill(a, x):
        for i in range(len(a)):
            a[i] = x + 1

    kernel, a = compiled(fill, "(float64[:], float)"), np.zeros(3)
    agree(kernel, fill, (a, np.array(2.0)))
    with pytest.raises(TypeError, match="would convert"):
        kernel(a, a[0, ...])


def test_a_kernel_that_has_written_raises_its_own_exception_with_a_hint():
    def invert(a, x):
        a[0] = 1.0
        a[1] = 1 / x

    with pytest.raises(ZeroDivisionError) as caught:
        compiled(invert, "(float64[:], float)")(np.zeros(2), np.float64(0))
    assert "add the signature (float64[:], float64)" in caught.value.__notes__[0]


def test_a_type_that_depends_on_the_path_stays_the_declared_one():
    def positive(x):
        return x if x > 0 else math.pi

    assert_same(compiled(positive, "(float,)")(np.float64(2)), 2.0)


def test_a_negative_power_of_an_int_is_not_taken_for_an_int():
    def scaled(x, digits):
        return x * 10**-digits

    assert compiled(scaled, "(float, int)")(np.int64(3), 2) == scaled(np.int64(3), 2)


def test_a_number_that_a_records_field_cannot_hold_is_refused():
    def cell(level):
        cells = np.zeros(1, Cell)
        cells[0]["level"] = level
        return cells["level"]

    kernel = compiled(cell, "(int,)")
    agree(kernel, cell, (np.int64(200),))
    with pytest.raises(TypeError, match="add the signature"):
        kernel(np.int64(300))


@pytest.mark.parametrize("divide", [lambda x, y: x % y, lambda x, y: x // y])
def test_an_integer_that_may_be_a_zero_divisor_is_not_made_a_float(divide):
    kernel = compiled(divide, "(int8, float32)")
    with pytest.raises(TypeError, match="signature"):
        kernel(np.int8(3), np.int8(0))
