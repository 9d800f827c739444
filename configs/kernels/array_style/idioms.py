"""One-line idioms for which NumPy has a routine of its own, or where a short axis or a mask leaves little to fuse."""

import numpy as np


def short_axis_products(a, b):
    return (a[:, None, :] * b[None, :, :]).sum(axis=2)


def centre_of_mass(positions, masses):
    return (positions * masses[:, None]).sum(axis=0) / masses.sum()


def rotate_each(matrices, vectors):
    return np.einsum("nij,nj->ni", matrices, vectors)


def masked_updates(z, steps):
    for _ in range(steps):
        small = np.abs(z) < 2
        z[small] = z[small] * z[small] + 0.1j


def masked_copy(a, b, mask):
    a[mask] = b[mask]


def ring_means(radius, values, rings):
    out = np.empty(rings)
    for k in range(rings):
        out[k] = values[(k <= radius * rings) & (radius * rings < k + 1)].mean()
    return out


def value_range(x):
    return x.max() - x.min()


def median_of_pixels(pixels):
    return np.median(pixels)


def quartiles(x):
    return np.percentile(x, np.array([25.0, 50.0, 75.0]))


def locate_sorted(table, queries):
    return np.searchsorted(table, queries)


def digitize_sorted(x, bins):
    return np.digitize(x, bins)


def resample_sorted(x, xp, fp):
    return np.interp(x, xp, fp)


def pixels_to_planes(image):
    return np.ascontiguousarray(image.transpose(2, 0, 1))


def count_flags(flags):
    return np.count_nonzero(flags)


def expand_runs(values, counts):
    return np.repeat(values, counts)


def bucket_of(keys, width):
    return keys // width


def raise_to(x, exponent):
    return x**exponent
