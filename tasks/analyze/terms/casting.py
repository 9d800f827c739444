"""NumPy 2's promotion, and the several ways in which one scalar type becomes another."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.terms.scalars import Scalar, scalar
from kernelyard.tasks.analyze.terms.statics import Static
from kernelyard.tasks.dialects.arith import CONVERT, cast, differs, minimum
from kernelyard.tasks.dialects.flow import check, fail, rarely
from kernelyard.tasks.dialects.libm import fabs, intrinsic, is_finite, is_nan
from kernelyard.tasks.dialects.memory import to_dtype
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import TRUE, Constant, Value, constant
from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.limit_errors import BeyondInt64
from kernelyard.tasks.model.types import (
    BOOLEAN,
    DTYPES,
    FLOAT,
    FLOAT64,
    INT,
    INT64,
    LIMITS,
    MACHINE,
    STRONG,
    UINT,
    UINT64,
    ScalarType,
)

_BY_CODE = {(dtype.kind, dtype.itemsize): dtype for dtype in DTYPES}
_SAMPLES = {"b": False, "i": 0, "u": 0, "f": 0.0, "c": 0j}


def from_dtype(dtype: np.dtype[Any]) -> ScalarType:
    found = _BY_CODE.get((dtype.kind, dtype.itemsize)) if dtype.isnative else None  # type: ignore[arg-type]
    if found is None:
        hint = "convert the operand to float32 or float64 first" if dtype == np.float16 else None
        raise CompileError(f"the dtype {dtype} is not supported", hint)
    return found


@cache
def promote(*kinds: ScalarType) -> ScalarType:
    if all(kind.weak for kind in kinds):
        return max(kinds, key=lambda kind: "biufc".index(kind.kind))
    return from_dtype(np.result_type(*(_SAMPLES[kind.kind] if kind.weak else to_dtype(kind) for kind in kinds)))


def truth(x: Scalar) -> Value:
    return differs(x.value, 0) | differs(x.parts[1], 0) if x.type.kind == "c" else cast(x.value, BOOLEAN)


def astype(x: Scalar, kind: ScalarType) -> Scalar:
    """Convert as `ndarray.astype` does: never raising, and dropping an imaginary part."""
    if x.type is kind:
        return x
    if x.promoted is not None and STRONG[x.promoted.type] is STRONG[kind]:
        return Scalar(kind, x.promoted.parts)
    if kind.kind == "b":
        return Scalar(kind, (truth(x),))
    parts = x.parts
    if x.type in (INT, UINT) and kind.kind in "fc":  # A Python int goes by way of a Python float.
        parts = (cast(x.value, FLOAT64),)
    machine = MACHINE[kind]
    if kind.kind != "c":
        return Scalar(kind, (cast(parts[0], machine),))
    return Scalar(kind, (cast(parts[0], machine), cast(parts[1], machine) if len(parts) > 1 else constant(machine, 0)))


def operand(x: Scalar | Static, kind: ScalarType) -> Scalar:
    """Convert as a ufunc does an operand: a Python int must fit."""
    if isinstance(x, Static):
        return _big(x.value, kind)
    if x.type in (INT, UINT) and kind in LIMITS:
        _check_fits(x.value, kind)
    return astype(x, kind)


def _big(number: int, kind: ScalarType) -> Scalar:
    if kind.kind in "iu":
        fail(OverflowError, f"Python integer {number} out of bounds for {STRONG[kind]}")
    if abs(number) >= 2**1024:
        fail(OverflowError, "int too large to convert to float")
    return scalar(kind, number)


def _check_fits(x: Value, kind: ScalarType) -> None:
    if current().checked or x.low == x.high:
        (low, high), (least, greatest) = LIMITS[kind], LIMITS[x.type]
        fits = (x >= low if low > least else TRUE) & (x <= high if high < greatest else TRUE)
        error = BeyondInt64 if kind.weak else OverflowError
        check(fits, error, f"Python integer {{0}} out of bounds for {STRONG[kind]}", x)


def to_integer(x: Scalar, kind: ScalarType = INT) -> Scalar:
    """Convert by way of Python's `int`, raising unless the result fits."""
    value = x.value
    if x.type.kind == "c":
        raise CompileError("a complex number cannot be converted to an integer", "take its `.real` or its `abs`")
    if x.type.kind == "f":
        value = cast(value, FLOAT64)
        low, high = LIMITS[kind]

        def check_range() -> None:
            check(~is_nan(value), ValueError, "cannot convert float NaN to integer")
            above = value >= float(low) if low == -(2**63) else value > float(low - 1)
            fits = above & (value < float(high + 1)) if current().checked else is_finite(value)
            message = f"cannot convert float {{0}} to {STRONG[kind]}"
            if kind.weak:
                check(is_finite(value), OverflowError, message, value)
            check(fits, BeyondInt64 if kind.weak else OverflowError, message, value)

        if low < 0 and not isinstance(value, Constant):  # One comparison serves nearly every number.
            rarely(~(fabs(value) < float(high + 1)), check_range)
        else:
            check_range()
        return Scalar(kind, (CONVERT(value, detail=MACHINE[kind]),))
    if x.type.kind != "b":
        _check_fits(value, kind)
    return astype(x, kind)


def rounded(x: Scalar, how: str) -> Scalar:
    """A float as a Python int, rounded by the intrinsic of that name."""
    return to_integer(Scalar(FLOAT, (intrinsic(how, cast(x.value, FLOAT64)),)))


def constructed(x: Scalar | Static, kind: ScalarType) -> Scalar:
    """Convert as `np.int8(x)` does: a Python number must fit, and NumPy's own are cast."""
    if isinstance(x, Static):
        return _big(x.value, kind)
    if x.type.weak and x.type.kind == "c" and kind.kind not in "bc":
        raise CompileError(f"a complex number cannot be converted to {kind}", "take its `.real` or its `abs`")
    return to_integer(x, kind) if x.type.weak and kind in LIMITS else astype(x, kind)


def stored(x: Scalar | Static, kind: ScalarType) -> Scalar:
    """Convert as `a[i] = x` does, which sends even NumPy's scalars through `int` on their way to a signed type."""
    if isinstance(x, Scalar) and kind.kind == "i" and x.type.kind != "c":
        return to_integer(x, kind)
    return constructed(x, kind)


def as_int64(x: Scalar) -> Value:
    """An integer's value as an index. One beyond int64 becomes the greatest, which no axis reaches."""
    return cast(minimum(x.value, 2**63 - 1) if x.value.type is UINT64 else x.value, INT64)
