"""The dialect that this package's modules add to."""

from __future__ import annotations

from collections.abc import Hashable

from kernelyard.tasks.analyze.terms import Array, Scalar
from kernelyard.tasks.ir.operations import Dialect

dialect = Dialect("numpy")
lowers = dialect.lowers


def method(name: str) -> tuple[Hashable, ...]:
    """The subjects for a method or attribute that arrays and NumPy's scalars share."""
    return (Array, name), (Scalar, name)
