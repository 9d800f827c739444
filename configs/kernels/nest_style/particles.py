import math

import numpy as np


def gravity(position, mass, softening):
    """The acceleration of each body."""
    n = len(mass)
    acceleration = np.zeros((n, 3))
    for i in range(n):
        for j in range(n):
            if i != j:
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                r = math.sqrt(dx**2 + dy**2 + dz**2 + softening**2)
                pull = mass[j] / (r * r * r)
                acceleration[i, 0] += pull * dx
                acceleration[i, 1] += pull * dy
                acceleration[i, 2] += pull * dz
    return acceleration


def _lorenz(x, y, z):
    return 10.0 * (y - x), x * (28.0 - z) - y, x * y - 8.0 / 3.0 * z


def lorenz_ensemble(states, dt, steps):
    """Advance each row by Euler's method, in place."""
    for p in range(states.shape[0]):
        x, y, z = states[p, 0], states[p, 1], states[p, 2]
        for _ in range(steps):
            dx, dy, dz = _lorenz(x, y, z)
            x += dt * dx
            y += dt * dy
            z += dt * dz
        states[p, 0] = x
        states[p, 1] = y
        states[p, 2] = z


def pair_histogram(x, y, z, reach, bins):
    """How many pairs of particles there are at each distance up to `reach`."""
    counts = np.zeros(bins, dtype=np.int64)
    width = reach / bins
    for i in range(len(x) - 1):
        for j in range(i + 1, len(x)):
            r = np.sqrt((x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2 + (z[i] - z[j]) ** 2)
            slot = int(r / width)
            if slot < bins:
                counts[slot] += 2
    return counts
