"""Call the library that example.toml builds: `PYTHONPATH=build/kernels python configs/call_example.py`."""

import example
import numpy as np

print("running code for", example.__target__)
print("primes below a million:", example.count_primes(1_000_000))

kitten, sitting = (np.frombuffer(word, np.uint8) for word in (b"kitten", b"sitting"))
print("edits from kitten to sitting:", example.edit_distance(kitten, sitting))

plate = np.zeros((33, 33))
plate[0] = 100.0
example.fast.jacobi(5000, plate, np.empty_like(plate))
print(f"the centre of a plate with one edge at 100 degrees: {plate[16, 16]:.1f}")
