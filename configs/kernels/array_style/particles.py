import numpy as np


def accelerations(positions, masses, softening):
    """The gravitational pull on each body from all the others."""
    separation = positions[np.newaxis, :, :] - positions[:, np.newaxis, :]
    inverse_cube = (np.sum(separation**2, axis=2) + softening**2) ** -1.5
    return np.sum(separation * (masses * inverse_cube)[:, :, np.newaxis], axis=1)


def leapfrog(positions, velocities, masses, dt, steps):
    """Move the bodies in place, and return the kinetic energy after each step."""
    energy = np.empty(steps)
    pull = accelerations(positions, masses, 0.1)
    for step in range(steps):
        velocities += 0.5 * dt * pull
        positions += dt * velocities
        pull = accelerations(positions, masses, 0.1)
        velocities += 0.5 * dt * pull
        energy[step] = 0.5 * np.sum(masses * np.sum(velocities**2, axis=1))
    return energy


def coulomb_energy(x, y, z, charges):
    """The electrostatic energy of point charges."""
    energy = 0.0
    for i in range(1, len(charges)):
        r = np.sqrt((x[:i] - x[i]) ** 2 + (y[:i] - y[i]) ** 2 + (z[:i] - z[i]) ** 2)
        energy += charges[i] * np.sum(charges[:i] / r)
    return energy
