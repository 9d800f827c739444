"""Random programs over containers, strings, instances and exceptions agree with CPython, and leak nothing.

The tests' own runs always draw the same programs. `make fuzz` sets FUZZ_EXAMPLES, and draws new ones.
"""

import os
import secrets
from random import Random

import pytest

from support.generated.objects import object_program
from support.snippets import check_program

pytestmark = pytest.mark.usefixtures("own_libraries")

#: Each takes about as long as ten of the other kinds.
FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0)) // 10
#: A failure ends only its own batch.
BATCHES = [min(20, FUZZ_EXAMPLES - start) for start in range(0, FUZZ_EXAMPLES, 20)]


def check_seeds(seeds):
    for seed in seeds:
        program = object_program(Random(seed))
        try:
            check_program(program, "(int, str, list[int], dict[str, int])")
        except Exception as failure:
            failure.add_note(f"for the seed {seed}:{program!r}")
            raise


def test_a_few():
    check_seeds(range(3))


@pytest.mark.slow
@pytest.mark.parametrize("count", BATCHES or [4])
def test_many(count):
    check_seeds([secrets.randbits(32) for _ in range(count)] if FUZZ_EXAMPLES else (3, 4, 5, 12))
