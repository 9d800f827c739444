"""Random arithmetic on Python ints gives Python's value, or where that is not promised, perhaps OverflowError.

The tests' own runs always draw the same programs. `make fuzz` sets FUZZ_EXAMPLES, and draws new ones.
"""

import os
import secrets
from random import Random

import pytest

from support.compare import compile_many, outcome
from support.generated.batches import in_own_process
from support.generated.scalars import overflows
from support.generated.wide_ints import wide_program

pytestmark = pytest.mark.usefixtures("own_libraries")

FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
BATCHES = [min(500, FUZZ_EXAMPLES - start) for start in range(0, FUZZ_EXAMPLES, 500)]


def check_seeds(seeds, promised):
    programs = [wide_program(Random(seed), promised=promised) for seed in seeds]
    kernels = compile_many([(program.function(), "(int, int, int)") for program in programs])
    for program, kernel in zip(programs, kernels, strict=True):
        function = program.function()
        for arguments in map(program.arguments, program.calls):
            got = outcome(kernel, arguments)
            if promised or got[1] is not OverflowError or not overflows(program, arguments):
                assert repr(got) == repr(outcome(function, arguments)), f"{program.source}for {arguments}"


@pytest.mark.parametrize("count", [40, *(pytest.param(size, marks=pytest.mark.slow) for size in BATCHES or [500])])
@pytest.mark.parametrize("promised", [True, False])
def test_generated_arithmetic(promised, count):
    if not FUZZ_EXAMPLES:
        start = 0 if count == 40 else 40
        return check_seeds(range(start, start + count), promised)
    print("seeds from", start := secrets.randbits(32), flush=True)
    in_own_process(lambda: check_seeds(range(start, start + count), promised))
