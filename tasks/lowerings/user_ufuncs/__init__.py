"""Ufuncs of the user's own: the loops that a package exports, and calls from other kernels."""
