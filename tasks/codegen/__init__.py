"""The codegen stage: from optimised IR to an object file."""

from kernelyard.tasks.codegen.program import codegen

__all__ = ["codegen"]
