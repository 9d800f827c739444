"""For `verify` and `measure`: run kernels and their Python originals, always in a throwaway process."""
