"""Random programs give the same values, types, mutation and exceptions in group `numba` as under Numba.

The tests' own runs always draw the same programs. `make fuzz` sets FUZZ_EXAMPLES, and draws new ones: a twentieth as
many, since Numba is slow to compile.
"""

import os
import secrets
from functools import partial
from random import Random

import numba
import pytest

from support.against_numba import signature_for
from support.compare import agree, compiled, outcome
from support.generated.numba_programs import Undefined, numba_array_program, numba_scalar_program, reference

pytestmark = pytest.mark.usefixtures("own_libraries")

FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0)) // 20
#: A failure ends only its own batch.
BATCHES = [min(50, FUZZ_EXAMPLES - start) for start in range(0, FUZZ_EXAMPLES, 50)]


@pytest.fixture(autouse=True)
def signed_integers_wrap(monkeypatch):
    """Numba tells LLVM that they never overflow, so that an answer would depend on how it was optimised."""
    for module in "numba.cpython.numbers", "numba.np.math.numbers":
        monkeypatch.setattr(f"{module}._int_arith_flags", lambda kind: [])


def is_compared(program):
    """False if Numba refuses the program, or no call has a defined answer."""
    expected, first = reference(program), program.arguments(program.calls[0])
    try:
        expected.compile(tuple(map(numba.typeof, first)))
    except Exception:  # Some of its refusals are plain AttributeErrors.
        return False
    calls = [partial(program.arguments, call) for call in program.calls]
    calls = [call for call in calls if outcome(expected, call())[1] is not Undefined]
    if calls:
        tolerance = 1e-5 * program.rounds
        agree(compiled(program.function(), signature_for(first), "numba"), expected, *calls, rtol=tolerance)
    return bool(calls)


@pytest.mark.parametrize("count", [2, *(pytest.param(size, marks=pytest.mark.slow) for size in BATCHES or [8])])
@pytest.mark.parametrize("generate", [numba_scalar_program, numba_array_program])
def test_generated_programs(generate, count):
    start, compared = secrets.randbits(32) if FUZZ_EXAMPLES else 100 * count, 0
    for seed in range(start, start + count):
        program = generate(Random(seed))
        try:
            compared += is_compared(program)
        except Exception as failure:
            failure.add_note(f"with seed {seed}:{program!r}")
            raise
    assert compared or FUZZ_EXAMPLES
