import math

import numpy as np


def lennard_jones(positions, box, cutoff=2.5):
    """The potential energy of particles in a periodic cube, and the force on each."""
    n = positions.shape[0]
    forces = np.zeros((n, 3))
    energy = 0.0
    for i in range(n):
        for j in range(i):
            dx = _nearest_image(positions[i, 0] - positions[j, 0], box)
            dy = _nearest_image(positions[i, 1] - positions[j, 1], box)
            dz = _nearest_image(positions[i, 2] - positions[j, 2], box)
            r2 = dx * dx + dy * dy + dz * dz
            if r2 >= cutoff * cutoff:
                continue
            attraction = 1.0 / r2**3
            energy += 4.0 * attraction * (attraction - 1.0)
            push = 24.0 * attraction * (2.0 * attraction - 1.0) / r2
            for axis, d in enumerate((dx, dy, dz)):
                forces[i, axis] += push * d
                forces[j, axis] -= push * d
    return energy, forces


def _nearest_image(d, box):
    return d - box * np.rint(d / box)


def eccentric_anomaly(mean_anomaly, eccentricity, tolerance=1e-12):
    """Solve Kepler's equation for each mean anomaly, by Newton's method."""
    if not 0.0 <= eccentricity < 1.0:
        raise ValueError("the orbit must be an ellipse")
    out = np.empty_like(mean_anomaly)
    for i, mean in enumerate(mean_anomaly):
        angle = mean + 0.85 * eccentricity * math.copysign(1.0, math.sin(mean))
        for _ in range(50):
            step = (angle - eccentricity * math.sin(angle) - mean) / (1.0 - eccentricity * math.cos(angle))
            angle -= step
            if abs(step) < tolerance:
                break
        out[i] = angle
    return out
