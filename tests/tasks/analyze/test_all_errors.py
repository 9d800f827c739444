"""A kernel's errors are all reported at once, and none is made up."""

import re

import numpy as np
import pytest

from kernelyard.tasks.model.diagnostics import MAX_ERRORS
from support.compare import refusal
from support.generated.programs import Program

VECTOR = "(float64[:],)"


def marked(text):
    """The source lines that the errors show, in order."""
    return [line.strip() for line in re.findall(r"^     \| (.*)\n     \| *\^", text, re.MULTILINE)]


def kernel_of(lines):
    return Program(("a",), tuple(lines.splitlines()), ()).function()


@pytest.mark.parametrize(
    "lines",
    [
        "d = id(a)  #!\ns = np.loadtxt(a)  #!\nreturn a.nonsense  #!",
        "d = id(a)  #!\nx = d[1] + 2\nfor k in d:\n    a[0] = k + x\n    a.nonsense()  #!\nreturn x.shape",
        "if np.unheard_of(a):  #!\n    x = id(1)  #!\nelse:\n    x = a[1.5]  #!\nreturn x + 1",
        "t = 0.0\nfor x in a:\n    t += hex(x)  #!\n    while t > 1:\n        t @= 2\n    a.sort(x=1)  #!\nreturn t",
        "items = []\nitems.append(1)\nitems.append(a)  #!\nd = id(a)  #!\nreturn d, items",
        "def inner(x):\n    y = id(x)  #!\n    return x.nope  #!\nz = inner(a)\nraise z\n",
        "x = 1 if a[0] else a\ny = x + 1  #!\nprint(y)\nreturn a.nope  #!",
        "t = 0\nfor k in range(id(0)):  #!\n    t += a\nreturn t",
        "items = []\nitems.append(id(1))  #!\nx, y = items\nreturn a.nope  #!",
        "items = []\nfor x in a:\n    items.append(id(x))  #!\ny = max(items)\nreturn a.nope  #!",
    ],
)
def test_each_bad_line_is_reported_and_no_other(lines):
    expected = [line.strip() for line in lines.splitlines() if line.endswith("#!")]
    assert marked(refusal(kernel_of(lines), VECTOR)) == expected


def helper(a):
    for _ in range(2):
        a.first_mistake()
    return a.second_mistake


def test_errors_in_a_shared_callee_come_with_those_of_its_caller():
    def kernel(a):
        helper(a)
        helper(a[::2])
        return np.third_mistake

    text = refusal(kernel, VECTOR)
    assert marked(text) == ["a.first_mistake()", "return a.second_mistake", "return np.third_mistake"]
    assert text.count("in helper, called from kernel") == 2


def test_every_line_that_a_group_does_not_allow_is_reported():
    lines = ["b = np.zeros(len(a))", "a[0] = b[1]", "c = np.sort(a)", "return b, c"]
    assert marked(refusal(kernel_of("\n".join(lines)), VECTOR, "loops")) == [lines[0], lines[2]]


def test_the_list_is_bounded():
    assert len(marked(refusal(kernel_of("a.nope\n" * (MAX_ERRORS + 5)), VECTOR))) == MAX_ERRORS
