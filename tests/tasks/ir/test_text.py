import collections
import math
import pickle
import textwrap

import numpy as np
import pytest

from kernelyard.tasks.codegen.program import llvm_text
from kernelyard.tasks.ir import text
from kernelyard.tasks.ir.text import TextError, parse_text, show
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import host_target
from kernelyard.tasks.optimize import optimize
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.verifier import IllFormed, verify
from support.stages import stages, through_text

EXAMPLE = textwrap.dedent("\n\n".join(text.__doc__.split("\n\n")[1:3])) + "\n"

AWKWARD = (
    (-0.0, math.inf, -math.inf, math.nan, -math.nan, 1e300, complex(-0.0, math.nan), -(2**200), True, None, ...),
    ("a ) {", "x = 'é'\n# \"", [slice(1, None), range(3)], np.float32(0.1), np.dtype("i2"), np.add),
    (np.asfortranarray(np.arange(12.0).reshape(3, 4)), collections.namedtuple("Pair", "a b")(1, ())),
    np.zeros(2, np.dtype([("a", "u1"), ("b", "f8", 3)], align=True)),
)


def test_the_example_in_the_docstring_prints_as_it_is_written():
    verify(program := parse_text(EXAMPLE))
    assert show(program) == EXAMPLE


def test_every_constant_comes_back_bit_for_bit():
    def kernel(x=AWKWARD):
        return AWKWARD[0][0]

    def bits(value):
        if isinstance(value, np.ndarray):
            return value.dtype, value.strides, value.tobytes("A")
        return list(map(bits, value)) if isinstance(value, tuple) else pickle.dumps(value)

    unit = parse(Describer().describe(kernel))
    copy = through_text(unit)
    assert bits(copy.defaults["x"]) == bits(copy.entry.region.body[0].args[0].value) == bits(unit.defaults["x"])


def test_text_keeps_all_that_later_stages_read():
    def kernel(x, n):
        for i in range(1, len(x) - 1):
            x[i] = x[i - 1] + (n & 7 if i > n else 3)
        return (x[1:] * 2).sum()

    made = stages(kernel, parse_signature("(float32[:], int)"))
    again = optimize(through_text(made["typed"]), GROUPS["numpy"])
    for procedure in made["lowered"].entry.reachable():  # Text has no sites, from which tracebacks are made.
        for s in procedure.region.walk():
            s.site = None
    assert llvm_text(through_text(again), host_target(), "f") == llvm_text(made["lowered"], host_target(), "f")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("arith.add", "arith.plus", "line 6: there is no operation `arith.plus`"),
        ("(v4, v5)", "(v4, v9)", "line 6: `v9` is not defined"),
        ("v6: float64 =", "v5: float64 =", "line 6: `v5` is defined twice"),
        ("Access(float64)", "print(1)", "line 5: `print` is not a class that IR holds"),
        ("flow.return(v2)", "return v2", "line 9: `return v2` is not a statement"),
        ("(v2)\n}", "(v2)", "the text ends too soon"),
        ("Program(", "Programme(", "line 1: IR text is"),
    ],
)
def test_bad_text_is_refused_with_its_line(old, new, message):
    with pytest.raises(TextError) as caught:
        parse_text(EXAMPLE.replace(old, new))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("flow.return(v2)", "flow.return(v6)", "does not dominate"),
        ("flow.return(v2)", "flow.return(v1)", r"flow.return has operands \[int64\]"),
        ("flow.return(v2)", "flow.break(v2)", "has nothing to leave"),
        ("flow.continue(v6)", "flow.yield(v6)", "has nothing to leave"),
        ("flow.continue(v6)", "flow.continue()", "flow.continue has operands"),
        ("    flow.continue(v6)\n", "", "does not end in a terminator"),
        ("    v6: f", "flow.break(v4)\nv6: f", "is not last"),
        ("(v4, v5)", "(v4, v3)", "arith.add has operands"),
        ("v5: float64", "v5: float32", "array.load has results"),
        ("v1, 0.0)", "v1, 0)", "has initial values"),
        ("v3: int64, ", "v3: int32, ", "has parameters"),
        ("v1: int64", "v1", "typed IR has a value of type object"),
    ],
)
def test_the_verifier_finds(old, new, message):
    assert old in EXAMPLE
    with pytest.raises(IllFormed, match=message):
        verify(parse_text(EXAMPLE.replace(old, new)))
