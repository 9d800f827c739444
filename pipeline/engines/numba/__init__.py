"""The Numba engine's side of the client: record, compile for each target, package, verify."""

from kernelyard.pipeline.engines.numba.building import build, plan

__all__ = ["build", "plan"]
