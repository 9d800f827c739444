"""Make a Python traceback of the positions that a failure passed through.

Compiled code names a position by its function's key and a node of that function's syntax tree, so that moving a
function does not change it. The package's `lines` module says where each of those stood when it was built.
"""

from __future__ import annotations

import ast
import functools
from types import FrameType, TracebackType

from . import lines


@functools.cache
def _frame(file: str, line: int, name: str) -> FrameType:
    """The frame of a generator that never starts. One that had run would keep its callers' variables alive."""
    tree = ast.parse("lambda: (yield)", mode="eval")
    for part in ast.walk(tree):  # With no columns, Python draws no carets.
        vars(part).update(lineno=line, end_lineno=line, col_offset=-1, end_col_offset=-1)
    function = eval(compile(tree, file, "eval"), {})
    function.__code__ = function.__code__.replace(co_name=name, co_qualname=name)
    frame: FrameType = function().gi_frame
    return frame


def traceback(kernel: str, positions: list[str]) -> TracebackType | None:
    """`positions` are those that `ky_trace` was given in a call of the kernel with this name."""
    made, copies = None, lines.COPIES.get(kernel, {})
    for position in " ".join(positions).split():
        key, _, node = position.partition(":")
        if found := copies.get(key) or lines.FUNCTIONS.get(key):  # What a `functools.partial` adds has no file.
            file, runs = found
            line, name = max(run for run in runs if run[0] <= int(node))[1:]
            made = TracebackType(made, _frame(file, line, name), 0, line)
    return made
