"""Make a Python traceback of the positions that a failure passed through.

Compiled code names a position by its function's key and a node of that function's syntax tree, so that moving a
function does not change it. The package's `lines` module says where each of those stood when it was built.
"""

from __future__ import annotations

import ast
import functools
from types import TracebackType

from . import lines


@functools.cache
def _frame(file: str, line: int, name: str) -> TracebackType | None:
    # Only running code makes a frame. This code has no columns, so Python draws no carets.
    tree = ast.parse("raise LookupError")
    for part in ast.walk(tree):
        vars(part).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
    try:
        exec(compile(tree, file, "exec").replace(co_name=name, co_qualname=name), {})
    except LookupError as error:
        assert error.__traceback__ is not None
        return error.__traceback__.tb_next
    return None


def traceback(positions: list[str]) -> TracebackType | None:
    """`positions` are those that `ky_trace` was given."""
    made = None
    for position in " ".join(positions).split():
        key, _, node = position.partition(":")
        if key in lines.FUNCTIONS:  # What a `functools.partial` adds has no file.
            file, runs = lines.FUNCTIONS[key]
            _, line, name = max(run for run in runs if run[0] <= int(node))
            if found := _frame(file, line, name):
                made = TracebackType(made, found.tb_frame, found.tb_lasti, line)
    return made
