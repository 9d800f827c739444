"""Of the loops of unknown length, only a sum that is likely to be long is unrolled."""

import pytest

from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.model.targets import host_target
from support import compare
from support.snippets import snippet, snippet_program

SUBSTITUTION = """
for i in range(len(x)):
    rest = x[i]
    for k in range({}):
        rest -= x[k] * x[k]
    x[i] = rest / 7
"""


def test_an_unrolled_sum_keeps_its_order():
    snippet(SUBSTITUTION.format("i"), *(f"x = np.sin(np.arange({n}))" for n in range(11)))


@pytest.mark.parametrize(
    ("stop", "group", "is_unrolled"),
    [("i", "numpy", True), ("len(x)", "numpy", False), ("i // 2, i", "numpy", False), ("i", "fast", False)],
)
def test_only_an_ordered_sum_up_to_an_outer_counter_is_unrolled(stop, group, is_unrolled):
    function = snippet_program(SUBSTITUTION.format(stop), "x = 0").function()
    text = llvm_text(compare.program(function, "(float64[::1],)", group), host_target(), "kernel")
    assert ("llvm.loop.unroll.count" in text) is is_unrolled
