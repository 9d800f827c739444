"""The runtime's elementary functions, through compiled kernels, against long double."""

import ctypes
import functools
import math
import re
from pathlib import Path

import numpy as np
import pytest

from kernelyard.pipeline.package.contents import Package
from kernelyard.pipeline.package.outputs import write_package
from kernelyard.tasks.codegen import codegen, llvm
from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.cuda.functions import LIBDEVICE
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.link.extension import link
from kernelyard.tasks.model.targets import TARGETS, fallbacks, host_target
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.runtime.elementary import FUNCTIONS, derive
from support import foreign, loading
from support.compare import assert_same, compiled, program, same
from support.tools import output

DTYPES = ("float32", "float64")
#: In the order of the rows of `evaluate`, with the most that each may be wrong by, in units of the last place.
LIMITS = {
    np.exp: 1.2,
    np.log: 1.2,
    np.sin: 1.7,
    np.cos: 1.7,
    np.tanh: 2.1,
    np.power: 1.2,
    np.log2: 1.5,
    np.log10: 1.2,
    np.log1p: 1.2,
    np.exp2: 1.5,
    np.expm1: 1.6,
    np.arctan: 1.7,
    np.arctan2: 1.7,
    np.arcsin: 1.5,
    np.arccos: 1.5,
    np.tan: 2.0,
    np.hypot: 1.3,
    np.fmod: 0,
    np.sinh: 2.1,
    np.cosh: 2.1,
    np.arcsinh: 1.5,
    np.arccosh: 2.0,
    np.arctanh: 1.5,
    np.cbrt: 1.2,
}
ROWS = len(LIMITS)
#: Whole vectors, single elements, and a length that takes whole vectors, half of one and single elements.
STEPS = (1 << 20, 1, 93)


def evaluate(xs, ys, step):
    results = np.empty((ROWS, len(xs)), xs.dtype)
    for start in range(0, len(xs), step):
        stop = start + step
        x, y = xs[start:stop], ys[start:stop]
        results[0, start:stop] = np.exp(x)
        results[1, start:stop] = np.log(x)
        results[2, start:stop] = np.sin(x)
        results[3, start:stop] = np.cos(x)
        results[4, start:stop] = np.tanh(x)
        results[5, start:stop] = x**y
        results[6, start:stop] = np.log2(x)
        results[7, start:stop] = np.log10(x)
        results[8, start:stop] = np.log1p(x)
        results[9, start:stop] = np.exp2(x)
        results[10, start:stop] = np.expm1(x)
        results[11, start:stop] = np.arctan(x)
        results[12, start:stop] = np.arctan2(x, y)
        results[13, start:stop] = np.arcsin(x)
        results[14, start:stop] = np.arccos(x)
        results[15, start:stop] = np.tan(x)
        results[16, start:stop] = np.hypot(x, y)
        results[17, start:stop] = np.fmod(x, y)
        results[18, start:stop] = np.sinh(x)
        results[19, start:stop] = np.cosh(x)
        results[20, start:stop] = np.arcsinh(x)
        results[21, start:stop] = np.arccosh(x)
        results[22, start:stop] = np.arctanh(x)
        results[23, start:stop] = np.cbrt(x)
    return results


def error_function(x, step):
    """NumPy has none, so only group `fast` reaches the runtime's, and only in float64."""
    results = np.empty_like(x)
    for start in range(0, len(x), step):
        for k in range(start, min(start + step, len(x))):
            results[k] = math.erf(x[k])
    return results


@functools.cache
def landmarks(dtype):
    """For some functions, the operands at which the answer must be the nearest number of the type."""
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    tens = np.array([float(f"1e{k}") for k in range(math.ceil(math.log10(info.tiny)), int(math.log10(info.max)) + 1)])
    compass = [3, 0.0, -0.0, -3]
    marks = {
        np.log2: ([*np.ldexp(1.0, exponents), *(2.0 ** np.arange(3, 54) - 1)], 1),
        np.log10: ([*tens, *(10.0 ** np.arange(3, 17) - 1)], 1),
        np.exp2: (exponents, 1),
        np.arctan: ([1, -1, np.inf, -np.inf], 1),
        np.arctan2: (np.repeat(compass, len(compass)), np.tile(compass, len(compass))),
        np.arcsin: ([1, 0, -1], 1),
        np.arccos: ([1, 0, -1], 1),
        np.hypot: np.transpose([(m * m - n * n, 2 * m * n) for m in range(2, 200, 3) for n in range(1, m, 7)]),
        np.cbrt: (np.concatenate([np.arange(-255, 256) ** 3, np.ldexp(1.0, exponents[exponents % 3 == 0])]), 1),
    }
    return {function: np.array(np.broadcast_arrays(*pair), dtype) for function, pair in marks.items()}


@functools.cache
def operands(dtype):
    random, info, n = np.random.default_rng(9), np.finfo(dtype), 3000
    widest = math.log(info.max)
    edges = [0, 0.5, 1, 2, 3, 10, 20, 87, 104, 660, 746, 2**17, 2**20, 2**53, widest, math.log(info.smallest_subnormal)]
    edges += [40, 125, 128, 150, 950, 1024, 1075, 1100, 1e-10, 1e-20]
    special = np.array([*edges, info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        special = np.concatenate([special, np.nextafter(special, -np.inf), np.nextafter(special, np.inf)])
        special = np.concatenate([special, -special])
        drawn = [
            random.uniform(-1.1 * widest, 1.1 * widest, n),
            random.uniform(-8, 8, n),
            random.uniform(0.6, 1.5, n),
            1 + random.normal(size=n) * 10 ** random.uniform(-16, -1, n),
            np.exp(random.uniform(-1.06 * widest, widest, n)),
            np.pi / 2 * np.round(2 ** random.uniform(0, 21, n)),
            random.uniform(-1, 1, n),
            random.choice([-1, 1], n) * 2 ** random.uniform(-60, 60, n),
            10 ** random.uniform(-16, -1, n) - 1,
            random.uniform(info.minexp - info.nmant - 2, info.maxexp + 2, n),
        ]
        x = np.concatenate(drawn).astype(dtype)
        # Exponents that spread the powers over the whole range, and whole ones for the negative bases.
        y = random.uniform(-1.1 * widest, 1.1 * widest, len(x)) / np.log(np.abs(x))
        y = np.where(x < 0, np.round(y), y).astype(dtype)
    points = random.normal(size=(2, 2 * n)) * np.repeat([1, 1000 * info.smallest_subnormal], n)
    points = np.hstack([points, random.uniform(-1, 1, (2, n)) * info.max]).astype(dtype)
    # Dividends at and beside the multiples of their divisors, with quotients of every size.
    divisors = random.normal(size=2 * n).astype(dtype)
    multiples = (divisors * np.round(2 ** random.uniform(-1, info.nmant + 3, 2 * n))).astype(dtype)
    multiples[:n] = np.nextafter(multiples[:n], random.choice([-np.inf, np.inf], n).astype(dtype))
    pairs = [np.repeat(special, len(special)), np.tile(special, len(special))]
    x, y = np.hstack([*landmarks(dtype).values(), [x, y], points, [multiples, divisors], pairs])
    # Once in order, where whole vectors are ordinary, and once with rare lanes among the ordinary ones.
    order = np.concatenate([np.arange(len(x)), random.permutation(len(x))[:n]])
    return x[order], y[order]


@functools.cache
def exact(dtype):
    x, y = (operand.astype(np.longdouble) for operand in operands(dtype))
    with np.errstate(all="ignore"):
        return [function(*(x, y)[: function.nin]) for function in LIMITS]


def at_landmarks(dtype, function):
    """Which of the operands are the function's landmarks."""
    owned = np.concatenate([np.full(len(x), owner is function) for owner, (x, _) in landmarks(dtype).items()])
    return np.pad(owned, (0, len(operands(dtype)[0]) - len(owned)))


@functools.cache
def exact_error_function():
    class Unconverted(ctypes.c_longdouble):
        """ctypes would round its own type to a float."""

    erfl = ctypes.CFUNCTYPE(Unconverted, ctypes.c_longdouble)(("erfl", ctypes.CDLL("libm.so.6")))
    return np.frombuffer(b"".join(bytes(erfl(x)) for x in operands("float64")[0].tolist()), np.longdouble)


def check_one(name, results, true, limit, nearest=False):
    """`results` has a row for each of the steps."""
    got, dtype = results[0], results.dtype.name
    for other in results[1:]:
        assert np.array_equal(other, got, equal_nan=True), f"a value of {name} depends on its position"
        assert np.array_equal(np.signbit(other[other == 0]), np.signbit(got[other == 0]))
    with np.errstate(all="ignore"):
        rounded = true.astype(dtype)
        unit = np.abs(rounded) - np.nextafter(np.abs(rounded), 0)
        error = np.abs(got - true) / np.maximum(unit, np.finfo(dtype).smallest_subnormal)
    special = ~np.isfinite(rounded) | (true == 0) | nearest
    identical = (np.isnan(got) & np.isnan(rounded)) | ((got == rounded) & (np.signbit(got) == np.signbit(rounded)))
    wrong = ~np.where(special, identical, error <= limit)
    x, y = (operand[wrong][:3] for operand in operands(dtype))
    assert not wrong.any(), f"{name} of {x!r}, {y!r} is {got[wrong][:3]!r}, {error[wrong][:3]} ULP out"


def check(dtype, results):
    for (function, limit), rows, true in zip(LIMITS.items(), np.stack(results, axis=1), exact(dtype), strict=True):
        check_one(function.__name__, rows, true, limit, at_landmarks(dtype, function))


def check_error_function(results):
    check_one("erf", np.array(results), exact_error_function(), 1.6)


def exports(target):
    programs = {dtype: program(evaluate, f"({dtype}[::1], {dtype}[::1], int)") for dtype in DTYPES}
    codes = [codegen(made, target, f"ky_{dtype}") for dtype, made in programs.items()]
    fast = codegen(program(error_function, "(float64[::1], int)", "fast"), target, "ky_fast")
    describe = Describer().describe
    return [loading.export(describe(evaluate), codes), loading.export(describe(error_function), [fast])]


needs_wide_reference = pytest.mark.skipif(np.longdouble().itemsize == 8, reason="the reference is `long double`")


def each_target(targets):
    """The first use of a target compiles the runtime for it, so only the host's is quick."""
    marks = {target: () if target is host_target() else pytest.mark.slow for target in targets}
    return pytest.mark.parametrize("target", [pytest.param(t, marks=marks[t], id=t.name) for t in marks])


@needs_wide_reference
@each_target(fallbacks(host_target()))
def test_accuracy_and_special_values(target, tmp_path):
    module = loading.load(exports(target), tmp_path, target)
    for dtype in DTYPES:
        check(dtype, [module.evaluate(*operands(dtype), step) for step in STEPS])
    check_error_function([module.error_function(operands("float64")[0], step) for step in STEPS])


@pytest.mark.slow
def test_accuracy_on_the_other_architecture(tmp_path):
    write_package(tmp_path, Package("other", None, (link(exports(foreign.TARGET), foreign.TARGET),)))
    for dtype in DTYPES:
        np.save(tmp_path / f"{dtype}.npy", operands(dtype))
    script = (
        "import numpy as np, other\n"
        f"np.save('erf.npy', [other.error_function(np.load('float64.npy')[0], step) for step in {STEPS}])\n"
        f"for name in {[f'{dtype}.npy' for dtype in DTYPES]}:\n"
        f"    np.save(name, [other.evaluate(*np.load(name), step) for step in {STEPS}])"
    )
    output(*foreign.python(), "-c", script, cwd=tmp_path, env=foreign.environment(tmp_path))
    for dtype in DTYPES:
        check(dtype, np.load(tmp_path / f"{dtype}.npy"))
    check_error_function(np.load(tmp_path / "erf.npy"))


def mixed(x, y):
    return np.exp(x) * np.tanh(y) + np.sin(x) ** np.cos(x) - np.log(y)


@each_target(target for target in TARGETS.values() if target.system == "linux")
def test_a_fused_loop_calls_the_vector_forms(target):
    text = llvm.assembly(llvm_text(program(mixed, "(float64[::1], float32[::1])"), target, "kernel"), target)
    called = set(re.findall(r"(?:call|bl)\w*\s+ky_(\w+)_(?:whole|half)", text))
    assert called == {"exp", "tanhf", "sin", "cos", "pow", "logf"}


def test_every_function_is_measured():
    names = {function.__name__.replace("arc", "a").replace("power", "pow") for function in LIMITS}
    assert {*names, "erf"} == FUNCTIONS


@each_target(target for target in TARGETS.values() if target.system == "linux")
def test_every_function_has_its_vector_forms_called(target):
    kernels = [
        program(evaluate, "(float32[::1], float32[::1], int)"),
        program(error_function, "(float64[::1], int)", "fast"),
    ]
    text = "".join(llvm.assembly(llvm_text(kernel, target, "kernel"), target) for kernel in kernels)
    called = set(re.findall(r"(?:call|bl)\w*\s+ky_(\w+)_whole", text))
    assert called == {"erf", *(f"{name}f" for name in FUNCTIONS - {"erf"})}


def test_a_gpu_has_every_function():
    assert FUNCTIONS <= LIBDEVICE


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_interpreter_has_every_function(dtype):
    x, y = np.linspace([-0.9, 2], [1.5, 3], 5, dtype=dtype).T.copy()
    interpreted = runnable(program(evaluate, f"({dtype}[::1], {dtype}[::1], int)"))
    with np.errstate(all="ignore"):
        assert_same(interpreted(x, y, 5), evaluate(x, y, 5), rtol=8 * np.finfo(dtype).eps)


def test_float32_beside_float64():
    x = np.linspace(0.1, 3, 203)
    same(mixed, None, (x, x.astype(np.float32)), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_power_that_can_be_exact_is(dtype):
    def power(x, y):
        return x**y

    pairs = [(x, y) for x in range(1, 200) for y in range(54) if x**y < 2 ** (np.finfo(dtype).nmant + 1)]
    cases = [*((x, y, x**y) for x, y in pairs), *((x * x, 0.5, x) for x in range(4000))]
    cases += [(2, y, 2.0**y) for y in range(np.finfo(dtype).minexp - 20, np.finfo(dtype).maxexp)]
    x, y, expected = np.array(cases, dtype).T.copy()
    assert np.array_equal(compiled(power, f"({dtype}[::1], {dtype}[::1])")(x, y), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_remainder_is_numpys(dtype):
    def remainder(x, y):
        return x % y, x // y

    same(remainder, None, operands(dtype))


def test_scalar_calls_give_the_bits_that_cpython_does():
    def each(x):
        return [(math.exp(v), math.log(v), math.sin(v), math.cos(v), math.tanh(v), float(v) ** 1.7) for v in x]

    same(each, None, (np.linspace(0.01, 5, 500),))


def test_the_constants_are_the_derived_ones():
    assert Path(derive.__file__).with_name("constants.h").read_text() == derive.header() + "\n"


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_exponent_that_is_given_at_run_time(dtype):
    """NumPy takes one half, for all elements, as `sqrt`, which differs from `pow` at -0.0 and -inf."""

    def powers(x, p, each):
        return x**p, np.power(x[0], p), x**each, np.float_power(x, 0.5)

    kernel = compiled(powers, f"({dtype}[::1], float, {dtype}[::1])")
    x = np.resize(np.array([-np.inf, -0.0, 0, np.nan, -4, 4, 0.25, np.inf, 16], dtype), 45)
    for p in (0.5, 2.0, -1.0, 1.0, 0.0, 1.5):
        each = np.resize(np.array([p, p, 3, 0.5, -1, p, 2], dtype), 45)
        with np.errstate(all="ignore"):
            assert_same(kernel(x, p, each), powers(x, p, each))


@pytest.mark.parametrize(("dtype", "edge"), [("complex64", 88.5), ("complex128", 709.5)])
def test_complex_exp(dtype, edge):
    special = [0.0, -0.0, 1, -2.5, 1e-30, np.inf, -np.inf, np.nan]
    sizes = [*special, edge - 9, edge, edge + 0.5, 1.5 * edge, 5 * edge, -edge / 2]
    z = np.array([complex(x, y) for x in sizes for y in [*special, 0.8, 1e7]], dtype)
    with np.errstate(all="ignore"):
        got, expected = compiled(lambda z: np.exp(z), f"({dtype}[::1],)")(z), np.exp(z)
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(got), part(expected), rtol=8 * np.finfo(dtype).eps)
    level = z.imag == 0
    assert_same(got.imag[level], z.imag[level])


@pytest.mark.parametrize("dtype", DTYPES)
def test_negative_bases(dtype):
    exponents = np.array([3, -3, 4, 0, 2.5, 2, 2**20 + 1, 2**23 + 1, 2**22 + 0.5, np.inf, np.nan], dtype)
    x, y = (grid.ravel() for grid in np.meshgrid(np.array([-2, -0.5, -1, -0.0, -np.inf, 4], dtype), exponents))
    same(lambda x, y: x**y, f"({dtype}[::1], {dtype}[::1])", (x, y))
