"""Join kernels' object files and the runtime into one library for a target, with no system compiler."""
