"""Checks leave whole nests, and the slow copy is left to the calls that fail."""

import copy
import math

import numpy as np
import pytest

from kernelyard.tasks.dialects import flow
from kernelyard.tasks.dialects.array import WRAP
from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.ir.core import FALSE, Statement
from kernelyard.tasks.rewrite.clone import replace_statements
from support.compare import outcome, program, same

V, M = "float64[::1]", "float64[:, ::1]"


def _runs_cold(function, signature, call):
    """Whether the interpreter reaches a cold loop, each of which is made to raise."""

    def trap(s):
        failure = flow.Failure.of(LookupError, "cold")
        return [Statement(flow.CHECK, (FALSE,), failure), s] if flow.hints_of(s).cold else None

    made = program(function, signature)
    made.entry.region = replace_statements(made.entry.region, trap)
    return outcome(runnable(made), copy.deepcopy(call))[1] is LookupError


def left_in(function, signature):
    statements = program(function, signature).entry.region.walk()
    cold = {k for s in statements if flow.hints_of(s).cold for k in (s, *s.regions[0].walk())}
    looped = {k for s in statements if flow.repeats(s) and s not in cold for k in s.regions[0].walk()} - cold
    return [s.op for s in statements if s in looped and s.op in (flow.CHECK, WRAP)]


def upper_triangle(x, out):
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            out[i, j - i - 1] = x[j] - x[i + 1]


def guarded(x, w, out):
    for i in range(len(out)):
        for k in range(-2, len(w) - 2):
            if i + k < 0 or i + k >= len(x):
                continue
            out[i] += w[k + 2] * x[i + k]


def banded(x, h, out):
    for i in range(len(x)):
        for j in range(max(0, i - len(h) + 1), i + 1):
            out[i] += h[i - j] * x[j]


def optional(x, out, wanted):
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            total += x[j]
            if wanted:
                out[i] = total
    return total


def lengths(a, out):
    for i in range(len(a)):
        total = 0.0
        for k in range(a.shape[1]):
            total += a[i, k] * a[i, k]
        out[i] = math.sqrt(total)


X = np.arange(6.0)
#: Each has its signature, a call that just fits, and one that fails part of the way.
CASES = {
    upper_triangle: (f"({V}, {M})", (X, np.zeros((5, 5))), (X, np.zeros((4, 5)))),
    guarded: (f"({V}, {V}, {V})", (X, X[:5], np.zeros(9)), None),
    banded: (f"({V}, {V}, {V})", (X, X[:2], np.zeros(6)), (X, X[:2], np.zeros(5))),
    optional: (f"({V}, {V}, bool)", (X, np.zeros(0), False), (X, np.zeros(3), True)),
    lengths: (f"({M}, {V})", (X.reshape(3, 2) - 2, np.zeros(3)), (X.reshape(3, 2), np.zeros(2))),
}


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_no_check_stays(function):
    signature, fitting, failing = CASES[function]
    assert left_in(function, signature) == []
    same(function, signature, fitting, *([failing] if failing else []))
    assert not _runs_cold(function, signature, fitting)
    assert failing is None or _runs_cold(function, signature, failing)


def test_an_index_that_may_be_negative_still_wraps():
    def shifted(a, out, by):
        for i in range(len(a)):
            for j in range(a.shape[1]):
                out[i, j] = a[i - by, j - 1]

    a = np.arange(12.0).reshape(3, 4)
    same(shifted, None, *((a, np.zeros((3, 4)), by) for by in (0, 1, 3, 4, -1, 2**63 - 1, -(2**62))))


def test_a_sum_that_may_be_negative_keeps_its_check():
    def signed(a, b):
        total = 0.0
        for k in range(len(a)):
            total += a[k] * b[k]
        return math.sqrt(total)

    same(signed, None, (X, X), (X, -X))
