"""Random arithmetic on Python ints gives Python's value, or where that is not promised, perhaps OverflowError."""

from random import Random

import pytest

from support.compare import compile_many, outcome
from support.generated.scalars import overflows
from support.generated.wide_ints import wide_program


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 540), marks=pytest.mark.slow)], ids=str)
@pytest.mark.parametrize("promised", [True, False])
def test_generated_arithmetic(promised, seeds):
    programs = [wide_program(Random(seed), promised=promised) for seed in seeds]
    kernels = compile_many([(program.function(), "(int, int, int)") for program in programs])
    for program, kernel in zip(programs, kernels, strict=True):
        function = program.function()
        for arguments in map(program.arguments, program.calls):
            got = outcome(kernel, arguments)
            if promised or got[1] is not OverflowError or not overflows(program, arguments):
                assert repr(got) == repr(outcome(function, arguments)), f"{program.source}for {arguments}"
