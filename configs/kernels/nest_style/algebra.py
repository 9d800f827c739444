import numpy as np


def matrix_product(a, b):
    n, inner = a.shape
    m = b.shape[1]
    c = np.zeros((n, m))
    for i in range(n):
        for j in range(m):
            for k in range(inner):
                c[i, j] += a[i, k] * b[k, j]
    return c


def covariance(data):
    """The covariance matrix of the columns."""
    samples, features = data.shape
    means = np.zeros(features)
    for j in range(features):
        for k in range(samples):
            means[j] += data[k][j]
        means[j] /= samples
    cov = np.empty((features, features))
    for i in range(features):
        for j in range(i, features):
            total = 0.0
            for k in range(samples):
                total += (data[k][i] - means[i]) * (data[k][j] - means[j])
            cov[i][j] = total / (samples - 1)
            cov[j][i] = cov[i][j]
    return cov


def gaussian_elimination(a, b, n):
    """Solve `a x = b` without pivoting. Both are overwritten."""
    for k in range(n - 1):
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k, n):
                a[i, j] -= factor * a[k, j]
            b[i] -= factor * b[k]
    x = np.zeros(n)
    for i in range(n - 1, -1, -1):
        rest = b[i]
        for j in range(i + 1, n):
            rest -= a[i, j] * x[j]
        x[i] = rest / a[i, i]
    return x
