"""The benchmarks. Without this file, the stray `benchmarks` package that pyarrow 17 installs would hide them."""
