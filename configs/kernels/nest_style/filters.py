import numpy as np


def correlate_2d(image, weights, out):
    """Add to `out` the weighted sum of each window that fits in the image."""
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            for dy in range(weights.shape[0]):
                for dx in range(weights.shape[1]):
                    out[y, x] += image[y + dy, x + dx] * weights[dy, dx]


def smooth(signal, window):
    """A weighted mean around each sample. Near the ends, it takes the samples that there are."""
    half = len(window) // 2
    result = np.zeros(len(signal))
    for i in range(len(signal)):
        total = 0.0
        norm = 0.0
        for k in range(-half, half + 1):
            if i + k < 0 or i + k >= len(signal):
                continue
            total += window[k + half] * signal[i + k]
            norm += window[k + half]
        result[i] = total / norm
    return result


def iir_filter(b, a, x):
    """A recursive filter, by its difference equation."""
    y = np.zeros_like(x)
    for n in range(len(x)):
        acc = 0.0
        for k in range(len(b)):
            if n - k >= 0:
                acc += b[k] * x[n - k]
        for k in range(1, len(a)):
            if n - k >= 0:
                acc -= a[k] * y[n - k]
        y[n] = acc / a[0]
    return y
