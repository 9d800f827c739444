"""The little that ships inside a built library.

- `*.c`: the core that kernels call, for errors, memory, lists, threads, arithmetic and Numba's random numbers.
  It needs no Python.
- `systems/`: what the core needs of Linux, Windows and macOS, behind `system.h`.
- `elementary/`: the core's exp, log and their kin, for every width of vector.
- `routines/`: matrix products, sorting and any ufunc, through NumPy's and SciPy's own inner loops.
- `python/`: the extension module, which leads from Python's arguments to a kernel and back.
- `shipped/`: that module's Python half, which is copied into each package.
- `probe/`: a tiny module that tells a package which target to load.
- `c_library/`: what a C library has in place of the last four.
"""
