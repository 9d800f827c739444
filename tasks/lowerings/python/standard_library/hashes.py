"""`hash`, for the values whose hash is the same in every process. Dicts have a cheaper one of their own."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from kernelyard.tasks.analyze import arguments
from kernelyard.tasks.analyze.analysis import analysis, apply
from kernelyard.tasks.analyze.constants import lift
from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import ConstantObject, Instance, Scalar, Term, Tuple, is_big, python_int
from kernelyard.tasks.dialects.arith import cast, equals, select
from kernelyard.tasks.ir.core import Value, constant, integer
from kernelyard.tasks.lowerings.python import objects
from kernelyard.tasks.lowerings.python.containers.set_hashing import (
    INSTEAD_OF_MINUS_ONE,
    LENGTH_MASK,
    PRIME_1,
    PRIME_2,
    PRIME_5,
)
from kernelyard.tasks.lowerings.python.registry import lowers
from kernelyard.tasks.model.limit_errors import BeyondTypes
from kernelyard.tasks.model.types import INT, INT64, UINT64

#: A number's hash is its value modulo this prime.
_BITS = 61
_MODULUS = 2**_BITS - 1
_INFINITY, _IMAGINARY = sys.hash_info.inf, sys.hash_info.imag


def _real_hash(x: Any) -> Any:
    if isinstance(x, np.unsignedinteger):
        return int(np.uint64(x) % np.uint64(_MODULUS))
    if isinstance(x, (int, np.integer, np.bool_)):
        rest = int(x) % _MODULUS
        return rest - _MODULUS if int(x) < 0 and rest else rest
    if x != x:
        raise BeyondTypes("the hash of a NaN depends on its identity")
    if math.isinf(x):
        return _INFINITY if x > 0 else -_INFINITY
    fraction, exponent = math.frexp(abs(float(x)))
    # Modulo the prime, multiplying by a power of two rotates the bits.
    digits, turn = int(fraction * 2.0**53), (exponent - 53) % _BITS
    rest = (digits << turn & _MODULUS) | digits >> _BITS - turn
    return -rest if x < 0 else rest


def _word(number: int) -> Value:
    return constant(UINT64, number)


def _finished(word: Value, instead: int = -2) -> Term:
    """No hash is -1."""
    signed = cast(word, INT64)
    return python_int(select(equals(signed, -1), integer(instead), signed))


def _hash_word(x: Term, which: object) -> Value:
    with analysis().unrolled_copy(which):
        return cast(arguments.index(apply(hash, x)), UINT64)


@lowers(hash)
def _hash(x: Term, /) -> Term:
    if is_big(x):
        return lift(hash(arguments.known(x, "")))
    if isinstance(x, Scalar) and x.type.kind == "c":
        real, imag = (_hash_word(apply(getattr, x, lift(part)), part) for part in ("real", "imag"))
        return _finished(real + imag * _word(_IMAGINARY))
    if isinstance(x, Scalar):
        return _finished(arguments.index(compiled(_real_hash)(x)))
    if isinstance(x, Tuple):
        mixed = _word(PRIME_5)
        for number, item in enumerate(x.items):
            mixed = mixed + _hash_word(item, number) * _word(PRIME_2)
            mixed = (mixed << _word(31) | mixed >> _word(33)) * _word(PRIME_1)
        return _finished(mixed + _word(len(x.items) ^ LENGTH_MASK), INSTEAD_OF_MINUS_ONE)
    if isinstance(x, Instance | ConstantObject):
        return analysis().each_type(objects.special("__hash__", x), _own_hash)
    hint = "the hash of a string or of None differs between processes"
    raise arguments.wrong(x, "a number or a tuple of numbers", hint)


def _own_hash(given: Term) -> Term:
    """The `__hash__` of a dataclass gives the values to hash."""
    if isinstance(given, Tuple):
        return apply(hash, given)
    if not isinstance(given, Scalar) or given.type is not INT:
        raise arguments.wrong(given, "`__hash__` to give a Python int of 64 bits")
    return _finished(given.value)
