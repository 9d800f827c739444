"""Kernels whose answers depend on the Python or the NumPy that builds them. `tests/check-environment` runs these."""

import itertools
import math

from support.compare import compile_many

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
