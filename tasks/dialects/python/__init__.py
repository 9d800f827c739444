"""What Python's own statements, operators and builtins mean, with `math` and `cmath`."""

from kernelyard.tasks.dialects.python import builtins, iterating, lists, mathematics, operators, statements, text
from kernelyard.tasks.dialects.python.registry import dialect

__all__ = ["builtins", "dialect", "iterating", "lists", "mathematics", "operators", "statements", "text"]
