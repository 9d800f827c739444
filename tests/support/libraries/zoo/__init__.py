"""One of each kind of function that Numba compiles."""
