"""Mathematical functions of machine numbers: LLVM's intrinsics, the C library's functions and the runtime's own.

Only the exactly rounded ones fold, so that no result depends on the C library of the machine that compiles.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kernelyard.tasks.codegen.spelling import LLVM
from kernelyard.tasks.dialects.arith import cast, differs, equals, same_type
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.ir.operations import Dialect, Trait
from kernelyard.tasks.ir.types import FLOAT32, FLOAT64, ScalarType, Type

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("libm")

_EXACT: dict[str, Callable[..., float | None]] = {
    "fabs": math.fabs,
    "floor": lambda x: math.copysign(math.floor(x), x) if math.isfinite(x) else x,
    "copysign": math.copysign,
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else None,
}


@dialect.operation("intrinsic", Trait.PURE)
class INTRINSIC:
    infer = same_type

    @staticmethod
    def evaluate(kind: Type, name: str, *numbers: float) -> float | None:
        return _EXACT[name](*numbers) if name in _EXACT else None

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        kind = LLVM[s.result.type]
        suffix = {"double": "f64", "float": "f32"}.get(kind, kind)
        # Which zero is the extreme of two is unspecified in NumPy as well.
        flags = "nsz" if s.detail in ("maximum", "minimum") else ""
        out.alias(s.result, out.call(f"llvm.{s.detail}.{suffix}", kind, *s.args, flags=flags))


@dialect.operation("real", Trait.PURE)
class REAL:
    """The C function that the detail names."""

    infer = same_type

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        name = s.detail + ("f" if s.result.type is FLOAT32 else "")
        out.alias(s.result, out.call(name, LLVM[s.result.type], *s.args, pure=True))


@dialect.operation("complex", Trait.PURE)
class COMPLEX_PART:
    """One part of what a C function of `double complex` returns. LLVM merges the calls for the two parts."""

    infer = same_type

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        name, part = s.detail
        pair = out.call(name, "{double, double}", *s.args, pure=True)
        out.define(s.result, f"extractvalue {{double, double}} {pair}, {part}")


def intrinsic(name: str, *operands: Value) -> Value:
    return INTRINSIC(*operands, detail=name)


def real(name: str, *operands: Value) -> Value:
    return REAL(*operands, detail=name)


def complex_function(name: str, *parts: Value) -> Sequence[Value]:
    kind = parts[0].type
    assert isinstance(kind, ScalarType)
    doubles = [cast(part, FLOAT64) for part in parts]
    return [cast(COMPLEX_PART(*doubles, detail=(name, part)), kind) for part in (0, 1)]


def fabs(x: Value) -> Value:
    return intrinsic("fabs", x)


def is_nan(x: Value) -> Value:
    return differs(x, x)


def is_infinite(x: Value) -> Value:
    return equals(fabs(x), math.inf)


def is_finite(x: Value) -> Value:
    return fabs(x) < math.inf
