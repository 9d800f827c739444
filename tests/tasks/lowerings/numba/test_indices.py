"""Numba's arrays of indices are contiguous, where NumPy's are the columns of one matrix."""

import numpy as np

from support.against_numba import as_numba


def test_nonzero_gives_contiguous_arrays():
    def f(m):
        rows, columns = np.nonzero(m)[0], np.where(m)[1]
        rows.ravel()[0] = 9
        return rows, columns.view(np.int32)

    as_numba((f, (np.arange(6).reshape(2, 3),)))
