"""The public API for the authors of dialects. docs/dialects.md is its tutorial and its reference."""

from kernelyard.tasks.extension.declarations import Dialect, Emitter, Operand, Operation, Register, Trait

__all__ = ["Dialect", "Emitter", "Operand", "Operation", "Register", "Trait"]
