"""A list whose length is known beforehand, and cannot fit, raises before it fills any memory."""

import re
from pathlib import Path

import numpy as np
import pytest

from kernelyard.tasks.tools.trials.resource_limits import memory_allowance
from support.compare import agree, compiled
from support.snippets import snippet_program

pytestmark = pytest.mark.linux("/proc")

ALLOWANCE = 512 << 20


def peak_bytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def forget_peak():
    Path("/proc/self/clear_refs").write_text("5")


@pytest.mark.parametrize(
    "code",
    [
        "len([0.0] * n)",
        "len(n * [(1, 2.0), (3, 4.0)])",
        "len([0.0] * 2**40) + n",
        "len([n] * 4 * 2**62)",
        "a = [0.0]; a *= n; len(a)",
        "len(list(range(n)))",
        "len(list(reversed(range(n))))",
        "len(sorted(range(n)))",
        "a = [1]; a.extend(range(n)); len(a)",
        "a = []; a += range(n); len(a)",
        "len(list(np.broadcast_to(np.zeros(1), (n,))))",
        "len(np.broadcast_to(np.zeros(1), (2, n)).tolist())",
        "np.array(range(n)).size",
    ],
)
def test_it_raises_at_once(code):
    function = snippet_program(code, "n = 0").function()
    kernel = compiled(function, "(int,)")
    with memory_allowance(ALLOWANCE):
        forget_peak()
        before = peak_bytes()
        with pytest.raises(MemoryError):
            kernel(2**40)
        assert peak_bytes() - before < ALLOWANCE // 16
        agree(kernel, function, (2**40,), (100,), (0,))


def test_a_growing_list_does_not_creep_up_to_the_limit():
    """A step of one item would cost several system calls for each of millions of items."""

    def grow(reached):
        items = [0]
        while reached[0] >= 0:
            items.append(1)
            reached[0] = len(items)

    kernel, reached = compiled(grow, "(int64[::1],)"), np.zeros(1, np.int64)
    with memory_allowance(80 << 20), pytest.raises(MemoryError):
        kernel(reached)
    assert reached[0] in {2**power * 9**eighths // 8**eighths for power in range(20, 30) for eighths in range(7)}


def test_a_comprehension_still_runs_up_to_its_own_exception():
    def reciprocals(n):
        return [1 / (3 - k) for k in range(n)]

    with pytest.raises(ZeroDivisionError):
        compiled(reciprocals, "(int,)")(2**40)


def test_a_huge_tuple_raises_memory_error():
    def zeros():
        return len((0.0,) * 2**40)

    with pytest.raises(MemoryError):
        compiled(zeros, "()")()
