"""The steps of the builtin `sum`, in the Python that kernels are written in.

From Python 3.12, it keeps the rounding errors of a total that is a Python float, and adds them at the end, or once an
item is of another kind. The error is a complex number, so that it can serve a complex total too.
"""

from __future__ import annotations

import math
from typing import Any

from kernelyard.tasks.model import versions

COMPENSATES = versions.sum_compensates_floats()
_COMPENSATES_INTS = versions.sum_compensates_ints_among_floats()
_COMPENSATES_COMPLEX = versions.sum_compensates_complex()


def _keeps_error(total: Any, item: Any) -> bool:
    if type(total) is float:
        return type(item) is float or isinstance(item, int)
    return _COMPENSATES_COMPLEX and type(total) is complex and (type(item) is complex or isinstance(item, (int, float)))


def _rounding_error(x: float, y: float) -> float:
    return (x - (x + y)) + y if abs(x) >= abs(y) else (y - (x + y)) + x


def _corrected(total: float, error: float) -> float:
    return total + error if error and math.isfinite(error) else total


def next_error(total: Any, error: complex, item: Any) -> complex:
    if not _keeps_error(total, item):
        return 0j
    if isinstance(item, int) and not _COMPENSATES_INTS:
        return error
    real = error.real + _rounding_error(total.real, float(item.real))
    return complex(real, error.imag + _rounding_error(total.imag, item.imag) if type(item) is complex else error.imag)


def next_total(total: Any, error: complex, item: Any) -> Any:
    return (total if _keeps_error(total, item) else final_total(total, error)) + item


def final_total(total: Any, error: complex) -> Any:
    if type(total) is complex:
        return complex(_corrected(total.real, error.real), _corrected(total.imag, error.imag))
    return _corrected(total, error.real) if type(total) is float else total
