"""What the kernel benchmarks share."""
