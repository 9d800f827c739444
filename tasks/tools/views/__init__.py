"""What `kernelyard inspect` shows: one job after any stage, or its source with what the compiler made of each line."""
