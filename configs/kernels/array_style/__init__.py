"""Kernels written as whole-array NumPy."""
