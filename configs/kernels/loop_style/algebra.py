import math

import numpy as np


def solve_tridiagonal(lower, diagonal, upper, right):
    """Solve a tridiagonal system by the Thomas algorithm. `lower[0]` and `upper[-1]` are not used."""
    n = len(diagonal)
    pivots = diagonal.copy()
    x = right.copy()
    for i in range(1, n):
        factor = lower[i] / pivots[i - 1]
        pivots[i] -= factor * upper[i - 1]
        x[i] -= factor * x[i - 1]
    x[-1] /= pivots[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (x[i] - upper[i] * x[i + 1]) / pivots[i]
    return x


def csr_matvec(values, columns, row_starts, x):
    """Multiply a matrix in compressed sparse row form by a vector."""
    y = np.empty(len(row_starts) - 1, dtype=values.dtype)
    for row in range(len(y)):
        total = 0.0
        for k in range(row_starts[row], row_starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total
    return y


def cholesky(a):
    """The lower triangular factor of a positive definite matrix."""
    n = a.shape[0]
    factor = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            if i != j:
                factor[i, j] = rest / factor[j, j]
            elif rest > 0.0:
                factor[i, i] = math.sqrt(rest)
            else:
                raise ValueError("the matrix is not positive definite")
    return factor


def nearest_centres(points, centres):
    """The index of the closest centre to each point, and the sum of the squared distances."""
    labels = np.zeros(len(points), dtype=np.int64)
    inertia = 0.0
    for i, point in enumerate(points):
        best = math.inf
        for label, centre in enumerate(centres):
            distance = 0.0
            for k in range(len(point)):
                distance += (point[k] - centre[k]) ** 2
            if distance < best:
                best = distance
                labels[i] = label
        inertia += best
    return labels, inertia
