"""numbagg's reductions, moving windows, fills and groups. Each builds its gufunc on first use."""

import numbagg
import numpy as np

generator = np.random.default_rng(7)
readings = generator.uniform(-1, 1, size=(6, 90))
readings[:, ::7] = np.nan
stations = np.arange(90) % 4


def show(name, result):
    print(f"{name}: {np.nansum(result):.6f}")


for reduce in (numbagg.nanmean, numbagg.nanstd, numbagg.nansum, numbagg.nanvar, numbagg.nancount):
    show(reduce.__name__, reduce(readings, axis=1))
for move in (numbagg.move_mean, numbagg.move_sum, numbagg.move_std):
    show(move.__name__, move(readings, window=9, min_count=2))
show("move_exp_nanmean", numbagg.move_exp_nanmean(readings, alpha=0.5))
for fill in (numbagg.ffill, numbagg.bfill):
    show(fill.__name__, fill(readings))
for gather in (numbagg.group_nansum, numbagg.group_nanmean):
    show(gather.__name__, gather(readings, stations, axis=1))
