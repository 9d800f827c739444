"""Exponential smoothing, compiled ahead of time."""

from smoothing._kernels import exponential_average

__all__ = ["exponential_average"]
