import math

import numpy as np


def _euclidean(u, v):
    total = 0.0
    for k in range(len(u)):
        total += (u[k] - v[k]) ** 2
    return math.sqrt(total)


def pairwise_distances(xs, ys):
    distances = np.empty((len(xs), len(ys)))
    for i in range(len(xs)):
        for j in range(len(ys)):
            distances[i, j] = _euclidean(xs[i], ys[j])
    return distances


def nearest_neighbours(points):
    """For each point, the index of the closest other one by the city-block distance."""
    n, dimensions = points.shape
    nearest = np.zeros(n, dtype=np.int32)
    for i in range(n):
        best = np.inf
        best_index = -1
        for j in range(n):
            if j == i:
                continue
            distance = 0.0
            for k in range(dimensions):
                distance += abs(points[i, k] - points[j, k])
            if distance < best:
                best = distance
                best_index = j
        nearest[i] = best_index
    return nearest


def hausdorff(first, second):
    """The farthest that a point of `first` is from all of `second`."""
    farthest = 0.0
    for i in range(first.shape[0]):
        closest = np.inf
        for j in range(second.shape[0]):
            d = 0.0
            for k in range(first.shape[1]):
                difference = first[i, k] - second[j, k]
                d += difference * difference
            closest = min(closest, d)
            if closest < farthest:
                break
        if closest > farthest:
            farthest = closest
    return np.sqrt(farthest)
