"""What NumPy's functions and the methods of arrays mean, a module for each topic."""

from kernelyard.tasks.dialects.numpy import attributes, creation, indexing, reductions, shapes, ufuncs
from kernelyard.tasks.dialects.numpy.registry import dialect

__all__ = ["attributes", "creation", "dialect", "indexing", "reductions", "shapes", "ufuncs"]
