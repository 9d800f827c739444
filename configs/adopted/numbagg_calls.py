"""numbagg's reductions, moving windows, fills and groups, of a table whose rows grow with `scale`."""

import numbagg
import numpy as np


def calls(scale):
    table = np.random.default_rng(1).uniform(-1, 1, size=(20, 100 * scale))
    table[table > 0.8] = np.nan
    labels = np.arange(table.shape[1]) % 12
    return {
        "nanmean": lambda: numbagg.nanmean(table, axis=1),
        "nanstd": lambda: numbagg.nanstd(table, axis=1),
        "nanmax": lambda: numbagg.nanmax(table, axis=1),
        "move_mean": lambda: numbagg.move_mean(table, window=9, min_count=2),
        "move_exp_nanmean": lambda: numbagg.move_exp_nanmean(table, alpha=0.5),
        "ffill": lambda: numbagg.ffill(table),
        "group_nanmean": lambda: numbagg.group_nanmean(table, labels, axis=1),
        "nancorrmatrix": lambda: numbagg.nancorrmatrix(table),
    }


if __name__ == "__main__":
    for name, call in calls(1).items():
        print(name, np.nansum(call()))
