"""The hashes that CPython gives a set's items, since they decide its order. In the Python that kernels are written in.

Python's hash of a string changes with each process, so any order of strings is one that it might give.
"""

from __future__ import annotations

from enum import Enum
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import intrinsic, unsupported
from kernelyard.tasks.lowerings.python.containers.hashing import NAN_KEY, defines_hash, is_object, text_hash
from kernelyard.tasks.model.limit_errors import BeyondTypes

#: A tuple's hash is xxHash of its items'. These are the first, second and fifth of that algorithm's primes.
PRIME_1, PRIME_2, PRIME_5 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x27D4EB2F165667C5
LENGTH_MASK, INSTEAD_OF_MINUS_ONE = PRIME_5 ^ 3527539, 1546275796
#: Before Python 3.12 it depends on an address.
_OF_NONE = 0xFCA86420


@intrinsic
def set_hash(key: Any) -> int:
    """Never -1. A call of this is compiled for each type that the key may have."""
    with np.errstate(over="ignore"):
        return set_hash_by_type(key)


def set_hash_by_type(key: Any) -> int:
    if isinstance(key, Enum):
        return set_hash(key.value)
    if isinstance(key, (int, float, complex, np.number, np.bool_)):
        if key != key:
            raise BeyondTypes(NAN_KEY)
        return hash(key)
    if isinstance(key, (str, bytes)):
        return text_hash(key)
    if is_object(key):
        return _own(key.__hash__()) if defines_hash(key) else unsupported("with a key whose class has no `__hash__`")
    if isinstance(key, tuple):
        return _of_tuple(key)
    if isinstance(key, frozenset):
        return _of_frozen_set(key)
    return _OF_NONE if key is None else unsupported("with a key that cannot be hashed: use a tuple")


def _own(given: Any) -> int:
    """An int that fits a word is kept as it is. The `__hash__` of a dataclass gives the values to hash."""
    return int(given) if isinstance(given, int) and -(2**63) <= given < 2**63 and given != -1 else set_hash(given)


def _word(key: Any) -> Any:
    return np.uint64(np.int64(set_hash(key)))


def _signed(word: Any, instead: int) -> int:
    signed = int(np.int64(word))
    return instead if signed == -1 else signed


def _of_tuple(key: tuple[Any, ...]) -> int:
    mixed = np.uint64(PRIME_5)
    for item in key:
        mixed += _word(item) * np.uint64(PRIME_2)
        mixed = (mixed << 31 | mixed >> 33) * np.uint64(PRIME_1)
    return _signed(mixed + np.uint64(len(key) ^ LENGTH_MASK), INSTEAD_OF_MINUS_ONE)


def _of_frozen_set(key: frozenset[Any]) -> int:
    mixed = np.uint64(len(key) + 1) * 1927868237
    for item in key:
        word = _word(item)
        mixed ^= (word ^ 89869747 ^ word << 16) * 3644798167
    mixed ^= mixed >> 11 ^ mixed >> 25
    return _signed(mixed * 69069 + 907133923, 590923713)
