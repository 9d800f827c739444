import numpy as np


def time_warp(s, t):
    """The distance between two series by dynamic time warping."""
    n, m = len(s), len(t)
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            cost[i, j] = abs(s[i - 1] - t[j - 1]) + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[n, m]


def knapsack(weights, values, capacity):
    """The greatest value of a choice of items that weighs no more than `capacity`."""
    n = len(weights)
    table = np.zeros((n + 1, capacity + 1), dtype=np.int64)
    for i in range(1, n + 1):
        for w in range(capacity + 1):
            if weights[i - 1] <= w:
                table[i][w] = max(table[i - 1][w], table[i - 1][w - weights[i - 1]] + values[i - 1])
            else:
                table[i][w] = table[i - 1][w]
    return table[n][capacity]


def american_puts(strikes, spot, up, growth, steps):
    """The price for each strike, on a binomial tree."""
    down = 1.0 / up
    p = (growth - down) / (up - down)
    prices = np.empty(len(strikes))
    for option in range(len(strikes)):
        stock = np.empty(steps + 1)
        value = np.empty(steps + 1)
        level = spot * down**steps
        for j in range(steps + 1):
            stock[j] = level
            value[j] = max(strikes[option] - level, 0.0)
            level *= up * up
        for step in range(steps - 1, -1, -1):
            for j in range(step + 1):
                stock[j] *= up
                held = (p * value[j + 1] + (1.0 - p) * value[j]) / growth
                value[j] = max(held, strikes[option] - stock[j])
        prices[option] = value[0]
    return prices
