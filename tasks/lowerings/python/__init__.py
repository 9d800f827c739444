"""What Python's own statements, operators and builtins mean, with the standard library."""

from kernelyard.tasks.lowerings.python import (
    builtins,
    containers,
    exception_parts,
    exceptions,
    generators,
    iterating,
    lists,
    loops,
    mathematics,
    operators,
    random_module,
    special_methods,
    standard_library,
    statements,
    strings,
    variable_tuples,
)
from kernelyard.tasks.lowerings.python.registry import dialect

__all__ = [
    "builtins",
    "containers",
    "dialect",
    "exception_parts",
    "exceptions",
    "generators",
    "iterating",
    "lists",
    "loops",
    "mathematics",
    "operators",
    "random_module",
    "special_methods",
    "standard_library",
    "statements",
    "strings",
    "variable_tuples",
]
