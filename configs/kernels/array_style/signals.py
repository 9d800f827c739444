import numpy as np


def fir_filter(x, taps):
    """Convolve, keeping only the outputs that see every tap."""
    n = len(x) - len(taps) + 1
    y = np.zeros(n, dtype=x.dtype)
    for k in range(len(taps)):
        y += taps[-1 - k] * x[k : k + n]
    return y


def rolling_deviation(x, window):
    """The standard deviation of each run of `window` samples."""
    sums = np.cumsum(np.concatenate((np.zeros(1), x)))
    squares = np.cumsum(np.concatenate((np.zeros(1), x * x)))
    mean = (sums[window:] - sums[:-window]) / window
    variance = (squares[window:] - squares[:-window]) / window - mean**2
    # What is below the last digits of the square is its rounding error, which the root would magnify.
    return np.sqrt(np.where(variance < 1e-15 * mean**2, 0.0, variance))


def lomb_scargle(t, y, frequencies):
    """The periodogram of unevenly spaced samples."""
    y = y - y.mean()
    power = np.empty(len(frequencies))
    for i, omega in enumerate(2 * np.pi * frequencies):
        tau = np.arctan2(np.sum(np.sin(2 * omega * t)), np.sum(np.cos(2 * omega * t))) / (2 * omega)
        c, s = np.cos(omega * (t - tau)), np.sin(omega * (t - tau))
        power[i] = 0.5 * (np.sum(y * c) ** 2 / np.sum(c * c) + np.sum(y * s) ** 2 / np.sum(s * s))
    return power


def fft(x):
    """The Fourier transform of a signal whose length is a power of two."""
    spectrum = x.reshape(1, x.size)
    while spectrum.shape[0] < x.size:
        rows, half = spectrum.shape[0], spectrum.shape[1] // 2
        twiddle = np.exp(-1j * np.pi * np.arange(rows) / rows).reshape(rows, 1)
        even, odd = spectrum[:, :half], twiddle * spectrum[:, half:]
        spectrum = np.vstack((even + odd, even - odd))
    return spectrum.ravel()


def find_peaks(x, height):
    """The positions of the local maxima above `height`, refined by a parabola through three samples."""
    slope = np.diff(x)
    peaks = np.nonzero((slope[:-1] > 0) & (slope[1:] < 0) & (x[1:-1] > height))[0] + 1
    before, top, after = x[peaks - 1], x[peaks], x[peaks + 1]
    return peaks + 0.5 * (before - after) / (before - 2 * top + after)
