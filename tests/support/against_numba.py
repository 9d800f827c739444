"""Compile a function in group `numba`, and insist that it agrees with Numba."""

import numba
import numpy as np

from kernelyard.tasks.model import types
from kernelyard.tasks.resolve.numba_types import spell_type
from support.compare import agree, compile_many

NUMBERS = [getattr(np, name) for name in ("bool", *map(str, types.DTYPES[1:]))]


def signature_for(arguments):
    return f"({''.join(f'{spell_type(numba.typeof(argument))}, ' for argument in arguments)})"


def as_numba(*jobs, **tolerances):
    """Each job is a function, jitted or not, and then its calls: tuples of arguments, or factories of them.

    The first call gives the signature.
    """
    signatures = [(function, signature_for(first() if callable(first) else first)) for function, first, *_ in jobs]
    kernels = compile_many(signatures, "numba")
    for kernel, (function, *calls) in zip(kernels, jobs, strict=True):
        try:
            agree(kernel, function if hasattr(function, "py_func") else numba.njit(function), *calls, **tolerances)
        except AssertionError as failure:
            failure.add_note(f"in {function.__name__}")
            raise
    return kernels
