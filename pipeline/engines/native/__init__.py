"""The native engine: from plain Python functions to a package that needs only NumPy."""
