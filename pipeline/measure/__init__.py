"""What the engines share for `kernelyard measure`: a session that numbers its repeats, and the test for noise."""
