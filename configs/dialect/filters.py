"""Kernels that use the fixed-point dialect."""

import statistics

import numpy as np
from fixed_point import ONE, multiply, saturating_add


def smooth(signal, weight):
    """An exponential moving average."""
    result = np.empty_like(signal)
    level = np.int32(0)
    for i, sample in enumerate(signal):
        level += multiply(weight, sample - level)
        result[i] = level
    return result


def mix(left, right):
    """Twice one signal and a quarter of another, clipped."""
    return saturating_add(multiply(left, 2 * ONE), multiply(right, multiply(ONE // 2, ONE // 2)))


def mean_level(signal):
    return statistics.fmean(signal) / ONE
