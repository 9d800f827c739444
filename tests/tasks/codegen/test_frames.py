"""A small array in the frame behaves as one on the heap does."""

import pytest

from support.snippets import snippet

#: With a loop of the author's, the kernel goes through LLVM's optimiser.
PREFIXES = {"tidied": "", "optimised": "for k in range(len(a)):\n    a[k] += 1\n"}

UNSET = {
    "compared": "(x == x).all(), np.array_equal(x, x.copy())",
    "branched on": "if x[2] == 0:\n    y = np.zeros(a[0])\nelse:\n    y = np.ones(a[0])\nlen(y)",
    "looped over": "r = np.zeros(3)\nfor k in range(3):\n    if x[k] != 0:\n        r[k] = math.atan(x[k])\nr[0], r[1]",
}


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("use", UNSET)
def test_an_element_that_was_never_set_holds_some_one_number(prefix, use):
    snippet(f"{PREFIXES[prefix]}x = np.empty(3, np.int64)\nx[:2] = a[:2]\n{UNSET[use]}", "a = np.array([12, 18, 28])")
