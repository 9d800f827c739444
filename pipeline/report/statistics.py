"""Robust statistics for timings. Noise is proportional and has outliers, so these use medians of logarithms."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

#: Fewer samples than this say nothing about their scatter.
MIN_REPEATS = 3
#: Turns a median absolute deviation into the standard deviation that normal data would have.
_MAD_TO_SIGMA = 1.4826
#: The standard error of a median over that of a mean, for normal data.
_MEDIAN_ERROR = 1.2533
_SHORTEST_S = 1e-10


def seconds_of(wall_s: float, cpu_s: float) -> float:
    """The lesser of the two. CPU time leaves out waits for a busy machine, and wall time credits threads."""
    return max(_SHORTEST_S, min(wall_s, cpu_s) or wall_s)


def deviation(values: Sequence[float]) -> float:
    """A robust estimate of the standard deviation, from the median absolute deviation."""
    middle = statistics.median(values)
    return _MAD_TO_SIGMA * statistics.median(abs(value - middle) for value in values)


def scatter(seconds: Sequence[float]) -> float:
    """The relative standard deviation of repeated timings."""
    # A few samples lie closer to their own median than to the true one.
    return deviation([math.log(value) for value in seconds]) * len(seconds) / (len(seconds) - 0.8)


def median_error(sigma: float, count: int) -> float:
    return sigma * (_MEDIAN_ERROR if count > 2 else 1) / math.sqrt(count)


def margin(comparisons: int) -> float:
    """The z-score of a two-sided 99% interval, Bonferroni-corrected for this many comparisons and capped at 3.5."""
    return min(3.5, statistics.NormalDist().inv_cdf(1 - 0.005 / max(1, comparisons)))
