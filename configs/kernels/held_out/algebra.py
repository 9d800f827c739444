import numpy as np


def forward_substitution(lower, right):
    """Solve a lower triangular system for each column of `right`."""
    n, columns = right.shape
    x = np.zeros((n, columns))
    for c in range(columns):
        for i in range(n):
            s = right[i, c]
            for j in range(i):
                s -= lower[i, j] * x[j, c]
            x[i, c] = s / lower[i, i]
    return x


def gauss_seidel(a, b, tolerance, limit):
    """Solve a diagonally dominant system by sweeps, and count them."""
    x = np.zeros(len(b))
    sweeps = 0
    change = np.inf
    while change > tolerance and sweeps < limit:
        change = 0.0
        for i in range(len(b)):
            others = 0.0
            for j in range(len(b)):
                if j != i:
                    others += a[i][j] * x[j]
            new = (b[i] - others) / a[i][i]
            change = max(change, abs(new - x[i]))
            x[i] = new
        sweeps += 1
    return x, sweeps
