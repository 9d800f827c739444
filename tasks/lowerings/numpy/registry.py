"""The dialect that this package's modules add to."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from kernelyard.tasks.analyze.in_python import compiled, intrinsic
from kernelyard.tasks.analyze.terms import Array, Scalar
from kernelyard.tasks.ir.operations import Dialect

F = TypeVar("F", bound=Callable[..., Any])

dialect = Dialect("numpy")
lowers = dialect.lowers


def method(name: str) -> tuple[Hashable, ...]:
    """The subjects for a method or attribute that arrays and NumPy's scalars share."""
    return (Array, name), (Scalar, name)


def if_present(module: object, *names: str) -> tuple[Hashable, ...]:
    """The subjects for functions that only some releases of NumPy have."""
    return tuple(vars(module)[name] for name in names if name in vars(module))


def implements(*subjects: Hashable) -> Callable[[F], F]:
    """Make the decorated function, written in the Python that kernels are written in, the meaning of each subject."""

    def register(function: F) -> F:
        lowers(*subjects)(compiled(function))
        return function

    return register


def primitive(lowering: Callable[..., Any]) -> Callable[..., Any]:
    """Let such functions call a lowering by its name."""
    return lowers(lowering)(intrinsic(lowering))
