"""How dicts find their keys, in the Python that kernels are written in.

This is compiled into kernels, and also runs as it stands, to lay out the tables of constants.
"""

from __future__ import annotations

import math
from enum import Enum
from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import intrinsic, out_of_line, trusted, unsupported
from kernelyard.tasks.lowerings.python.strings.in_python import codes
from kernelyard.tasks.model.limit_errors import BeyondTypes

#: The places in `slots` of the count of live entries, of the count of changes, and of the table's start.
LIVE, CHANGES, TABLE = 0, 1, 2
#: In the table, a slot that was never used. Among the hashes, an entry that was deleted.
FREE = DELETED = -1
SMALLEST_TABLE = 8
NAN_KEY = "a NaN cannot be a key, since only its identity could find it again"

_MASK = 2**63 - 1
_SCRAMBLER = 0x2545F4914F6CDD1D


@intrinsic
def text_hash(text: str | bytes) -> int:
    """The same in every process, which Python's own is not. A constant's is worked out at compile time."""
    return hash_codes(text)


def hash_codes(text: str | bytes) -> int:
    combined = 1
    for code in codes(text):
        combined = (combined * 1_000_003 + int(code)) & _MASK
    return _mixed(combined, 0)


@intrinsic
def hash_of(key: Any) -> int:
    """A call of this is compiled for each type that the key may have."""
    return hash_by_type(key)


@intrinsic
def is_object(key: Any) -> bool:
    """Whether it is an instance of a user's class, as no constant's key is."""
    return False


@intrinsic
def defines_hash(key: Any) -> bool:
    raise NotImplementedError


def _mixed(so_far: int, more: int) -> int:
    product = (so_far + more) * _SCRAMBLER & _MASK
    return product ^ product >> 32


def _float_hash(x: float) -> int:
    if x != x:
        raise BeyondTypes(NAN_KEY)
    if abs(x) <= 2.0**64 and x.is_integer():
        return int(x if abs(x) < 2.0**63 else math.fmod(x, 2.0**63)) & _MASK
    fraction, exponent = math.frexp(x if math.isfinite(x) else math.copysign(0.3, x))
    return _mixed(int(fraction * 2.0**53), exponent)


def hash_by_type(key: Any) -> int:
    """Never negative. Equal numbers of any types have one hash, and an int is its own."""
    if isinstance(key, Enum):
        return hash_of(key.value)
    if isinstance(key, (int, np.integer, np.bool_)):
        return int(key) & _MASK
    if isinstance(key, (float, np.floating)):
        return _float_hash(float(key))
    if isinstance(key, (complex, np.complexfloating)):
        real = _float_hash(float(key.real))
        return _mixed(real, _float_hash(float(key.imag))) if key.imag else real
    if isinstance(key, (str, bytes)):
        return text_hash(key)
    if is_object(key):
        return hash_of(key.__hash__()) if defines_hash(key) else unsupported("with a key whose class has no `__hash__`")
    combined = 1
    if isinstance(key, tuple):
        for item in key:
            combined = _mixed(combined, hash_of(item))
    elif isinstance(key, frozenset):
        for item in key:
            combined ^= _mixed(1, hash_of(item))
    elif key is not None:
        unsupported("with a key that cannot be hashed: use a tuple")
    return combined


@trusted
def probe(slots: list[int], hashes: list[int], keys: list[Any], key: Any, hashed: int) -> int:
    """The slot that holds a key's entry, or else the free one where the search for it ends.

    The steps are CPython's: runs of ints stay near each other, and the high bits of a hash soon count too.
    """
    mask = len(slots) - TABLE - 1
    at, rest = hashed & mask, hashed
    while True:
        entry = slots[TABLE + at]
        if entry == FREE or (hashes[entry] == hashed and keys[entry] == key):
            break
        rest >>= 5
        at = (5 * at + rest + 1) & mask
    return TABLE + at


@out_of_line
def rebuild(slots: list[int], hashes: list[int]) -> None:
    """Fill the table afresh from entries that are all live, and leave it at most a third full."""
    while len(slots) - TABLE < 3 * len(hashes):
        slots.extend(range(len(slots) - TABLE))
    for at in range(TABLE, len(slots)):
        slots[at] = FREE
    mask = len(slots) - TABLE - 1
    for entry, hashed in enumerate(hashes):
        at, rest = hashed & mask, hashed
        while slots[TABLE + at] != FREE:
            rest >>= 5
            at = (5 * at + rest + 1) & mask
        slots[TABLE + at] = entry
