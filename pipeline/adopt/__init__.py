"""`kernelyard adopt`: point a package at a `_jit.py` of its own, and write a config for its functions."""
