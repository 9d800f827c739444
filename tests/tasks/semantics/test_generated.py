"""Random programs give the same values, dtypes, memory orders, mutation and exceptions compiled as in CPython.

The tests' own runs always draw the same programs. `make fuzz` sets FUZZ_EXAMPLES, and draws new ones.
"""

import os
import secrets
from dataclasses import replace
from functools import partial
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, given, note, seed, settings
from hypothesis import strategies as st

from support.generated.arrays import array_program
from support.generated.batches import in_own_process
from support.generated.conversions import check_conversions
from support.generated.scalars import overflows, scalar_program
from support.snippets import check_program

pytestmark = pytest.mark.usefixtures("own_libraries")

FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
#: Each runs in a process of its own, since every program leaves a library loaded. A failure ends only its own batch.
BATCHES = [min(500, FUZZ_EXAMPLES - start) for start in range(0, FUZZ_EXAMPLES, 500)]


def _sources(examples):
    """Even with a fixed seed, Hypothesis draws numbers that it finds in whichever modules happen to be loaded."""
    if FUZZ_EXAMPLES:
        return st.randoms(use_true_random=False, note_method_calls=False)
    return st.sampled_from(range(examples)).map(Random)


def _tolerances(program):
    return {"rtol": 1e-5, "atol": 1e-5} if program.rounds else {}


def check_arrays(program, random):
    check_program(program, orders=True, **_tolerances(program))


def check_converted_arrays(program, random):
    check_conversions(program, random, 8, **_tolerances(program))


def check_converted_scalars(program, random):
    check_conversions(program, random, 4, skip=partial(overflows, program))


def check_scalars(program, random):
    calls = tuple(call for call in program.calls if not overflows(program, program.arguments(call)))
    check_program(replace(program, calls=calls))


@pytest.mark.parametrize("examples", [10, *(pytest.param(size, marks=pytest.mark.slow) for size in BATCHES or [200])])
@pytest.mark.parametrize(
    ("generate", "check"),
    [
        pytest.param(array_program, check_arrays, id="arrays"),
        pytest.param(scalar_program, check_scalars, id="scalars"),
        pytest.param(array_program, check_converted_arrays, id="converted arrays"),
        pytest.param(scalar_program, check_converted_scalars, id="converted scalars"),
    ],
)
def test_generated_programs(generate, check, examples):
    @settings(
        max_examples=examples,
        derandomize=not FUZZ_EXAMPLES,
        database=None,
        phases=[Phase.generate],  # The programs are short, and shrinking one takes minutes.
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(_sources(examples))
    def run(random):
        program = generate(random)
        note(repr(program))
        check(program, random)

    if not FUZZ_EXAMPLES:
        return run()

    print("seed", number := secrets.randbits(64), flush=True)
    in_own_process(seed(number)(run))
