"""Random arithmetic on Python ints gives Python's value, or where that is not promised, perhaps OverflowError.

The tests' own runs always draw the same programs. `make fuzz` sets FUZZ_EXAMPLES, and draws a tenth as many new ones.
"""

import os
import secrets
from random import Random

import pytest

from kernelyard.tasks.model.diagnostics import CompileError
from support import compare
from support.compare import compile_many, outcome
from support.generated.scalars import overflows
from support.generated.wide_ints import wide_program

pytestmark = pytest.mark.usefixtures("own_libraries")

FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0)) // 10
BATCHES = [min(500, FUZZ_EXAMPLES - start) for start in range(0, FUZZ_EXAMPLES, 500)]
SIGNATURE = "(int, int, int)"


def _is_refused_for_its_result(program):
    """A result that is known to be beyond 64 bits is refused at build time."""
    function = program.function()
    try:
        compare.program(function, SIGNATURE)
    except CompileError as error:
        results = {outcome(function, program.arguments(call))[0] for call in program.calls} - {None}
        assert {error.message} == {f"a kernel cannot return {result}" for result in results}, program.source
        assert not any(-(2**63) <= result < 2**64 for result in results), program.source
        return True
    return False


@pytest.mark.parametrize("count", [40, *(pytest.param(size, marks=pytest.mark.slow) for size in BATCHES or [500])])
@pytest.mark.parametrize("promised", [True, False])
def test_generated_arithmetic(promised, count):
    start = secrets.randbits(32) if FUZZ_EXAMPLES else 0 if count == 40 else 40
    seeds = range(start, start + count)
    programs = [wide_program(Random(seed), promised=promised) for seed in seeds]
    programs = [program for program in programs if promised or not _is_refused_for_its_result(program)]
    kernels = compile_many([(program.function(), SIGNATURE) for program in programs])
    for program, kernel in zip(programs, kernels, strict=True):
        function = program.function()
        for arguments in map(program.arguments, program.calls):
            got = outcome(kernel, arguments)
            if promised or got[1] is not OverflowError or not overflows(program, arguments):
                assert repr(got) == repr(outcome(function, arguments)), f"{program.source}for {arguments}"
