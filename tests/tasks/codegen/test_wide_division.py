"""LLVM's back ends differ in which divisions of wide integers they can compile."""

import pytest

from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.model.targets import TARGETS
from support.compare import program


def divided(a, b, c):
    product = a * b * c * 1234567
    return product // 4 & 255, product // -4 & 255, product % -(2**130) & 255, product // 7 & 255


@pytest.mark.parametrize("target", ["x86-64", "windows-x86-64-v3", "aarch64"])
def test_256_bits_by_a_constant(target):
    assert codegen(program(divided, "(int, int, int)"), TARGETS[target], "ky_divided").object
