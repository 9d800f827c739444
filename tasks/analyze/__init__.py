"""The analyze stage: specialising untyped IR to a signature."""

from kernelyard.tasks.analyze.kernel import analyze

__all__ = ["analyze"]
