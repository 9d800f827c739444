import math

import numpy as np


def bilateral(image, radius, sigma_space, sigma_value):
    """Blur, but not across edges."""
    h, w = image.shape
    out = np.zeros_like(image)
    for i in range(radius, h - radius):
        for j in range(radius, w - radius):
            total = 0.0
            weights = 0.0
            for di in range(-radius, radius + 1):
                for dj in range(-radius, radius + 1):
                    value = image[i + di, j + dj]
                    space = (di * di + dj * dj) / (2.0 * sigma_space**2)
                    weight = math.exp(-space - (value - image[i, j]) ** 2 / (2.0 * sigma_value**2))
                    total += weight * value
                    weights += weight
            out[i, j] = total / weights
    return out


def match_template(image, template):
    """The sum of absolute differences at each place where the template fits."""
    th, tw = template.shape
    scores = np.zeros((image.shape[0] - th + 1, image.shape[1] - tw + 1), dtype=np.int32)
    for y in range(scores.shape[0]):
        for x in range(scores.shape[1]):
            score = 0
            for v in range(th):
                for u in range(tw):
                    score += abs(np.int32(image[y + v][x + u]) - np.int32(template[v][u]))
            scores[y][x] = score
    return scores
