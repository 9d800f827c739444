"""What NumPy's functions and the methods of arrays mean, a module for each topic."""

from kernelyard.tasks.lowerings.numpy import (
    attributes,
    creation,
    einsum,
    grids,
    indexing,
    positions,
    power_operator,
    products,
    reductions,
    result_orders,
    shapes,
    structured,
    ufuncs,
)
from kernelyard.tasks.lowerings.numpy.in_python import (
    arranging,
    counting,
    elementwise,
    linalg,
    ordering,
    series,
    statistics,
)
from kernelyard.tasks.lowerings.numpy.registry import dialect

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
    "power_operator",
    "products",
    "reductions",
    "result_orders",
    "series",
    "shapes",
    "statistics",
    "structured",
    "ufuncs",
]
