"""Where the kernels' functions were written. A build fills this in, and only an exception reads it."""

#: By the start of a function's key: its file, and runs of nodes as their first number, their line and their function.
FUNCTIONS: dict[str, tuple[str, tuple[tuple[int, int, str], ...]]] = {}
