"""Every operator and function of numbers, for every type, beside Numba's own typing and its values."""

import cmath
import itertools
import math
import operator

import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target

from kernelyard.tasks.analyze import analyze
from kernelyard.tasks.lowerings.numba.operators import OPERATORS
from kernelyard.tasks.model import numba_typing
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.types import DTYPES, STRONG, TupleType
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.callables import generated_function
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.numba_types import spell_type
from support.against_numba import as_numba

UNARY = [operator.neg, operator.pos, operator.invert, abs, int, float, complex, round, cmath.sqrt, cmath.exp]
UNARY += [getattr(math, name) for name in ("sqrt", "log", "atanh", "gamma", "floor", "trunc", "frexp", "isnan")]
UNARY += [np.sqrt, np.absolute, np.negative, np.floor, np.sign, np.exp, np.logical_not, np.square]
BINARY = [*(function for function in OPERATORS if function not in UNARY), divmod]
BINARY += [math.pow, math.atan2, math.hypot, math.copysign, np.add, np.power, np.maximum, np.true_divide]


def numbas(kind):
    return getattr(numba.types, kind.name)


def spelt(kind):
    return str(TupleType(tuple(STRONG[item] for item in kind.items)) if isinstance(kind, TupleType) else STRONG[kind])


def test_conversions_cost_what_they_do_in_numba():
    names = {"exact": "EXACT", "promote": "PROMOTION", "safe": "SAFE", "unsafe": "UNSAFE"}
    for source, target in itertools.product(DTYPES, DTYPES):
        found = cpu_target.typing_context.can_convert(numbas(source), numbas(target))
        expected = getattr(numba_typing, names[found.name] if found else "IMPOSSIBLE")
        assert numba_typing.cost(source, target) == expected, (source, target)


@pytest.mark.parametrize(
    ("function", "count"),
    [*((f, 1) for f in UNARY), *((f, 2) for f in BINARY), pytest.param(min, 2, marks=pytest.mark.slow)],
    ids=lambda x: getattr(x, "__name__", x),
)
def test_results_have_numbas_types(function, count):
    """Where Numba refuses the types, there is no answer to match."""
    cpu_target.target_context.refresh()
    context, names = cpu_target.typing_context, ", ".join("xy"[:count])
    described = Describer().describe(generated_function("f", f"def f({names}): return g({names})", {"g": function}))
    units, wrong, compared = {described.key: parse(described)}, [], 0
    for kinds in itertools.product(DTYPES, repeat=count):
        try:
            expected = context.resolve_function_type(context.resolve_value_type(function), [*map(numbas, kinds)], {})
        except (numba.TypingError, NotImplementedError):
            continue
        if expected is not None:
            try:
                got = spelt(analyze(units, described.key, kinds, GROUPS["numba"]).result)
            except CompileError as error:
                got = error.message
            compared += 1
            wrong += [(kinds, got, expected)] * (got != spell_type(expected.return_type))
    assert compared and not wrong


def _samples(dtype):
    if np.dtype(dtype).kind == "f":
        return [dtype(x) for x in (0, -0.0, 1, -1, 2.5, -7.25, 1e30, np.inf, np.nan)]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return [dtype(x) for x in (0, 1, 3, 100, high - 1, *((-1, -7, low + 1) if low else ()))]


def _arithmetic(x, y):
    return (
        x + y,
        x - y,
        x * y,
        x / y,
        x // y,
        x % y,
        x < y,
        x == y,
        x**3,
        min(x, y),
        max(x, y),
        -x,
        abs(x),
        divmod(x, y),
    )


def _bits(x, y):
    return x & y, x | y, x ^ y, x << (y & 63), x >> (y & 63), ~x, x ** (y % 5 - 2)


@pytest.mark.parametrize(
    "dtypes",
    [
        (np.int64, np.uint64),
        *(
            pytest.param(pair, marks=pytest.mark.slow)
            for pair in [(np.uint8, np.uint32), (np.int8, np.int64), (np.float32, np.int16), (np.float64, np.float64)]
        ),
    ],
)
def test_values_are_numbas(dtypes):
    calls = list(itertools.product(*map(_samples, dtypes)))
    functions = [_arithmetic, *[_bits] * all(np.dtype(dtype).kind != "f" for dtype in dtypes)]
    as_numba(*((numba.njit(error_model="numpy")(function), *calls) for function in functions))


def test_the_lowest_integer_over_minus_one_is_zero():
    def f(a, b):
        return a[0] // b[0], divmod(a[0], b[0]), np.floor_divide(a[0], b[0]), a // b, np.floor_divide(a, b)

    for dtype in np.int8, np.int64:
        as_numba((f, (np.array([np.iinfo(dtype).min, 7], dtype), np.array([-1, -1], dtype))))


@pytest.mark.slow
def test_powers_and_rounding_have_numbas_bits():
    def f(x, n):
        return x**n, x**7, x**-3, np.float32(x) ** n, math.pow(x, n), round(x, n), round(np.float32(x), n), round(x)

    as_numba((f, *((x, n) for x in (1.1, -2.675, 1234.5678, 0.5) for n in (0, 1, 2, 5, 13, -2))))
