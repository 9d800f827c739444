"""The Numba engine's side of the client: record, compile for each target, package, verify."""

from kernelyard.pipeline.pack.engine import build, plan

__all__ = ["build", "plan"]
