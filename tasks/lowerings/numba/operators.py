"""Operators on numbers. Each has Numba's list of signatures, of which the cheapest to convert to is taken."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.analysis import analysis, refuse_operands
from kernelyard.tasks.analyze.terms import Scalar, scalar
from kernelyard.tasks.analyze.terms.casting import astype, truth
from kernelyard.tasks.dialects.arith import FREEZE, cast, differs, equals, like, select
from kernelyard.tasks.dialects.flow import check, choose, repeat_while
from kernelyard.tasks.dialects.libm import real
from kernelyard.tasks.ir.core import FALSE, Constant, Value
from kernelyard.tasks.lowerings import formulas
from kernelyard.tasks.lowerings.numpy import ufunc_loops
from kernelyard.tasks.model.numba_typing import SAFE, UNSAFE, best_signature
from kernelyard.tasks.model.types import (
    BOOLEAN,
    COMPLEX64,
    COMPLEX128,
    DTYPES,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    UINT64,
    ScalarType,
)

#: The operands' types, and then the result's.
Signatures = tuple[tuple[ScalarType, ...], ...]

SIGNED, UNSIGNED = (tuple(kind for kind in DTYPES if kind.kind == letter) for letter in "iu")
WORDS, REALS, COMPLEXES = (INT64, UINT64), (FLOAT32, FLOAT64), (COMPLEX64, COMPLEX128)
#: Above this, a power is taken by `pow` and not by products.
_MAX_PRODUCTS = 2**16


def alike(kinds: Sequence[ScalarType], operands: int, result: ScalarType | None = None) -> Signatures:
    return tuple((*[kind] * operands, result or kind) for kind in kinds)


_ON_WORDS: Signatures = tuple((x, y, x if x is y else INT64) for x, y in product(WORDS, WORDS))
_ON_REALS = _ON_WORDS + alike(REALS, 2)
_ON_ALL = _ON_REALS + alike(COMPLEXES, 2)
_LOGIC = alike([BOOLEAN], 2) + _ON_WORDS
_SHIFTS: Signatures = tuple(
    (x, y, word) for kinds, word in ((SIGNED, INT64), (UNSIGNED, UINT64)) for x in kinds for y in (UINT64, INT64)
)
_WIDENING: Signatures = (*((kind, UINT64) for kind in UNSIGNED), *((kind, INT64) for kind in SIGNED))
_SIGNS = (*_WIDENING, *alike(REALS + COMPLEXES, 1), (BOOLEAN, INT64))
_ORDERED = alike((BOOLEAN, *SIGNED, *UNSIGNED, *REALS), 2, BOOLEAN)
_EQUALITY = _ORDERED + alike(COMPLEXES, 2, BOOLEAN)
_POWERS = (*_ON_WORDS, *((x, y, x) for x in REALS for y in (INT32, *WORDS)), *alike(REALS + COMPLEXES, 2))

#: Each operator's ufunc and signatures.
OPERATORS: dict[Callable[..., Any], tuple[np.ufunc, Signatures]] = {
    operator.add: (np.add, _ON_ALL),
    operator.sub: (np.subtract, _ON_ALL),
    operator.mul: (np.multiply, _ON_ALL),
    operator.truediv: (np.true_divide, (*((x, y, FLOAT64) for x, y, _ in _ON_WORDS), *alike(REALS + COMPLEXES, 2))),
    operator.floordiv: (np.floor_divide, _ON_REALS),
    operator.mod: (np.remainder, _ON_REALS),
    operator.pow: (np.power, _POWERS),
    operator.lshift: (np.left_shift, _SHIFTS),
    operator.rshift: (np.right_shift, _SHIFTS),
    operator.and_: (np.bitwise_and, _LOGIC),
    operator.or_: (np.bitwise_or, _LOGIC),
    operator.xor: (np.bitwise_xor, _LOGIC),
    operator.lt: (np.less, _ORDERED),
    operator.le: (np.less_equal, _ORDERED),
    operator.gt: (np.greater, _ORDERED),
    operator.ge: (np.greater_equal, _ORDERED),
    operator.eq: (np.equal, _EQUALITY),
    operator.ne: (np.not_equal, _EQUALITY),
    operator.neg: (np.negative, _SIGNS),
    operator.pos: (np.positive, _SIGNS),
    operator.invert: (np.invert, ((BOOLEAN, BOOLEAN), *_WIDENING)),
}
#: The operator that each augmented assignment applies.
IN_PLACE = {
    getattr(operator, name): function
    for function in OPERATORS
    if hasattr(operator, name := f"i{function.__name__.rstrip('_')}")
}
_BITWISE = operator.lshift, operator.rshift, operator.and_, operator.or_, operator.xor, operator.invert
_DIVISIONS = {operator.truediv: "division", operator.floordiv: "division", operator.mod: "modulo"}

_best = cache(best_signature)


def resolved(signatures: Signatures, *operands: Scalar, worst: int = UNSAFE) -> tuple[list[Scalar], ScalarType]:
    """The operands as the best signature takes them, and the type of its result."""
    signature = _best(tuple(x.type for x in operands), signatures, worst)
    if signature is None or len(signature) != len(operands) + 1:
        refuse_operands(*operands)
    return [*map(astype, operands, signature)], signature[-1]


def hidden(value: Value) -> Value:
    """The same value, of which analysis knows nothing. Later passes fold it."""
    (result,) = analysis().append(FREEZE, (value,), (value.type,))
    return result


def _check_divisor(is_valid: Value, message: str) -> None:
    # Numba types what follows a division that is sure to fail, and those types count where paths join.
    check(hidden(is_valid) if is_valid is FALSE else is_valid, ZeroDivisionError, message)


def operate(function: Callable[..., Any], *operands: Scalar, checks_division: bool) -> Scalar:
    """Without `checks_division` it never raises."""
    ufunc, signatures = OPERATORS[function]
    given, kind = resolved(signatures, *operands, worst=SAFE if function in _BITWISE else UNSAFE)
    if function is operator.pow:
        return power(astype(given[0], kind), given[1], checks_division=checks_division)
    if len(given) == 1:  # It is done before the widening, which shows for an unsigned number.
        x = astype(given[0], kind) if given[0].type is BOOLEAN else given[0]
        return astype(ufunc_loops.compute(ufunc, x.type, x), kind)
    if ufunc in ufunc_loops.COMPARISONS:
        return ufunc_loops.compute(ufunc, kind, *given)
    x, y = (astype(each, kind) for each in given)
    if checks_division and function in _DIVISIONS:
        _check_divisor(truth(y), f"{_DIVISIONS[function]} by zero")
    if function is operator.truediv and kind.kind == "c":
        return Scalar(kind, formulas.complex_divide(x.parts, y.parts, by_reciprocal=False))
    if signatures is _SHIFTS:  # Numba leaves a larger count to the processor, which reads six bits of it.
        return Scalar(kind, (function(x.value, y.value & 63),))
    if function is operator.floordiv and kind.kind == "i":
        return signed_quotient(x, y)
    return ufunc_loops.compute(ufunc, kind, x, y)


def signed_quotient(x: Scalar, y: Scalar) -> Scalar:
    """The lowest integer over -1 is 0, where NumPy's wraps around."""
    overflows = equals(x.value, -(2 ** (x.type.bits - 1))) & equals(y.value, -1)
    quotient = ufunc_loops.compute(np.floor_divide, x.type, x, y).value
    return Scalar(x.type, (select(overflows, like(quotient, 0), quotient),))


def power(x: Scalar, y: Scalar, *, checks_division: bool) -> Scalar:
    if y.type.kind == "c":
        return Scalar(x.type, formulas.complex_power(x.parts, y.parts, "ky_ufunc_power"))
    if y.type.kind == "f":
        return Scalar(x.type, (formulas.float_power(x.value, y.value, loosely=False),))
    base, negative = x.value, y.value < 0
    if checks_division:
        _check_divisor(~negative | differs(base, 0), "0 cannot be raised to a negative power")
    count = cast(select(negative, -y.value, y.value), UINT64)
    if x.type.kind == "f":
        (result,) = choose(
            count <= _MAX_PRODUCTS,
            lambda: (select(negative, 1 / (whole := _products(base, count)), whole),),
            lambda: (cast(real("pow", cast(base, FLOAT64), cast(y.value, FLOAT64)), x.type),),
        )
        return Scalar(x.type, (result,))
    whole, unit = _products(base, count), equals(base, 1) | equals(base, like(base, 0) - 1)
    lowest = scalar(x.type, -(2**63) if x.type is INT64 else 2**63).value
    inverse = select(unit, whole, select(equals(base, 0), lowest, like(base, 0)))
    return Scalar(x.type, (select(negative, inverse, whole),))


def _products(x: Value, count: Value) -> Value:
    """From the lowest bit of the count up, since the order shows in a float's last place."""
    if not isinstance(count, Constant):

        def step(result: Value, square: Value, rest: Value) -> Sequence[Value]:
            return select(differs(rest & 1, 0), result * square, result), square * square, rest >> 1

        return repeat_while(lambda result, square, rest: rest > 0, step, like(x, 1), x, count)[0]
    result = None
    for bit in reversed(f"{count.value:b}"):
        if bit == "1":
            result = x if result is None else formulas.multiply(result, x)
        x = formulas.multiply(x, x)
    return like(x, 1) if result is None else result
