"""resampy's resampling, of signals whose length grows with `scale`."""

import numpy as np
import resampy


def calls(scale):
    sound = np.random.default_rng(1).normal(size=(2, 50 * scale))
    single, times = sound[0].astype(np.float32), np.linspace(0, 0.001, 30 * scale)
    fast = {"filter": "kaiser_fast"}
    return {
        "downsample": lambda: resampy.resample(sound, 44100, 16000, **fast),
        "upsample float32": lambda: resampy.resample(single, 16000, 22050, **fast),
        "resample_nu": lambda: resampy.resample_nu(sound[0], 44100, times, **fast),
    }


if __name__ == "__main__":
    for name, call in calls(1).items():
        print(name, call().sum())
