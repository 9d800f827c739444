"""Arguments for the tables of NumPy's routines, as the text of a call that `snippet_program` takes."""

import numpy as np

from kernelyard.tasks.model.types import ArrayType
from support.compare import type_of


def operands(dtype, height=3, width=6, layout="{}", wild=False, k=2):
    def array(seed, *shape):
        return layout.format(f"sample({seed}, {shape}, '{dtype}', {wild})")

    return (
        f"v = {array(1, width)}; w = {array(2, width)}; m = {array(3, height, width)}; "
        f"p = {array(4, height, width)}; t = {array(5, 2, height, width)}; "
        f"at = np.array([2, 0, -1, 2]); k = {k}; one = 1; x = 1.5"
    )


def any_layout(value):
    kind = type_of(value)
    return ArrayType(kind.dtype, kind.ndim, "A") if isinstance(value, np.ndarray) else kind
