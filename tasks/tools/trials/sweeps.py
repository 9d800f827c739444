"""Choose a few sizes that cover the range of those that a workload gives."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

from kernelyard.tasks.tools.trials.captured_calls import estimated_work

MAX_SIZES = 12


def size_of(values: Sequence[Any]) -> int:
    """A call's elements plus its integers, so that it grows with whichever of them the workload varies."""
    return sum(estimated_work(values))


def surplus(sizes: Collection[int]) -> int | None:
    """If there are too many, the one whose loss leaves the narrowest gap on a log scale. It is never an end."""
    if len(sizes) <= MAX_SIZES:
        return None
    ordered = sorted(sizes)
    triples = zip(ordered, ordered[1:], ordered[2:], strict=False)
    return min((math.log(1 + above) - math.log(1 + below), size) for below, size, above in triples)[1]
