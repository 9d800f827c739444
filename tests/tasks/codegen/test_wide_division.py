"""LLVM's back ends differ in which divisions of wide integers they can compile."""

import pytest

from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.model.targets import TARGETS
from support.compare import program
from support.snippets import snippet_program

DIVISORS = 4, -4, -1, 7, -7, 2**64, -(2**130), 2**130 + 1


@pytest.mark.parametrize("target", ["x86-64", "windows-x86-64-v3", "aarch64"])
def test_256_bits_by_a_constant(target):
    code = ", ".join(f"a * b * c * 1234567 {sign} {divisor} & 255" for sign in ("//", "%") for divisor in DIVISORS)
    divided = snippet_program(code, "a = b = c = 1").function()
    assert codegen(program(divided, "(int, int, int)"), TARGETS[target], "ky_divided").object
