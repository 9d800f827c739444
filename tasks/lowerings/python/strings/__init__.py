"""Strings and bytes."""

from kernelyard.tasks.lowerings.python.strings import conversions, formatting, methods, sequences

__all__ = ["conversions", "formatting", "methods", "sequences"]
