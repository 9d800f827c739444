"""Reducing the segments of an axis, for `ufunc.reduceat`."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelyard.tasks.analyze.in_python import trusted
from kernelyard.tasks.lowerings.numpy.primitives import as_indices


@trusted
def reduced(ufunc: Any, a: Any, indices: Any, dtype: Any) -> Any:
    """Along the first axis. A segment starts from its first item, and not from the ufunc's identity."""
    starts = np.array(indices, np.intp) if isinstance(indices, (list, tuple)) else np.asarray(as_indices(indices))
    starts = starts.astype(np.intp, casting="safe")
    if starts.ndim != 1:
        raise ValueError("the indices must be a vector")
    if np.any((starts < 0) | (starts >= len(a))):
        raise IndexError(f"an index is out of bounds for reduceat of {len(a)} items")
    made = np.empty((len(starts), *a.shape[1:]), dtype)
    for k in range(len(starts)):
        first, end = int(starts[k]), int(starts[k + 1]) if k + 1 < len(starts) else len(a)
        total = a[first].astype(dtype)
        if ufunc is np.add and a.ndim == 1 and end - first > 16:  # A sum's own loop is quicker, and more accurate.
            total += np.sum(a[first + 1 : end], dtype=dtype, initial=-0.0 if dtype.kind == "f" else 0)
        else:
            for j in range(first + 1, end):
                total = ufunc(total, a[j].astype(dtype), out=total if a.ndim > 1 else None)
        made[k] = total
    return made


def check_exponents(a: Any, axis: Any, dtype: Any) -> None:
    if np.any(np.moveaxis(a, axis, 0)[1:].astype(dtype) < 0):
        raise ValueError("Integers to negative integer powers are not allowed.")
