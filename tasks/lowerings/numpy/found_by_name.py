"""Finds Python functions of `np.polynomial` and SciPy by name, so that only a kernel that uses one imports it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType

from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Term
from kernelyard.tasks.lowerings.numpy.delegated import SPECIAL_FUNCTIONS, special_function
from kernelyard.tasks.lowerings.numpy.registry import lowers

_NAMES = {
    "numpy.polynomial.polynomial": ("polyadd", "polyder", "polydiv", "polyint", "polymul", "polysub", "polyval"),
    "numpy.polynomial.polyutils": ("as_series", "trimseq"),
}


@lowers((FunctionType, "__lowering__"))
@cache
def _lowering_of(function: FunctionType) -> Callable[..., Term] | None:
    special = sys.modules.get("scipy.special")
    if function.__name__ in SPECIAL_FUNCTIONS and getattr(special, function.__name__, None) is function:
        return partial(special_function, function)
    if function.__name__ not in _NAMES.get(function.__module__, ()):
        return None
    from kernelyard.tasks.lowerings.numpy.in_python import power_series

    return compiled(getattr(power_series, function.__name__))
