"""antropy's entropies and fractal dimensions, of a signal whose length grows with `scale`."""

import antropy
import numpy as np


def calls(scale):
    signal = np.random.default_rng(1).normal(size=100 * scale)
    symbols = (signal[: 40 * scale] > 0).astype(int)
    return {
        "sample_entropy": lambda: antropy.sample_entropy(signal[: 20 * scale + 50]),
        "lziv_complexity": lambda: antropy.lziv_complexity(symbols),
        "higuchi_fd": lambda: antropy.higuchi_fd(signal),
        "detrended_fluctuation": lambda: antropy.detrended_fluctuation(signal),
    }


if __name__ == "__main__":
    for name, call in calls(1).items():
        print(name, call())
