"""Robust statistics for timings. Noise is proportional and has outliers, so these use medians of logarithms."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

#: Turns a median absolute deviation into the standard deviation that normal data would have.
_MAD_TO_SIGMA = 1.4826
#: How much more a median scatters than a mean.
_MEDIAN_ERROR = 1.2533
_SHORTEST_S = 1e-10


def seconds_of(wall_s: float, cpu_s: float) -> float:
    """The lesser of the two. CPU time leaves out waits for a busy machine, and wall time credits threads."""
    return max(_SHORTEST_S, min(wall_s, cpu_s) or wall_s)


def deviation(values: Sequence[float]) -> float:
    """A standard deviation that outliers do not move."""
    middle = statistics.median(values)
    return _MAD_TO_SIGMA * statistics.median(abs(value - middle) for value in values)


def scatter(seconds: Sequence[float]) -> float:
    """How far one sample typically lies from the others, as a share of their time."""
    # A few samples lie closer to their own median than to the true one.
    return deviation([math.log(value) for value in seconds]) * len(seconds) / (len(seconds) - 0.8)


def median_error(sigma: float, count: int) -> float:
    return sigma * (_MEDIAN_ERROR if count > 2 else 1) / math.sqrt(count)


def margin(comparisons: int) -> float:
    """The standard errors that chance exceeds in any of so many comparisons once in 100 times, within reason."""
    return min(3.5, statistics.NormalDist().inv_cdf(1 - 0.005 / max(1, comparisons)))
