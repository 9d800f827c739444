"""Searches of graphs. The edges of node `k` are `targets[starts[k] : starts[k + 1]]`."""

import heapq
from collections import deque

import numpy as np


def breadth_first(starts, targets):
    """The number of edges from node 0 to each node that it reaches."""
    depths, queue = {0: 0}, deque([0])
    while queue:
        node = queue.popleft()
        for edge in range(starts[node], starts[node + 1]):
            if (other := int(targets[edge])) not in depths:
                depths[other] = depths[node] + 1
                queue.append(other)
    return sum(depths.values()), len(depths)


def dijkstra(starts, targets, weights):
    distances = np.full(len(starts) - 1, np.inf)
    distances[0], heap = 0.0, [(0.0, 0)]
    while heap:
        distance, node = heapq.heappop(heap)
        if distance <= distances[node]:
            for edge in range(starts[node], starts[node + 1]):
                other, further = int(targets[edge]), distance + abs(float(weights[edge]))
                if further < distances[other]:
                    distances[other] = further
                    heapq.heappush(heap, (further, other))
    return distances


def count_triangles(sources, targets):
    edges, neighbours = {(-1, -1)}, {-1: [-2]}  # From these, Numba can tell the types.
    for k in range(len(sources)):
        low, high = min(int(sources[k]), int(targets[k])), max(int(sources[k]), int(targets[k]))
        if low != high and (low, high) not in edges:
            edges.add((low, high))
            if low not in neighbours:
                neighbours[low] = [high]
            else:
                neighbours[low].append(high)
    count = 0
    for others in neighbours.values():
        for first in others:
            for second in others:
                count += (first, second) in edges
    return count


class DisjointSets:
    parents: "int64[::1]"  # noqa: F821
    count: int

    def __init__(self, size):
        self.parents = np.arange(size)
        self.count = size

    def find(self, node):
        while self.parents[node] != node:
            self.parents[node] = self.parents[self.parents[node]]
            node = self.parents[node]
        return node

    def union(self, first, second):
        first, second = self.find(first), self.find(second)
        if first == second:
            return False
        self.parents[max(first, second)] = min(first, second)
        self.count -= 1
        return True


def spanning_forest(size, sources, targets, weights):
    """Kruskal's algorithm: the forest's weight, and how many trees it has."""
    sets, total = DisjointSets(size), 0.0
    for edge in np.argsort(weights, kind="mergesort"):
        if sets.union(sources[edge], targets[edge]):
            total += weights[edge]
    return total, sets.count


def _around(row, column, rows, columns):
    if row > 0:
        yield row - 1, column
    if row + 1 < rows:
        yield row + 1, column
    if column > 0:
        yield row, column - 1
    if column + 1 < columns:
        yield row, column + 1


def flood_fill(open_cells):
    """How many open cells can be reached from the corner."""
    rows, columns = open_cells.shape
    seen, stack = {(0, 0)}, [(0, 0)]
    while stack:
        row, column = stack.pop()
        for cell in _around(row, column, rows, columns):
            if open_cells[cell] and cell not in seen:
                seen.add(cell)
                stack.append(cell)
    return len(seen)
