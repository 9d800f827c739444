"""Where the kernels' functions were written. A build fills this in, and only an exception reads it."""

#: By the start of a function's key: its file, and runs of nodes as their first number, their line and their function.
Table = dict[str, tuple[str, tuple[tuple[int, int, str], ...]]]

FUNCTIONS: Table = {}

#: Identical functions share a key. By a kernel's name, these are the ones that it reaches in place of those above.
COPIES: dict[str, Table] = {}
