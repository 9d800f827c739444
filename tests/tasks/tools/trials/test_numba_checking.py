"""The comparison with Numba, with a Python function standing in for the kernel."""

import os
import signal

import numba
import numpy as np
import pytest

from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.tools.trials import checking
from kernelyard.tasks.tools.trials.numba_checking import NumbaTrial
from kernelyard.tasks.tools.trials.numba_originals import NumbaOriginal

pytestmark = pytest.mark.linux("a safe fork, which functions that no module has need")


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.setattr(checking, "note_progress", lambda doing: None)

    def run(original, kernel, signature, examples=1):
        subject = checking.Subject(None, "", "f", parse_signature(signature), GROUPS["numba"])
        return NumbaTrial(subject, kernel, original, [], examples, NumbaOriginal(original, original)).run()

    return run


def spin(n):
    while n >= 0:
        n = n * n % 5
    return n


def test_a_refusal_to_compile_is_reported(compare):
    found = compare(lambda n: n.missing, lambda n: n, "(int,)").difference
    assert found.message.startswith("Numba does not compile the original: Unknown attribute 'missing'")


def test_a_crash_of_the_kernel_is_a_difference(compare):
    found = compare(lambda n: n, lambda n: os.kill(os.getpid(), signal.SIGKILL), "(int,)").difference
    assert found.message == "the kernel crashes with SIGKILL"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("original", "kernel", "reason"),
    [
        (spin, spin, "took too long"),
        (lambda n: np.empty(2, numba.float64), lambda n: np.full(2, 7.5), "has not written"),
        (lambda n: np.random.random(), lambda n: 2.0, "from one run to the next"),
        (lambda n: np.zeros(1)[n + 2**40], lambda n: [][n], "does not check"),
    ],
)
def test_inputs_that_prove_nothing_are_counted_apart(compare, original, kernel, reason):
    checked = compare(original, kernel, "(int,)")
    assert checked.difference is None and [reason in skipped for skipped in checked.skipped] == [True]


@pytest.mark.slow
def test_containers_pass_as_numbas_own(compare):
    def note(items, counts):
        items.append(len(counts))
        counts[-1] = 0.5
        return items

    assert compare(note, note, "(list[int], dict[int, float])", examples=10).returned == 10
