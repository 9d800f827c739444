import numpy as np


def correlation(data):
    """The correlation between each pair of columns."""
    scores = (data - data.mean(axis=0)) / data.std(axis=0, ddof=1)
    return scores.T @ scores / (len(data) - 1)


def kmeans(points, centres, iterations):
    """Refine the centres by Lloyd's algorithm, and return them with each point's label."""
    centres = centres.copy()
    labels = np.zeros(len(points), dtype=np.int64)
    for _ in range(iterations):
        distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
        labels = distances.argmin(axis=1)
        for k in range(len(centres)):
            members = points[labels == k]
            if len(members) > 0:
                centres[k] = members.sum(axis=0) / len(members)
    return centres, labels


def kernel_density(samples, grid, bandwidth):
    """A Gaussian estimate of the samples' density at each grid point."""
    z = (grid[:, np.newaxis] - samples) / bandwidth
    return np.exp(-0.5 * z**2).sum(axis=1) / (samples.size * bandwidth * np.sqrt(2 * np.pi))


def logistic_regression(x, y, rate, epochs):
    """Fit weights by gradient descent."""
    weights = np.zeros(x.shape[1])
    for _ in range(epochs):
        predicted = 1.0 / (1.0 + np.exp(-(x @ weights)))
        weights -= rate * (x.T @ (predicted - y)) / len(y)
    return weights


def sigma_clip(x, sigmas, rounds):
    """The median, spread and number of the values that remain once outliers are dropped."""
    kept = x[np.isfinite(x)]
    for _ in range(rounds):
        kept = kept[np.abs(kept - np.median(kept)) < sigmas * kept.std()]
    return np.median(kept), kept.std(), kept.size


def radial_profile(image, bins):
    """The mean brightness in rings around the image's centre."""
    rows, columns = image.shape
    y = np.arange(rows).reshape(rows, 1) - (rows - 1) / 2
    x = np.arange(columns) - (columns - 1) / 2
    radius = np.sqrt(x**2 + y**2).ravel()
    counts, _ = np.histogram(radius, bins)
    totals, _ = np.histogram(radius, bins, weights=image.ravel())
    return totals / np.maximum(counts, 1)
