"""The standard library's algorithms and containers. Most are in the Python that kernels are written in."""

from kernelyard.tasks.lowerings.python.standard_library import (
    bisect,
    by_python,
    copy,
    deque,
    functools,
    hashes,
    heapq,
    introspection,
    itertools,
    operator,
)

__all__ = [
    "bisect",
    "by_python",
    "copy",
    "deque",
    "functools",
    "hashes",
    "heapq",
    "introspection",
    "itertools",
    "operator",
]
