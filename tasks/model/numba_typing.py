"""How Numba chooses among signatures for numbers. `runtime/python/scalars.c` has the same costs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TypeVar

from kernelyard.tasks.model.types import FLOAT32, FLOAT64, ScalarType

S = TypeVar("S", bound=Sequence[ScalarType])

#: What a conversion costs. No number of the cheaper sort costs as much as one of the next.
EXACT, PROMOTION, SAFE, UNSAFE, IMPOSSIBLE = 0, 1, 2**8, 2**16, 2**24


def _exact_bits(kind: ScalarType) -> int:
    """The width of the integers that a float, or a complex number's part, is taken to hold."""
    return 64 if kind.leaves[0] is FLOAT64 else 16


@cache
def cost(source: ScalarType, target: ScalarType) -> int:
    if source is target:
        return EXACT
    if source.kind == target.kind:
        return PROMOTION if source.bits < target.bits else UNSAFE
    if source.kind == "c":
        return IMPOSSIBLE
    if target.kind in "fc" and source.kind in "iu":
        safe = source.bits + (source.kind == "u" and source.bits < 64) <= _exact_bits(target)
    elif source.kind == "f":
        safe = target.kind == "c" and (source is FLOAT32 or target.leaves[0] is FLOAT64)
    else:
        safe = source.kind == "b" or (source.kind == "u" and target.kind == "i" and source.bits < target.bits)
    return SAFE if safe else UNSAFE


def best_signature(given: Sequence[ScalarType], signatures: Iterable[S], worst: int = UNSAFE) -> S | None:
    """The first of the cheapest that need no conversion dearer than `worst`. Each may end with its result."""
    costs = ((list(map(cost, given, signature)), signature) for signature in signatures)
    usable = [(sum(each), signature) for each, signature in costs if max(each, default=EXACT) <= worst]
    return min(usable, key=lambda pair: pair[0])[1] if usable else None
