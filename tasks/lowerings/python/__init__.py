"""What Python's own statements, operators and builtins mean, with the standard library."""

from kernelyard.tasks.lowerings.python import (
    builtins,
    containers,
    exceptions,
    generators,
    iterating,
    lists,
    loops,
    mathematics,
    operators,
    random_module,
    standard_library,
    statements,
    strings,
)
from kernelyard.tasks.lowerings.python.registry import dialect

__all__ = [
    "builtins",
    "containers",
    "dialect",
    "exceptions",
    "generators",
    "iterating",
    "lists",
    "loops",
    "mathematics",
    "operators",
    "random_module",
    "standard_library",
    "statements",
    "strings",
]
