"""What NumPy's functions and the methods of arrays mean, a module for each topic."""

from kernelyard.tasks.dialects.numpy import (
    attributes,
    creation,
    einsum,
    grids,
    indexing,
    positions,
    products,
    records,
    reductions,
    shapes,
    ufuncs,
)
from kernelyard.tasks.dialects.numpy.registry import dialect
from kernelyard.tasks.dialects.numpy.written import (
    arranging,
    counting,
    elementwise,
    linalg,
    ordering,
    series,
    statistics,
)

__all__ = [
    "arranging",
    "attributes",
    "counting",
    "creation",
    "dialect",
    "einsum",
    "elementwise",
    "grids",
    "indexing",
    "linalg",
    "ordering",
    "positions",
    "products",
    "records",
    "reductions",
    "series",
    "shapes",
    "statistics",
    "ufuncs",
]
