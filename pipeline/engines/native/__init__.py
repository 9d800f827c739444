"""The native engine: from plain Python functions to a package that needs only NumPy."""

from kernelyard.pipeline.engines.native.building import build, plan

__all__ = ["build", "plan"]
