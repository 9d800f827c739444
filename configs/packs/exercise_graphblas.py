"""Two of the operators that python-graphblas defines with Numba. Each compiles for every dtype on first use."""

import graphblas as gb

left = gb.Vector.from_coo([0, 1, 3], [7, -9, 4])
right = gb.Vector.from_coo([0, 1, 3], [2, 4, -3])

for name in ("floordiv", "absfirst"):
    print(f"{name}: {left.ewise_mult(right, getattr(gb.binary, name)).new().to_coo()[1]}")
