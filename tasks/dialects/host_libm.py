"""The mathematical functions of the machine that interprets, for the evaluators of `libm`."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from kernelyard.tasks.host import system
from kernelyard.tasks.model.types import FLOAT32, FLOAT64, LIMITS, Type


class _Pair(ctypes.Structure):
    """Every system passes a `double complex` as it does this."""

    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


@cache
def _c_function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """The C library's own, since Python's raise where it does not."""
    return ctypes.CFUNCTYPE(result, *parameters)((name, ctypes.CDLL(system.MATH_LIBRARY)))


def _round_digits(x: float, digits: int) -> float:
    try:
        return round(x, digits)
    except OverflowError:
        return math.copysign(math.inf, x)


def _python_power(a: float, b: float, c: float, d: float) -> complex:
    try:
        return complex(a, b) ** complex(c, d)
    except ArithmeticError:
        return complex(math.inf, math.inf)


def _ufunc_power(a: float, b: float, c: float, d: float) -> complex:
    with np.errstate(all="ignore"):
        return complex(np.power(complex(a, b), complex(c, d)))


#: LLVM's intrinsics that the C library lacks, and the runtime's functions.
_OTHERS: dict[str, Callable[..., Any]] = {
    "maximum": lambda x, y: x if x > y or x != x else y,
    "minimum": lambda x, y: x if x < y or x != x else y,
    "maxnum": lambda x, y: x if x > y or y != y else y,
    "minnum": lambda x, y: x if x < y or y != y else y,
    "ky_true_divide": lambda rough, x, y: x / y if x and y else rough,
    "ky_round_digits": _round_digits,
    "ky_frexp": lambda x: complex(*math.frexp(x)),
    "ky_python_power": _python_power,
    "ky_ufunc_power": _ufunc_power,
}


def real(kind: Type, name: str, *numbers: Any) -> Any:
    """A function whose result, and every operand but an integer, is of the given type."""
    if name == "ctpop":
        return (numbers[0] & LIMITS[kind][1] - LIMITS[kind][0]).bit_count()
    if name in _OTHERS:
        return _OTHERS[name](*numbers)
    number, suffix = (ctypes.c_float, "f") if kind is FLOAT32 else (ctypes.c_double, "")
    parameters = [number if isinstance(x, float) else ctypes.c_int for x in numbers]
    try:
        return _c_function(name + suffix, number, *parameters)(*numbers)
    except AttributeError:
        if not suffix:
            raise
    # Windows has `fabsf`, `hypotf` and `ldexpf` only in its headers.
    return ctypes.c_float(real(FLOAT64, name, *numbers)).value


def complex_part(kind: Type, detail: tuple[str, int], *parts: float) -> Any:
    name, part = detail
    result = (_OTHERS.get(name) or _c_function(name, _Pair, *[ctypes.c_double] * len(parts)))(*parts)
    return result.imag if part else result.real
