"""exp, log, sin, cos, tanh and pow for vectorised loops.

They are written once, for any number of lanes. `elementary_scalar.c` compiles them with one lane and
`elementary_vector.c` with a register's worth, so an element's value does not depend on its place in an array.
"""
