"""The native engine: from plain Python functions to a package that needs only NumPy."""

from kernelyard.pipeline.native.engine import build, plan

__all__ = ["build", "plan"]
