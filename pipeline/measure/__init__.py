"""`kernelyard measure`: repeated compile times and run times, as rows of one run."""
