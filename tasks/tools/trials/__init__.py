"""Run kernels and their Python originals on the workloads' arguments. All of it belongs in a throwaway process."""
