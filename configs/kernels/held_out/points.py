import math

import numpy as np


def cosine_distances(queries, items, out):
    for i in range(len(queries)):
        for j in range(len(items)):
            dot = np.float32(0.0)
            left = np.float32(0.0)
            right = np.float32(0.0)
            for k in range(queries.shape[1]):
                dot += queries[i, k] * items[j, k]
                left += queries[i, k] * queries[i, k]
                right += items[j, k] * items[j, k]
            out[i, j] = 1.0 - dot / np.sqrt(left * right)


def _spline(q):
    if q < 1.0:
        return 1.0 - 1.5 * q * q + 0.75 * q * q * q
    if q < 2.0:
        return 0.25 * (2.0 - q) * (2.0 - q) * (2.0 - q)
    return 0.0


def smoothed_density(positions, masses, h, n):
    """The density at each particle of a plane, as smoothed particle hydrodynamics has it."""
    density = np.zeros(n)
    norm = 10.0 / (7.0 * math.pi * h * h)
    for i in range(n):
        for j in range(n):
            dx = positions[i][0] - positions[j][0]
            dy = positions[i][1] - positions[j][1]
            density[i] += masses[j] * norm * _spline(math.sqrt(dx * dx + dy * dy) / h)
    return density
