"""The code inside a pack. It imports only itself, relatively, and what Numba needs anyway."""
