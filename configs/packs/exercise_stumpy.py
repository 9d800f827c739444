"""stumpy's matrix profile, of one series and between two, and its distance profile."""

import numpy as np
import stumpy

WINDOW = 16

noise = np.random.default_rng(5).normal(scale=0.3, size=(2, 400))
first, second = np.sin(np.arange(400) / 6) + noise


def show(name, result):
    print(f"{name}: {np.asarray(result, dtype=np.float64).sum(axis=0).round(4)}")


show("self-join", stumpy.stump(first, WINDOW))
show("join", stumpy.stump(first, WINDOW, second, ignore_trivial=False))
show("distances", stumpy.mass(second[:WINDOW], first))
