"""The exceptions that a kernel raises where Python would have gone on.

The caller gets the built-in class. No `except` in the kernel catches one: that would turn a limit into a wrong value.
"""

from __future__ import annotations


class BeyondInt64(OverflowError):
    """A Python int needs more than 64 bits."""


class BeyondTypes(ValueError):
    """The answer depends on what a kernel does not keep at run time, such as a rank or a NaN's identity."""


class NotCompiled(TypeError):
    """The operation was refused for the type that this path gives."""


class IndexNotCompiled(IndexError):
    """The same, for a subscript."""
