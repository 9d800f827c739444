"""Numba's meaning for the statements of a kernel's author, where it is not Python's or NumPy's.

This dialect comes last in its group, so its lowerings of the untyped operations replace Python's. Each finds a rule for
the function that is applied, and otherwise hands the statement back. Library code always keeps Python's meaning.
"""

from kernelyard.tasks.lowerings.numba import (
    array_expressions,
    branches,
    builtins,
    containers,
    declared,
    functions,
    jitclasses,
    loops,
    mathematics,
    object_mode,
    overloads,
    random_numbers,
    statements,
    stencils,
    stores,
    threads,
    type_values,
)
from kernelyard.tasks.lowerings.numba.registry import dialect

__all__ = [
    "array_expressions",
    "branches",
    "builtins",
    "containers",
    "declared",
    "dialect",
    "functions",
    "jitclasses",
    "loops",
    "mathematics",
    "object_mode",
    "overloads",
    "random_numbers",
    "statements",
    "stencils",
    "stores",
    "threads",
    "type_values",
]
