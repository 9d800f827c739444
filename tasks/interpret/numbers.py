"""What the constant folder leaves undone: the C library's functions, and operands for which any value will do."""

from __future__ import annotations

import ctypes
import math
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

import numpy as np

from kernelyard.tasks.analyze.casting import to_dtype
from kernelyard.tasks.dialects import arith, array, flow, libm, threads
from kernelyard.tasks.interpret.interpreter import Frame, Machine, Step, Translation, fitter, meaning, stepping
from kernelyard.tasks.ir.core import Statement
from kernelyard.tasks.ir.operations import Operation
from kernelyard.tasks.model.types import FLOAT32, FLOAT64, LIMITS, Type
from kernelyard.tasks.runtime.shipped import errors


def _restride(axis: int, ndim: int, new_ndim: int, *numbers: int) -> int:
    """As `ky_restride`."""
    old, wanted = list(zip(numbers[:ndim], numbers[ndim : 2 * ndim], strict=True)), numbers[2 * ndim :]
    if any(length == 0 for length, _ in old):
        return 1
    old = [(length, stride) for length, stride in old if length != 1]
    left = step = answer = 1
    for k in reversed(range(new_ndim)):
        while wanted[k] > 1 and left % wanted[k] and old:
            length, stride = old.pop()
            if left > 1 and stride != step * left:
                return 0
            step, left = stride if left == 1 else step, left * length
        answer = step if k == axis else answer
        if wanted[k] > 1:
            left, step = left // wanted[k], step * wanted[k]
    return answer


_PLAIN: dict[Operation, Callable[..., Any]] = {
    arith.SELECT: lambda condition, x, y: x if condition else y,
    arith.WITHIN: lambda x, low, high: x,
    arith.QUOTIENT: lambda x, zero: 0,
    arith.REMAINDER: lambda x, zero: 0,
    array.WRAP: lambda index, length: index + length if index < 0 else index,
    array.BROADCAST: lambda x, y: y if x == 1 else x,
    array.STRETCH: lambda index, length: 0 if length == 1 else index,
    array.RESTRIDE: _restride,
    threads.PLAN: lambda *operands: 0,  # Every loop runs in order.
}
meaning(*_PLAIN)(lambda machine, s: _PLAIN[s.op])


@meaning(arith.CONVERT)
def _convert(machine: Machine, s: Statement) -> Callable[..., Any]:
    kind = s.detail
    return lambda x: LIMITS[kind][0] if kind in LIMITS else np.array(x).astype(np.float32).item()


@meaning(arith.REINTERPRET)
def _reinterpret(machine: Machine, s: Statement) -> Callable[..., Any]:
    source, target = (to_dtype(kind).char for kind in (s.args[0].type, s.detail))
    return lambda x: struct.unpack(target, struct.pack(source, x))[0]


# Mathematical functions


class _Pair(ctypes.Structure):
    """Both architectures pass a `double complex` as they do this."""

    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


@cache
def _c_function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """The C library's own, since Python's raise where it does not."""
    return ctypes.CFUNCTYPE(result, *parameters)((name, ctypes.CDLL("libm.so.6")))


def _c_type(kind: Type) -> Any:
    return ctypes.c_double if kind is FLOAT64 else ctypes.c_float if kind is FLOAT32 else ctypes.c_int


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


@meaning(libm.INTRINSIC, libm.REAL, libm.ELEMENTARY)
def _real(machine: Machine, s: Statement) -> Callable[..., Any]:
    kind, fit = s.result.type, fitter(s.result.type)
    if s.detail == "ctpop":
        mask = LIMITS[kind][1] - LIMITS[kind][0]
        return lambda x: fit((x & mask).bit_count())
    name = s.detail + ("f" if kind is FLOAT32 else "")
    return _OTHERS.get(s.detail) or _c_function(name, _c_type(kind), *(_c_type(arg.type) for arg in s.args))


@meaning(libm.COMPLEX_PART)
def _complex(machine: Machine, s: Statement) -> Callable[..., Any]:
    name, part = s.detail
    function = _OTHERS.get(name) or _c_function(name, _Pair, *[ctypes.c_double] * len(s.args))
    return lambda *parts: getattr(function(*parts), ("real", "imag")[part])


# Exceptions


def _raising(s: Statement, skipped: int) -> Callable[..., NoReturn]:
    kinds = [arg.type for arg in s.args[skipped:]]
    text = "".join(f"{argument}\x1e" for argument in s.detail.arguments).encode(errors="replace")

    def fail(*numbers: Any) -> NoReturn:
        values = [np.float32(x) if kind is FLOAT32 else x for kind, x in zip(kinds, numbers, strict=True)]
        raise errors.exception(s.detail.exception, text, values)

    return fail


meaning(flow.FAIL)(lambda machine, s: _raising(s, 0))


@stepping(flow.CHECK)
def _check(t: Translation, s: Statement) -> Step:
    condition, values, fail = t.slot(s.args[0]), t.reader(s.args[1:]), _raising(s, 1)

    def check(frame: Frame) -> None:
        if not frame[condition]:
            fail(*values(frame))

    return check
