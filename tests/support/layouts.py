"""Arrays with the same values in many layouts, and what NumPy's functions can tell of a layout."""

import itertools

import numpy as np


def layouts(values):
    """Copies of an array with its axes in each order: whole, with gaps, and backwards."""
    for axes in itertools.permutations(range(values.ndim)):
        for step in (1, 2, -1):
            shape = [values.shape[axis] * abs(step) for axis in axes]
            made = np.zeros(shape, values.dtype)[(slice(None, None, step),) * values.ndim].transpose(np.argsort(axes))
            made[...] = values
            yield made


def broadcast_layouts(values):
    """Read-only views in which one axis has a stride of zero."""
    for axis, order in itertools.product(range(values.ndim), "CF"):
        yield np.broadcast_to(values.take([0], axis).copy(order), values.shape)


def order_of(array):
    """The axes longer than one, from the longest stride to the shortest."""
    if isinstance(array, tuple | list):
        return [order_of(item) for item in array]
    long = [axis for axis, length in enumerate(np.shape(array)) if length > 1]
    return sorted(long, key=lambda axis: -abs(array.strides[axis])) if np.size(array) else []
