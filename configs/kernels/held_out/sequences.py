import numpy as np


def best_segments(scores):
    """For each row, the greatest sum of a run of its scores, and where that run ends."""
    best = np.zeros(len(scores), dtype=np.int64)
    ends = np.zeros(len(scores), dtype=np.int64)
    for row in range(len(scores)):
        running = 0
        for k in range(len(scores[row])):
            running = max(running + scores[row][k], 0)
            if running > best[row]:
                best[row] = running
                ends[row] = k + 1
    return best, ends


def viterbi(observations, start, transition, emission):
    """The likeliest states of a hidden Markov model, which is given by logarithms."""
    length, states = len(observations), len(start)
    score = np.empty((length, states))
    back = np.zeros((length, states), dtype=np.int32)
    for s in range(states):
        score[0, s] = start[s] + emission[s, observations[0]]
    for t in range(1, length):
        for s in range(states):
            best = -np.inf
            for before in range(states):
                candidate = score[t - 1, before] + transition[before, s]
                if candidate > best:
                    best = candidate
                    back[t, s] = before
            score[t, s] = best + emission[s, observations[t]]
    path = np.zeros(length, dtype=np.int64)
    path[-1] = np.argmax(score[-1])
    for t in range(length - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


def drawdowns(returns):
    """The worst fall from a peak of each asset, which is a column."""
    days, assets = returns.shape
    worst = np.zeros(assets)
    for asset in range(assets):
        wealth = 1.0
        peak = 1.0
        for day in range(days):
            if np.isnan(returns[day, asset]):
                continue
            wealth *= 1.0 + returns[day, asset]
            if wealth > peak:
                peak = wealth
            worst[asset] = max(worst[asset], (peak - wealth) / peak)
    return worst


def template_matches(x, m, tolerance):
    """How many pairs of windows of `m` samples match, and how many of `m + 1`, for the sample entropy."""
    shorter = 0
    longer = 0
    for i in range(len(x) - m):
        for j in range(i + 1, len(x) - m):
            k = 0
            while k < m and abs(x[i + k] - x[j + k]) <= tolerance:
                k += 1
            if k == m:
                shorter += 1
                if abs(x[i + m] - x[j + m]) <= tolerance:
                    longer += 1
    return shorter, longer
