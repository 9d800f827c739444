"""The Numba engine: record what a library compiles, compile it for each target, and write a pack.

This is the client's side. What runs in the compile processes is in `tasks/numba`.
"""
