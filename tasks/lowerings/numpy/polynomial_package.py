"""Finds the functions of `np.polynomial` by name, so that only a kernel that uses that package pays to import it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import FunctionType

from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Term
from kernelyard.tasks.lowerings.numpy.registry import lowers

_NAMES = {
    "numpy.polynomial.polynomial": ("polyadd", "polyder", "polydiv", "polyint", "polymul", "polysub", "polyval"),
    "numpy.polynomial.polyutils": ("as_series", "trimseq"),
}


@lowers((FunctionType, "__lowering__"))
@cache
def _lowering_of(function: FunctionType) -> Callable[..., Term] | None:
    if function.__name__ not in _NAMES.get(function.__module__, ()):
        return None
    from kernelyard.tasks.lowerings.numpy.in_python import power_series

    return compiled(getattr(power_series, function.__name__))
