"""Dicts and sets."""

from kernelyard.tasks.lowerings.python.containers import dicts, sets

__all__ = ["dicts", "sets"]
