"""mypy must accept just the calls that a built package accepts."""

import ast
import json
import re
import subprocess
import sys

import pytest

from kernelyard.pipeline.package.stubs import stub
from kernelyard.tasks.model.interface import Export, Interface, MachineCode, Parameter
from kernelyard.tasks.model.types import NONE
from kernelyard.tasks.resolve.signatures import parse_signature
from support.projects import Project
from support.tools import output

SOURCE = """
    import enum
    from dataclasses import dataclass
    from typing import NamedTuple
    import numpy as np

    class Point(NamedTuple):
        x: float
        y: float

    class Span(NamedTuple):
        low: float
        high: float

    class Mode(enum.Enum):
        UP = 1
        DOWN = 2

    class Side(enum.Enum):
        LEFT = 1

    @dataclass
    class Box:
        width: float

    def fixed(x, n=2, how="a", tol=0.5, pair=(1, None), f=abs): return x
    def matrix(a): return a[0, 0]
    def gain(a, k): return a * k
    def unused(k): return 0
    def twice(x): return x + x
    def late(x, a=1, b=None): return x
    def misfit(k=1.5, limit=np.inf): return 0
    def maybe(x=None): return 0
    def listed(xs): return len(xs)
    def point(p): return p.x
    def mode(m=Mode.UP): return 0
    def box(b): return b.width
    def draw(rng, part): return 0
    """
SIGNATURES = {
    "fixed": ["(int,)"],
    "matrix": ["(float64[:, :],)"],
    "gain": ["(uint8[:], int)"],
    "unused": ["(float,)"],
    "twice": ["(float,)", "(int,)", "(float32,)"],
    "late": ["(int, int, float)"],
    "misfit": ["(int, float)"],
    "maybe": ["(int | None,)"],
    "listed": ["(list[float64[:]],)"],
    "point": ["(Point,)"],
    "mode": ["(Mode,)"],
    "box": ["(Box,)"],
    "draw": ["(Generator, slice)"],
}
ACCEPTED = """
    fixed(1); fixed(1, 2, "a"); fixed(1, how="a", pair=(1, None))
    matrix(np.zeros((2, 2))); matrix(np.array([[1]], dtype=np.float64)); matrix(np.zeros((2, 2)).T)
    gain(np.zeros(2, np.uint8), 3); gain(np.zeros(2, np.uint8), True)
    unused(np.float32(1)); unused(np.int8(1)); unused(1)
    twice(1); twice(1.5); twice(np.float32(1))
    late(1, 2, 3.0); late(1, b=3.0); late(x=1, b=3); late(1, a=2, b=3.0)
    misfit(1); misfit(k=1, limit=2)
    maybe(); maybe(None); maybe(1)
    listed([np.zeros(2)]); listed([])
    point(Point(1, 2)); mode(); mode(Mode.DOWN); box(Box(1.0))
    draw(np.random.default_rng(), slice(1, None))
    """
REFUSED = """
    fixed(1, 3); fixed(1, how="b"); fixed(1, tol=0.25); fixed(1, pair=(2, None)); fixed(1, f=len); fixed(1.5)
    matrix(np.zeros(2)); matrix(cube); matrix(singles); matrix([[1.0]]); matrix(1.0)
    gain(np.zeros(2, np.uint8), np.int64(3)); gain(np.zeros(2, np.uint8), 1.5); gain(signed, 1)
    unused(1j); unused(None); unused("1")
    twice(np.float16(1)); twice(np.int8(100))
    late(1); late(1, 2); late(1, 2, None)
    misfit(); misfit(limit=2.0)
    maybe(1.5); maybe(np.int8(1))
    listed([cube]); listed((np.zeros(2),)); listed(np.zeros((2, 2)))
    point((1.0, 2.0)); point(Span(1, 2)); mode(1); mode(Side.LEFT); box(1.0); box(Point(1, 2))
    draw(0, slice(1)); draw(np.random.RandomState(), slice(1)); draw(np.random.default_rng(), slice(0.5))
    """
HEAD = [
    "from typing import assert_type",
    "import numpy as np",
    "from kernels import Box, Mode, Point, Side, Span",
    f"from demo import {', '.join(SIGNATURES)}",
    # Written in the call, each would make mypy choose the overload of `np.zeros` that fits anything.
    "cube, singles, signed = np.zeros((2, 2, 2)), np.zeros((2, 2), np.float32), np.zeros(2, np.int8)",
]
RUN = """
import json, sys
refused = []
for line in open("user.py").read().splitlines():
    try:
        exec(line)
    except TypeError:
        refused.append(line)
print(json.dumps(refused))
"""


def calls(text):
    return [call.strip() for call in re.split(r"[;\n]", text) if call.strip()]


@pytest.mark.slow
def test_mypy_refuses_just_the_calls_that_the_package_refuses(tmp_path):
    tables = (f'[[kernel]]\nfunction = "kernels:{name}"\nsignatures = {own}\n' for name, own in SIGNATURES.items())
    config = '[library]\nname = "demo"\ntargets = ["baseline"]\n' + "".join(tables)
    project = Project(tmp_path, {"kernels.py": SOURCE, "demo.toml": config})
    assert not project.build(out=tmp_path).failed
    results = ["assert_type(twice(1), int)", "assert_type(twice(1.5), float)"]
    lines = [*HEAD, *calls(ACCEPTED), *results, *calls(REFUSED)]
    project.write("user.py", "\n".join(lines))
    assert json.loads(output(sys.executable, "-c", RUN, cwd=tmp_path)) == calls(REFUSED)

    command = [sys.executable, "-m", "mypy", "--strict", "--allow-untyped-defs", "user.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    errors = re.findall(r"^(.*?):(\d+): error", printed, re.MULTILINE)
    assert {file for file, _ in errors} == {"user.py"}, printed
    assert list(dict.fromkeys(lines[int(line) - 1] for _, line in errors)) == calls(REFUSED)


@pytest.mark.parametrize(
    ("parameters", "signature", "overloads"),
    [
        ([("a", "either", "'x'"), ("b", "either", "0.5")], "()", ["a: Literal['x']='x', b: Never=..."]),
        ([("a", "either", "300")], "(uint8,)", ["a: _Int"]),
        ([("a", "either", "float('inf')")], "(float,)", ["a: _Float=..."]),
        ([("a", "either", "1"), ("b", "either", "None")], "(int, int)", ["a: _Int, b: _Int", "*, a: _Int=1, b: _Int"]),
        ([("a", "positional", "1"), ("b", "either", "None")], "(int, int)", ["a: _Int, /, b: _Int", "*, b: _Int"]),
        ([("a", "positional", "1"), ("b", "positional", "None")], "(int, int)", ["a: _Int, b: _Int, /"]),
    ],
)
def test_a_parameter_is_optional_only_where_its_default_passes(parameters, signature, overloads):
    interface = Interface(parse_signature(signature), NONE, frozenset(), frozenset(), False, False, frozenset())
    own = tuple(Parameter(*parameter) for parameter in parameters)
    text = stub([Export("f", "numpy", True, None, own, (MachineCode("f", b"", interface),))])
    written = [ast.unparse(node.args) for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
    assert [each.replace("_typing.", "") for each in written] == overloads
