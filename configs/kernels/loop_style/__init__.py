"""Kernels written as explicit loops."""
