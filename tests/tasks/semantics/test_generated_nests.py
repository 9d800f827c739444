"""Random loop nests give CPython's bits, its exceptions, and its writes before an exception.

The tests' own runs always draw the same programs. `make fuzz` sets FUZZ_EXAMPLES, and draws new ones.
"""

import dataclasses
import os
import secrets
from random import Random

import pytest

from support.compare import compiled, outcome
from support.generated.nest_checks import check_call, failures, isolated_failures
from support.generated.nests import HAZARDS, Nest, nest_program

pytestmark = pytest.mark.usefixtures("own_libraries")

#: Each has ten calls, of up to some thousand iterations.
FUZZ_EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0)) // 2
_SHARE = 250


def test_a_few():
    assert not (reports := failures(range(30))), "\n".join(reports)


@pytest.mark.slow
@pytest.mark.parametrize("start", range(0, FUZZ_EXAMPLES or 200, _SHARE))
def test_many(start, request):
    if FUZZ_EXAMPLES:
        if start // _SHARE % 2:
            request.getfixturevalue("every_legal_loop")
        first = secrets.randbits(32)
        reports = list(isolated_failures(range(first, first + min(_SHARE, FUZZ_EXAMPLES - start))))
    else:
        reports = failures(range(30, 230))
    assert not reports, "\n".join(reports)


def test_most_calls_run_to_the_end_and_the_others_fail_in_every_way():
    programs = [nest_program(Random(seed)) for seed in range(100)]
    assert {hazard for program in programs for hazard in program.hazards} == set(HAZARDS)
    assert sum(not program.hazards for program in programs) > 40
    errors = [outcome(each.function(), each.arguments(call))[1] for each in programs for call in each.calls[3:7]]
    assert errors.count(None) > 0.7 * len(errors)
    assert {IndexError, ValueError, ZeroDivisionError} <= set(errors)
    assert not {TypeError, NameError} & set(errors)


_SUMS = Nest(
    ("a", "out", "n"),
    ("for i in range(n):", "    for j in range(9):", "        out[i] += a[i + j]"),
    (),
    signature="(float64[::1], float64[::1], int)",
)
_BUFFERS = "_a = numbers(0, 60, 'float64', 'signed'); _out = numbers(1, 60, 'float64', 'signed'); n = 20"


@pytest.mark.parametrize(
    ("wrong", "arrays"),
    [
        pytest.param(("range(n)", "reversed(range(9))"), "a = _a[:28]; out = _out[:20]", id="order of a sum"),
        pytest.param(("reversed(range(n))", "range(9)"), "a = _a[:28]; out = _a[1:21]", id="overlap"),
        pytest.param(("reversed(range(n))", "range(9)"), "a = _a[:27]; out = _out[:20]", id="writes before an error"),
    ],
)
def test_the_comparison_notices(wrong, arrays):
    call = f"{_BUFFERS}; {arrays}"
    check_call(_SUMS, compiled(_SUMS.function(), _SUMS.signature), call)
    other = dataclasses.replace(_SUMS, body=(f"for i in {wrong[0]}:", f"    for j in {wrong[1]}:", _SUMS.body[2]))
    with pytest.raises(AssertionError, match="differs"):
        check_call(_SUMS, compiled(other.function(), _SUMS.signature), call)
