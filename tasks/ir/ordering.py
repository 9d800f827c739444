"""Proving that one integer is below another, from intervals and from how each was computed.

In `for i in range(1, n - 1)`, the value `i + 1` is at most `n - 1`, so its index check against `n` is never emitted.
"""

from __future__ import annotations

from collections.abc import Iterable

from kernelyard.tasks.ir.core import Value

_DEPTH = 6


def _limits(value: Value, side: int) -> dict[Value, int]:
    found = {value: 0}
    frontier = [(value, 0)]
    for _ in range(_DEPTH):
        reached = []
        for known, offset in frontier:
            steps: Iterable[tuple[Value, int]] = ()
            if known.span is not None:
                steps = ((known.span[1], -1),) if side > 0 else ((known.span[0], 0),)
            elif known.source is not None and (rule := known.source.op.limits):
                steps = rule(known.source, side)
            for base, step in steps:
                if base not in found or side * (offset + step) < side * found[base]:
                    found[base] = offset + step
                    reached.append((base, offset + step))
        if not reached:
            break
        frontier = reached
    return found


def at_most(x: Value, y: Value, slack: int = 0) -> bool:
    """Whether `x + slack <= y` is certain."""
    if x.high + slack <= y.low:
        return True
    if x.low + slack > y.high or y.low == y.high or x.low == x.high:
        return False
    above, below = _limits(x, 1), _limits(y, -1)
    return any(offset + slack <= below[base] for base, offset in above.items() if base in below)
