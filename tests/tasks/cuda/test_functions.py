"""Every operation on numbers either assembles and agrees with CPython on the simulated grid, or is refused."""

import random
import re

import llvmlite.binding as llvm
import numpy as np
import pytest

from kernelyard.tasks.cuda import functions, toolkit
from kernelyard.tasks.model.targets import DEVICES
from support.generated.scalars import overflows, scalar_program
from support.grids import same_on_grid, written

pytestmark = pytest.mark.linux("the ELF library that simulates a GPU")

MATH = [
    *(f"math.{name}(a)" for name in ("acos", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "erf")),
    *(f"math.{name}(a)" for name in ("erfc", "exp", "exp2", "expm1", "fabs", "floor", "gamma", "lgamma", "log")),
    *(f"math.{name}(a)" for name in ("log10", "log1p", "log2", "sin", "sinh", "sqrt", "tan", "tanh", "trunc")),
    *(f"math.{name}(a, b)" for name in ("atan2", "copysign", "fmod", "hypot", "nextafter", "pow", "remainder")),
    *("math.acosh(b)", "math.ldexp(a, i)", "math.modf(b)[0]", "round(b)", "math.gcd(i, 6)", "math.isqrt(i)"),
    *("math.comb(9, i)", "abs(complex(a, b) ** 2)", "b // a", "x.max()", "np.exp(x).sum()", "(x * y[:1]).mean()"),
]

_ON_ALL = """
    absolute add divide equal floor_divide fmax fmin fmod greater logical_xor maximum minimum multiply negative power
    remainder sign square subtract
"""
_ON_FLOATS = """
    arccos arccosh arcsin arcsinh arctan arctan2 arctanh cbrt ceil copysign cos cosh deg2rad exp exp2 expm1 floor
    heaviside hypot isfinite isnan log log10 log1p log2 logaddexp logaddexp2 nextafter reciprocal rint signbit sin sinh
    spacing sqrt tan tanh trunc
"""
_ON_INTEGERS = "bitwise_and bitwise_count gcd invert lcm left_shift right_shift"


def check(expressions, x, y, rtol):
    lines = "".join(f"        out[i, {k}] = {expression}\n" for k, expression in enumerate(expressions))
    kernel = written(f"def kernel(x, y, out):\n    for i in prange(len(x)):\n        a, b = x[i], y[i]\n{lines}")
    return same_on_grid(kernel, lambda: (x, y, np.zeros((len(x), len(expressions)))), rtol=rtol)


def test_math_comes_from_libdevice():
    check(MATH, np.linspace(0.1, 0.9, 7), np.linspace(1.5, 40, 7), rtol=1e-13)


@pytest.mark.slow
def test_libdevice_assembles_for_the_oldest_and_the_newest_gpu():
    kernel = check(MATH, np.array([0.5]), np.array([1.5]), rtol=1e-13)
    for name in ("cuda-sm_50", "cuda-sm_121"):
        assert ".extern" not in kernel.assemble(DEVICES[name]).ptx


def test_libdevice_takes_its_precise_paths():
    sides = np.array([3, 5], np.float32)
    ptx = check(["np.hypot(a, b)"], sides, sides + 1, rtol=1e-6).assemble().ptx
    assert "sqrt.rn.f32" in ptx
    assert ".approx" not in ptx
    assert ".ftz" not in ptx


def test_libdevice_has_each_function_that_we_name_and_takes_numbers_by_value():
    library = llvm.parse_bitcode(toolkit.libdevice(), llvm.create_context())
    for name in functions.LIBDEVICE:
        kind = "float" if name.endswith("f") and name != "erf" else "double"
        found = str(library.get_function(functions.PREFIX + name).global_value_type)
        assert re.fullmatch(rf"{kind} \({kind}(, {kind})*{', i32' * name.startswith('ldexp')}\)", found), name


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint16", "int32", "int64", "uint64"])
def test_ufuncs(dtype):
    floating = dtype.startswith("float")
    names = (_ON_ALL + (_ON_FLOATS if floating else _ON_INTEGERS)).split()
    expressions = [f"np.{name}({'a, b' if getattr(np, name).nin == 2 else 'a'})" for name in names]
    x = np.array([0.3, -2.5, 0, 7, np.inf, np.nan] if floating else [3, -100, 0, 7, 127, -1]).astype(dtype)
    check(expressions, x, np.array([2, 3, 1, 0, 5, 1], dtype), rtol=1e-6 if dtype == "float32" else 1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40))
def test_generated_programs(seed):
    """Each iteration calls the program on a row of its own."""
    program = scalar_program(random.Random(seed))
    kernel = written(
        program.source.replace("def kernel", "def inner")
        + "def kernel(n, x, y, z, rows, out):\n    for i in prange(len(rows)):\n"
        + "        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = inner(n, x, y, z, rows[i])\n"
    )

    def arguments(call):
        *scalars, row = program.arguments(call)
        return *scalars, np.array([row] * 5), np.zeros((5, 4))

    calls = [call for call in program.calls if not overflows(program, program.arguments(call))]
    same_on_grid(kernel, *(lambda call=call: arguments(call) for call in calls))
