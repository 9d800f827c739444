import numpy as np


def sparse_matvec(values, columns, row_starts, x):
    """Multiply a matrix in compressed sparse row form by a vector."""
    y = np.empty(row_starts.size - 1)
    for row in range(y.size):
        start, stop = row_starts[row], row_starts[row + 1]
        y[row] = np.sum(values[start:stop] * x[columns[start:stop]])
    return y


def pagerank(sources, targets, nodes, damping, iterations):
    """Rank the nodes of a graph that is given as a list of edges."""
    degree = np.bincount(sources, minlength=nodes)
    rank = np.full(nodes, 1.0 / nodes)
    for _ in range(iterations):
        share = rank / np.maximum(degree, 1)
        stranded = rank[degree == 0].sum()
        received = np.bincount(targets, weights=share[sources], minlength=nodes)
        rank = (1 - damping) / nodes + damping * (received + stranded / nodes)
    return rank


def banded_matvec(bands, offsets, x):
    """Multiply by a matrix that is stored as its diagonals."""
    n = x.size
    y = np.zeros(n)
    for k, offset in enumerate(offsets):
        low, high = max(0, -offset), min(n, n - offset)
        y[low:high] += bands[k, low:high] * x[low + offset : high + offset]
    return y
