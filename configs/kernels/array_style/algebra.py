import numpy as np


def conjugate_gradient(a, b, iterations):
    """Solve `a @ x == b` for a positive definite matrix."""
    x = np.zeros_like(b)
    r = b.copy()
    p = r.copy()
    squared = r @ r
    for _ in range(iterations):
        if squared < 1e-24:
            break
        q = a @ p
        step = squared / (p @ q)
        x += step * p
        r -= step * q
        previous, squared = squared, r @ r
        p = r + squared / previous * p
    return x


def lu_factor(a):
    """Both triangular factors in one matrix, without pivoting."""
    lu = a.copy()
    for k in range(len(lu) - 1):
        lu[k + 1 :, k] /= lu[k, k]
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])
    return lu


def gram_schmidt(a):
    """The QR factors of a tall matrix, by modified Gram-Schmidt."""
    q = a.copy()
    n = a.shape[1]
    r = np.zeros((n, n), dtype=a.dtype)
    for k in range(n):
        r[k, k] = np.linalg.norm(q[:, k])
        q[:, k] /= r[k, k]
        for j in range(k + 1, n):
            r[k, j] = np.dot(q[:, k], q[:, j])
            q[:, j] -= r[k, j] * q[:, k]
    return q, r


def kalman_filter(observations, transition, measurement, process_noise, sensor_noise):
    """The filtered state after each observation."""
    n = transition.shape[0]
    state = np.zeros(n)
    covariance = np.eye(n)
    states = np.empty((len(observations), n))
    for t in range(len(observations)):
        state = transition @ state
        covariance = transition @ covariance @ transition.T + process_noise
        gain = covariance @ measurement.T @ np.linalg.inv(measurement @ covariance @ measurement.T + sensor_noise)
        state = state + gain @ (observations[t] - measurement @ state)
        covariance = (np.eye(n) - gain @ measurement) @ covariance
        states[t] = state
    return states


def shortest_paths(weights):
    """The distance between each pair of nodes, by Floyd and Warshall's method."""
    distance = weights.copy()
    for k in range(len(distance)):
        distance = np.minimum(distance, distance[:, k : k + 1] + distance[k : k + 1, :])
    return distance
