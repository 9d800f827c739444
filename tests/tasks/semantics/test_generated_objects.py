"""Random programs over containers, strings, instances and exceptions agree with CPython, and leak nothing.

The tests' own runs always draw the same programs. `make fuzz` sets FUZZ_EXAMPLES, and draws new ones.
"""

import os
from random import Random

import pytest

from support.generated.objects import object_program
from support.snippets import check_program

#: Each takes about as long as ten of the other kinds.
FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0)) // 10
MORE = Random().sample(range(2**32), FUZZ_EXAMPLES) or (3, 4, 5, 12)


@pytest.mark.parametrize("seeds", [range(3), pytest.param(MORE, marks=pytest.mark.slow)], ids=["few", "many"])
def test_generated_programs(seeds):
    for seed in seeds:
        program = object_program(Random(seed))
        try:
            check_program(program, "(int, str, list[int], dict[str, int])")
        except Exception as failure:
            failure.add_note(f"for the seed {seed}:{program!r}")
            raise
