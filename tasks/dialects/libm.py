"""Mathematical functions of machine numbers: LLVM's intrinsics, the C library's functions and the runtime's own.

Only the exactly rounded ones fold, so that no result depends on the C library of the machine that compiles.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from kernelyard.tasks.dialects import host_libm
from kernelyard.tasks.dialects.arith import cast, differs, equals, same_type
from kernelyard.tasks.dialects.llvm_syntax import LLVM
from kernelyard.tasks.ir.builder import current
from kernelyard.tasks.ir.core import Statement, Value
from kernelyard.tasks.ir.effects import PURE, Trait
from kernelyard.tasks.ir.operations import Dialect
from kernelyard.tasks.model.types import FLOAT32, FLOAT64, ScalarType, Type
from kernelyard.tasks.runtime.elementary import FUNCTIONS

if TYPE_CHECKING:
    from kernelyard.tasks.codegen.emitter import Emitter

dialect = Dialect("libm")


_EXACT: dict[str, Callable[..., float]] = {
    "fabs": math.fabs,
    "floor": lambda x: math.copysign(math.floor(x), x) if math.isfinite(x) else x,
    "copysign": math.copysign,
    "sqrt": math.sqrt,
}


def _never(detail: object, *numbers: float) -> bool:
    return False


class _Intrinsic:
    infer = same_type

    @staticmethod
    def evaluate(kind: Type, name: str, *numbers: float) -> Any:
        return _EXACT[name](*numbers) if _Intrinsic.folds(name, *numbers) else host_libm.real(kind, name, *numbers)

    @staticmethod
    def folds(name: str, *numbers: float) -> bool:
        return name in _EXACT and (name != "sqrt" or numbers[0] >= 0)

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        # Which zero is the extreme of two is unspecified in NumPy as well.
        out.intrinsic(s.result, s.detail, *s.args, flags="nsz" if s.detail in ("maximum", "minimum") else "")


INTRINSIC = dialect.define("intrinsic", "*operands", PURE, _Intrinsic, traits=Trait.LANEWISE)


class _Real:
    """The C function that the detail names."""

    infer = same_type
    evaluate = host_libm.real
    folds = _never

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        name = s.detail + ("f" if s.result.type is FLOAT32 else "")
        out.alias(s.result, out.call(name, LLVM[s.result.type], *s.args, pure=True))


REAL = dialect.define("real", "*operands", PURE, _Real, cost=100)


class _Elementary:
    """The runtime's own form of a C function, which LLVM can call on vectors. It may differ in the last two places."""

    infer = same_type
    evaluate = host_libm.real
    folds = _never

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        single, kind = s.result.type is FLOAT32, LLVM[s.result.type]
        name = f"ky_{s.detail}{'f' if single else ''}"
        if name not in out.module.declarations:
            lanes = out.module.target.vector_bits // (32 if single else 64)
            _declare_with_vectors(out.module.declarations, name, kind, len(s.args), lanes)
        out.alias(s.result, out.call(name, kind, *s.args))


ELEMENTARY = dialect.define("elementary", "*operands", PURE, _Elementary, traits=Trait.LANEWISE, cost=12)


def _declare_with_vectors(declarations: dict[str, str], name: str, kind: str, arity: int, lanes: int) -> None:
    def declare(symbol: str, operand: str, attributes: str = "") -> None:
        # Not `nobuiltin`, as the C library's functions are: LLVM would then pass over the vector forms.
        header = f"declare hidden {operand} @{symbol}({', '.join([operand] * arity)})"
        declarations[symbol] = f"{header} nounwind willreturn speculatable memory(none) {attributes}"

    variants = {symbol: n for symbol, n in ((f"{name}_whole", lanes), (f"{name}_half", lanes // 2)) if n > 1}
    for symbol, count in variants.items():
        declare(symbol, f"<{count} x {kind}>")
    mangled = ",".join(f"_ZGV_LLVM_N{count}{'v' * arity}_{name}({symbol})" for symbol, count in variants.items())
    declare(name, kind, f'"vector-function-abi-variant"="{mangled}"')

    # Nothing calls the vector forms before the vectoriser does, and by then unused declarations are gone.
    kept = [f"ptr @{symbol}" for symbol in declarations if symbol.endswith(("_whole", "_half"))]
    declarations["llvm.compiler.used"] = (
        f'@llvm.compiler.used = appending global [{len(kept)} x ptr] [{", ".join(kept)}], section "llvm.metadata"'
    )


class _ComplexPart:
    """One part of what a C function of `double complex` returns. The two parts share one call."""

    infer = same_type
    evaluate = host_libm.complex_part
    folds = _never

    @staticmethod
    def emit(out: Emitter, s: Statement) -> None:
        name, part = s.detail
        key = out.current, name, *out.operands(s.args)
        if key not in out.shared:
            # Systems differ in how they pass a `double complex`, so the runtime has a form of each that gives a vector.
            symbol = name if name.startswith("ky_") else f"ky_{name}"
            out.shared[key] = out.call(symbol, "<2 x double>", *s.args, pure=True)
        out.define(s.result, f"extractelement <2 x double> {out.shared[key]}, i32 {part}")


COMPLEX_PART = dialect.define("complex", "*parts", PURE, _ComplexPart, cost=200)


def intrinsic(name: str, *operands: Value) -> Value:
    return INTRINSIC(*operands, detail=name)


def real(name: str, *operands: Value) -> Value:
    """Outside whole-array work and group `fast`, the answer is CPython's to the last bit, so the C library's."""
    builder = current()
    vectorizable = name in FUNCTIONS and (builder.bulk or builder.reassociate)
    return (ELEMENTARY if vectorizable else REAL)(*operands, detail=name)


def with_vector_form(s: Statement) -> Statement:
    """A call of the C library's function as one of the runtime's own, if it has one. Any other statement as it is."""
    return (
        Statement(ELEMENTARY, s.args, s.detail, (), s.site, s.results) if s.op is REAL and s.detail in FUNCTIONS else s
    )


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
