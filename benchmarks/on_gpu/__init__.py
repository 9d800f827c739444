"""Test and time the CUDA kernels on a real device. `make gpu-folder` copies this beside them. It needs only NumPy."""
