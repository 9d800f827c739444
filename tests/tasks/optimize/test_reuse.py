"""A result takes a dead temporary's memory, and never that of one which can still be seen."""

import pytest

from kernelyard.tasks.dialects import heap
from support.compare import program, type_of
from support.snippets import check_program, snippet_program

SQUARE = "a = sample(1, (9, 9), 'float64'); b = sample(2, (9, 9), 'float64')"


@pytest.mark.parametrize(
    ("code", "arrays"),
    [
        ("a @ b + 1", 1),
        ("np.concatenate((a, b)) * 2", 1),
        ("t = a + b; t[0] = 0; t * t - 1", 1),
        ("t = (a + b) * 1j; t[0] = 0; t * t", 1),
        ("t = a @ b; t + 1, t", 2),
        ("t = a @ b; row = t[0]; t + 1, row", 2),
        ("t = a @ b; r = t + 1; t[0, 0] = 7; r, t[0, 0]", 2),
        ("t = a @ b; t + t[::-1]", 2),
        ("t = a @ b; t + t[0]", 2),
        ("t = np.ones((9, 9)); t[0] = a[0]; t + t.T", 2),
        ("t = np.arange(9); t[0] = 8; t[t] + t", 2),
        ("t = a @ b; t[:1] + 1", 2),
        ("t = a @ b; t > 1", 2),
        ("t = a @ b; kept = [t]; t + 1, kept", 2),
        ("t = a @ b; u = t if a[0, 0] != 99 else a; t + 1, u", 2),
        ("t = a @ b; [t + k for k in range(len(a))]", 2),
    ],
)
@pytest.mark.parametrize("group", ["numpy", "fast"])
def test_reuse(code, arrays, group):
    snippet = snippet_program(code, SQUARE)
    check_program(snippet, group=group)
    entry = program(snippet.function(), tuple(map(type_of, snippet.arguments(SQUARE))), group).entry
    assert (
        sum(s.op in (heap.ALLOCATE, heap.LOCAL) for procedure in entry.reachable() for s in procedure.region.walk())
        == arrays
    )
