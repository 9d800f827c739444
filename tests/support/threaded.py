"""Kernels built with `parallel = true`, and ways to see whether their loops were split that need no clock."""

import functools
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

from kernelyard.tasks.model.groups import GROUPS
from support.generated.programs import Program

prange = range

#: Adding one to this changes nothing, so a sum of ones that starts here grows only if it is taken in chunks.
STUCK = 2.0**53

_PROBED = """\
{before}
probe = {stuck}
for i in prange({bounds}):
    probe = probe + 1.0 + 1.0
    spin = i
    while spin > 100:
        spin >>= 1
{body}
return probe != {stuck}, ({results})"""


def parallel(group="numpy"):
    return replace(GROUPS[group], parallel=True)


def probed(parameters, body, *, before="", bounds="n", results="None", **scope):
    """A function around one `prange` loop, which returns whether that was split, and the results.

    The `while` makes its work unknown, so that a few iterations are enough.
    """
    text = _PROBED.format(
        before=before, stuck=STUCK, bounds=bounds, body=textwrap.indent(body, "    "), results=results
    )
    function = Program(tuple(parameters), tuple(text.splitlines()), ()).function()
    function.__globals__.update(scope, prange=range)
    return function


def unprobed(kernel, splits):
    """The results alone. Whether the loop was split is added to a list."""

    @functools.wraps(kernel)
    def call(*args):
        split, results = kernel(*args)
        splits.append(bool(split))
        return results

    return call


def helper_threads():
    """The ids of the threads in every pool of this process. Other systems than Linux give those of all threads."""
    if sys.platform != "linux":
        import psutil

        return {thread.id for thread in psutil.Process().threads()}
    # A listing stops short if some other thread ends in the middle of it.
    tasks = {task for _ in range(3) for task in Path("/proc/self/task").iterdir()}
    return {int(task.name) for task in tasks if _name(task) == "kernelyard"}


def _name(task):
    try:
        return (task / "comm").read_text().strip()
    except OSError:  # It has ended.
        return None
