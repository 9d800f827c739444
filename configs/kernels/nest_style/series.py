import math

import numpy as np


def rolling_score(x, window):
    """How many deviations each value is from the mean of the window before it."""
    scores = np.zeros(len(x))
    for t in range(window, len(x)):
        mean = 0.0
        for k in range(t - window, t):
            mean += x[k]
        mean /= window
        variance = 0.0
        for k in range(t - window, t):
            variance += (x[k] - mean) ** 2
        if variance > 0.0:
            scores[t] = (x[t] - mean) / math.sqrt(variance / window)
    return scores


def periodogram(times, values, frequencies, power):
    """The power of an unevenly sampled series at each frequency."""
    for f, frequency in enumerate(frequencies):
        real = 0.0
        imaginary = 0.0
        for k in range(len(times)):
            phase = 2.0 * np.pi * frequency * times[k]
            real += values[k] * np.cos(phase)
            imaginary += values[k] * np.sin(phase)
        power[f] = (real**2 + imaginary**2) / len(times)
