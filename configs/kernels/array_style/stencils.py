import numpy as np


def heat_2d(u, alpha, steps):
    """Diffuse heat over a plate whose edges are held fixed, in place."""
    for _ in range(steps):
        u[1:-1, 1:-1] += alpha * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])


def wave_3d(previous, current, speed, steps):
    """Advance the acoustic wave equation by leapfrog steps, and return the last field."""
    previous, current = previous.copy(), current.copy()
    for _ in range(steps):
        centre = current[1:-1, 1:-1, 1:-1]
        laplacian = (
            current[2:, 1:-1, 1:-1]
            + current[:-2, 1:-1, 1:-1]
            + current[1:-1, 2:, 1:-1]
            + current[1:-1, :-2, 1:-1]
            + current[1:-1, 1:-1, 2:]
            + current[1:-1, 1:-1, :-2]
            - 6.0 * centre
        )
        previous[1:-1, 1:-1, 1:-1] = (
            2.0 * centre - previous[1:-1, 1:-1, 1:-1] + speed[1:-1, 1:-1, 1:-1] ** 2 * laplacian
        )
        previous, current = current, previous
    return current


def burgers(u, viscosity, dx, dt, steps):
    """Solve Burgers' equation on a ring, with upwind differences."""
    for _ in range(steps):
        left, right = np.roll(u, 1), np.roll(u, -1)
        slope = np.where(u > 0, u - left, right - u) / dx
        u = u - dt * u * slope + viscosity * dt / dx**2 * (left - 2 * u + right)
    return u


def _laplacian(z):
    return z[:-2, 1:-1] + z[2:, 1:-1] + z[1:-1, :-2] + z[1:-1, 2:] - 4 * z[1:-1, 1:-1]


def gray_scott(u, v, feed, kill, steps):
    """React and diffuse two chemicals, in place."""
    inner_u, inner_v = u[1:-1, 1:-1], v[1:-1, 1:-1]
    for _ in range(steps):
        reaction = inner_u * inner_v * inner_v
        inner_u += 0.16 * _laplacian(u) - reaction + feed * (1 - inner_u)
        inner_v += 0.08 * _laplacian(v) + reaction - (feed + kill) * inner_v


def sobel(image):
    """The strength of the edge at each interior pixel."""
    smooth_down = image[:-2] + 2 * image[1:-1] + image[2:]
    smooth_across = image[:, :-2] + 2 * image[:, 1:-1] + image[:, 2:]
    gx = smooth_down[:, 2:] - smooth_down[:, :-2]
    gy = smooth_across[2:] - smooth_across[:-2]
    return np.sqrt(gx**2 + gy**2)
