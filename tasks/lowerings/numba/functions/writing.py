"""Write a rule in the kernels' own language. Its statements have Python's and NumPy's meaning."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from kernelyard.tasks.analyze.in_python import compiled
from kernelyard.tasks.analyze.terms import Array, Scalar, Term
from kernelyard.tasks.lowerings.numba.registry import rule

F = TypeVar("F", bound=Callable[..., Any])


def with_method(function: Any) -> tuple[object, ...]:
    """A function of NumPy's, and the method of arrays that has its name."""
    return function, (Array, function.__name__)


def for_arrays(*subjects: object, kinds: str = "biufc") -> Callable[[F], F]:
    """The function is the rule for calls whose first argument is an array with one of these kinds of dtype."""

    def register(function: F) -> F:
        @wraps(function)
        def lowering(*args: Term, **keywords: Term) -> Term | None:
            first = args[0] if args else keywords[function.__code__.co_varnames[0]]
            fits = type(first) is Array and first.dtype.kind in kinds
            return compiled(function)(*args, **keywords) if fits else None

        rule(*subjects)(lowering)
        return function

    return register


def is_numeric(term: Term | None, kinds: str = "biufc") -> bool:
    return (type(term) is Scalar and term.type.kind in kinds) or (type(term) is Array and term.dtype.kind in kinds)
