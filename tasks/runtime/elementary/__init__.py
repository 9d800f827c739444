"""The C library's elementary functions, for vectorised loops.

They are written once, for any number of lanes. `elementary_scalar.c` compiles them with one lane and
`elementary_vector.c` with a register's worth, so an element's value does not depend on its place in an array.
"""

#: The C library's functions that are here too, as `ky_exp`, `ky_expf_whole` and so on.
FUNCTIONS = frozenset(
    {
        *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "pow"),
        *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
        *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
        *("fmod", "hypot", "cbrt", "erf"),
    }
)
