"""The public API for the authors of dialects. docs/guides/dialects.md is its tutorial and its reference."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.resolve.extension.declarations import Dialect, Emitter, Operand, Operation, Register, Trait

__all__ = ["CompileError", "Dialect", "Emitter", "Operand", "Operation", "Register", "Trait", "interpret"]


def interpret(
    function: Callable[..., Any], *, dialects: Iterable[Dialect] = (), group: str = "numpy", stage: str = "lowered"
) -> Callable[..., Any]:
    """A function that runs a kernel without LLVM, in a built-in group with these dialects added.

    `stage` is `parsed`, `rewritten`, `typed` or `lowered`. A kernel that is refused raises CompileError when called.
    """
    from kernelyard.tasks import interpret  # Importing a dialect must not load the whole compiler.

    return interpret.interpret(function, dialects=dialects, group=group, stage=stage)
