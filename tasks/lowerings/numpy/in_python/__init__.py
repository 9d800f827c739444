"""NumPy's functions that are written in the Python that kernels are written in.

None of this runs as it stands. It is compiled into the kernels that call it, where tests of `ndim`, of dtypes and of
constant arguments vanish, and its array expressions fuse with the caller's.
"""
