"""The support code of a package built by kernelyard. It needs only NumPy, and works under any name."""
