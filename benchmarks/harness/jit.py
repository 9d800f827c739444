"""Give Numba the same functions that kernelyard gets."""

from __future__ import annotations

import inspect
import warnings
from types import FunctionType
from typing import Any

import numba


def jitted(function: Any, **options: Any) -> Any:
    """A new dispatcher for the function, which calls new dispatchers for the other functions of its module."""
    namespace = dict(function.__globals__)
    for name, value in function.__globals__.items():
        if isinstance(value, FunctionType) and value.__globals__ is function.__globals__:
            namespace[name] = numba.njit(FunctionType(value.__code__, namespace, name, value.__defaults__), **options)
    return namespace[function.__name__]


def compile_with_numba(function: Any, arguments: tuple[Any, ...], group: str) -> Any | None:
    """The like of a kernel in this group, compiled for these arguments, or None if Numba refuses it."""
    dispatcher = jitted(function, fastmath=group == "fast")
    omitted = list(inspect.signature(function).parameters.values())[len(arguments) :]
    signature = (*map(numba.typeof, arguments), *(numba.types.Omitted(parameter.default) for parameter in omitted))
    try:
        with warnings.catch_warnings(action="ignore"):
            dispatcher.compile(signature)
    except (numba.core.errors.NumbaError, NotImplementedError, AssertionError):
        return None  # It refuses a mask of two axes by an assertion.
    return dispatcher
