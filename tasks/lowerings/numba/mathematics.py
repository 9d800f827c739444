"""The `math` and `cmath` modules, which give NaN or an infinity where Python raises, and keep single precision."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.analysis import apply
from kernelyard.tasks.analyze.terms import Scalar, Term, Tuple
from kernelyard.tasks.analyze.terms.casting import astype
from kernelyard.tasks.dialects.libm import intrinsic, real
from kernelyard.tasks.lowerings.numba.numbers import are_numbers
from kernelyard.tasks.lowerings.numba.operators import (
    COMPLEXES,
    REALS,
    SIGNED,
    UNSIGNED,
    WORDS,
    Signatures,
    alike,
    power,
    resolved,
)
from kernelyard.tasks.lowerings.numba.registry import rule
from kernelyard.tasks.lowerings.numpy import ufunc_loops
from kernelyard.tasks.model.types import FLOAT64, INT64

_ONE, _TWO = (alike(WORDS, count, FLOAT64) + alike(REALS, count) for count in (1, 2))
_BY_UFUNC = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh fabs degrees radians".split()  # noqa: SIM905
_INVERSES = "sin cos tan sinh cosh tanh".split()  # noqa: SIM905


def _define(function: object, signatures: Signatures, compute: Callable[..., Term]) -> None:
    """`compute` takes the operands in the type of the result."""

    @rule(function)
    def lowering(*operands: Any) -> Term | None:
        if len(operands) != len(signatures[0]) - 1 or not are_numbers(*operands):
            return None
        given, kind = resolved(signatures, *operands)
        return compute(*(astype(x, kind) for x in given))


def _ufunc(ufunc: np.ufunc, *operands: Scalar) -> Scalar:
    return ufunc_loops.compute(ufunc, operands[0].type, *operands)


def _from_libm(name: str, x: Scalar) -> Scalar:
    return Scalar(x.type, (real(name, x.value),))


for _name, _numpy_name in (*zip(_BY_UFUNC, _BY_UFUNC, strict=True), *((f"a{n}", f"arc{n}") for n in _INVERSES)):
    _compute = partial(_ufunc, getattr(np, _numpy_name))
    _define(getattr(math, _name), _ONE, _compute)
    if hasattr(cmath, _name):
        _define(getattr(cmath, _name), alike(COMPLEXES, 1), _compute)
for _name, _c_name in ("erf", "erf"), ("erfc", "erfc"), ("gamma", "tgamma"), ("lgamma", "lgamma"):
    _define(getattr(math, _name), _ONE, partial(_from_libm, _c_name))
_define(math.atan2, _TWO, partial(_ufunc, np.arctan2))
_define(math.hypot, _TWO, partial(_ufunc, np.hypot))
_define(math.copysign, alike(REALS, 2), partial(_ufunc, np.copysign))
_define(math.nextafter, alike(REALS, 2), partial(_ufunc, np.nextafter))
_define(math.gcd, alike(SIGNED[::-1] + UNSIGNED[::-1], 2), partial(_ufunc, np.gcd))
_define(math.frexp, alike(REALS[::-1], 1), lambda x: apply(np.frexp, x))


def _to_integer(how: str, x: Term, /) -> Term | None:
    if not isinstance(x, Scalar):
        return None
    (given,), kind = resolved(alike(WORDS, 1) + alike(REALS, 1, INT64), x)
    if given.type is kind:  # Numba takes even an integer through a double, which rounds it beyond 2**53.
        return astype(astype(given, FLOAT64), kind)
    return astype(Scalar(given.type, (intrinsic(how, given.value),)), kind)


for _name in "floor", "ceil", "trunc":
    rule(getattr(math, _name))(partial(_to_integer, _name))


@rule(math.pow)
def _pow(x: Any, y: Any, /) -> Term | None:
    if not are_numbers(x, y):
        return None
    signatures = (*((FLOAT64, word, FLOAT64) for word in WORDS), *alike(REALS, 2))
    return power(*resolved(signatures, x, y)[0], checks_division=False)


@rule(math.ldexp)
def _ldexp(x: Any, i: Any, /) -> Term | None:
    return apply(np.ldexp, *resolved(alike(REALS[::-1], 1), x)[0], astype(i, INT64)) if are_numbers(x, i) else None


@rule(cmath.phase)
def _phase(z: Term, /) -> Term | None:
    if not isinstance(z, Scalar) or z.type.kind != "c":
        return None
    angle = real("atan2", z.parts[1], z.value)
    return Scalar(angle.type, (angle,))  # type: ignore[arg-type]


@rule(cmath.polar)
def _polar(z: Term, /) -> Term | None:
    return (angle := _phase(z)) and Tuple([apply(np.absolute, z), angle])
