"""What Python's own statements, operators and builtins mean, with `math` and `cmath`."""

from kernelyard.tasks.lowerings.python import (
    builtins,
    iterating,
    lists,
    loops,
    mathematics,
    operators,
    statements,
    text,
)
from kernelyard.tasks.lowerings.python.registry import dialect

__all__ = ["builtins", "dialect", "iterating", "lists", "loops", "mathematics", "operators", "statements", "text"]
