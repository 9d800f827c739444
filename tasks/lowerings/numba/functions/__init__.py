"""NumPy's functions and Python's containers, where Numba's own versions give other answers.

A rule has the parameters that Numba supports. A call with others has no answer under Numba, and keeps NumPy's.
"""

from kernelyard.tasks.lowerings.numba.functions import creation, elementwise, linalg, ordering, sets, statistics

__all__ = ["creation", "elementwise", "linalg", "ordering", "sets", "statistics"]
