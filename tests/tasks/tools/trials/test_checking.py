"""The comparison itself, with a Python function standing in for the kernel."""

import contextlib

import numpy as np
import pytest

from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.resolve.declared import spell_value
from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.tools.trials import checking
from kernelyard.tasks.tools.trials.random_arguments import generate


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.setattr(checking, "note_progress", lambda doing: None)

    def run(original, kernel, signature, group="numpy", examples=20):
        subject = checking.Subject(None, "", "f", parse_signature(signature), GROUPS[group])
        return checking.Trial(subject, kernel, original, [], examples).run()

    return run


def test_random_arguments_have_exactly_the_signature():
    signature = parse_signature("(f4[::1, :], i1[:], u8[()], (bool, c8, None), complex, u1, b1[:, :, ::1])")
    calls = [call.values() for call in generate(signature, 30, extremes=True)]
    large = [values for values in calls if min(values[0].shape) > 1 and len(values[1]) > 1]
    assert large and all(parse_signature(spell_value(values)) == signature for values in large)
    assert any(np.isnan(values[0]).any() for values in calls) and any(values[1].size == 0 for values in calls)


def test_the_smallest_input_is_reported(compare):
    found = compare(lambda v, n: v.sum() + n, lambda v, n: v[:2].sum() + n, "(int64[::1], int)").difference
    assert found.arguments == "v=array([0, 0, 1]), n=0"
    assert found.message == "the result is np.int64(1) in the original, and np.int64(0) in the kernel"


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda v: (v + 1).astype(np.float32), "is float64[1] in the original, and float32[1] in the kernel"),
        (lambda v: (v + 1) * (1 + 1e-6), "the result[0] is 1.0 in the original, and 1.000001"),
        (lambda v: np.add(v, 1, out=v), "afterwards, v[0] is 0.0 in the original, and 1.0 in the kernel"),
        (lambda v: v[99], "and the kernel raises IndexError"),
        (lambda v: None, "and None in the kernel"),
    ],
)
def test_kinds_of_difference(compare, kernel, message):
    assert message in compare(lambda v: v + 1, kernel, "(float64[::1],)").difference.message


def test_exceptions_must_be_of_one_type(compare):
    assert compare(lambda n: 1 // 0, lambda n: n % 0, "(int,)") == checking.CheckResult(0, 20, {}, None)
    assert "raises IndexError" in compare(lambda n: 1 // 0, lambda n: [][n], "(int,)").difference.message


def test_an_int_that_overflows_is_undefined_only_where_it_is_not_checked(compare):
    original, kernel = lambda n: (0, int(n) * 2**62), lambda n: (0, (int(n) * 2**62 + 2**63) % 2**64 - 2**63)
    assert compare(original, kernel, "(int,)").difference
    assert compare(original, kernel, "(int,)", group="fast").difference is None


def test_rounding_is_no_difference(compare):
    assert compare(lambda v: v.sum(), lambda v: v[::-1].sum(), "(float32[:],)").returned == 20


def spin(n):
    while n >= 0:
        pass
    return n


@pytest.mark.parametrize(
    ("original", "kernel", "signature", "reason"),
    [
        (lambda x: x + 1e6 - 1e6 - x, lambda x: 0.0, "(float,)", "last digits"),
        (lambda n: np.empty(2), lambda n: np.full(2, 7.5), "(int,)", "has not written"),
        (lambda n: np.zeros(2**31), lambda n: n, "(int,)", "out of memory"),
        (spin, lambda n: n, "(int,)", "took too long"),
    ],
)
def test_inputs_that_prove_nothing_are_counted_apart(compare, original, kernel, signature, reason):
    checked = compare(original, kernel, signature, examples=1)
    assert checked.difference is None and checked.returned == 0
    assert [reason in skipped for skipped in checked.skipped] == [True]


@pytest.mark.parametrize(
    ("original", "undefined"),
    [
        (lambda x: np.searchsorted(np.array([3.0, 1.0]), x), True),
        (lambda x: np.array([3.0, 1.0]).searchsorted(x, sorter=[1, 0]), False),
        (lambda x: np.searchsorted(np.array([3.0, 1.0]), x, sorter=[1, 0]), False),
        (lambda x: np.searchsorted(np.array([1.0, 3.0, np.nan]), x), False),
    ],
)
def test_only_a_search_of_an_unsorted_array_has_no_answer(compare, original, undefined):
    checked = compare(original, lambda x: np.intp(9), "(float,)", examples=1)
    assert (checked.difference is None, "the answer is undefined" in checked.skipped) == (undefined, undefined)


def test_a_huge_result_is_not_compared_where_no_limit_holds(compare, monkeypatch):
    monkeypatch.setattr(checking, "memory_allowance", lambda size: contextlib.nullcontext())
    monkeypatch.setattr(checking, "_GENERATED_BYTES", 1000)
    checked = compare(lambda n: np.zeros(200), lambda n: n, "(int,)", examples=1)
    assert checked.skipped == {"the original ran out of memory or stack": 1}


def test_an_unchecked_kernel_is_never_given_a_bad_index(compare):
    calls = []
    checked = compare(lambda v: v[50], calls.append, "(float64[::1],)", group="fast")
    assert not calls and checked.skipped == {"the answer is undefined": 20}


def positive(v):
    return [i for i in range(len(v)) if v[i] > 0]


@pytest.mark.parametrize(
    ("original", "kernel", "message"),
    [
        (lambda v: np.array(positive(v)), lambda v: np.array(positive(v), float), "int64[1] in the original"),
        (lambda v: np.full(1, sum(0 * v.view("u1"))), lambda v: np.zeros(1, int), "uint8[1] in the original"),
        (lambda v: np.array(positive(v)), lambda v: np.array(positive(v), int), "float64[0] in the original"),
        (lambda v: sum(v), lambda v: v.sum(), "is 0 in the original, and np.float64(0.0) in the kernel"),
        (lambda v: len(v) > 1, lambda v: np.bool_(len(v) > 1), "and np.False_ in the kernel"),
        (lambda v: np.zeros(0), lambda v: np.zeros(0, int), "float64[0] in the original, and int64[0]"),
        (lambda v: np.array([], dtype=float), lambda v: np.zeros(0, int), "float64[0] in the original, and int64[0]"),
        (lambda v: (np.array([]), 1), lambda v: (np.zeros(0, int), 2), "in the kernel"),
        (lambda v: (v, v > 0), lambda v: (v, 1.0 * (v > 0)), "the result[1] is bool"),
    ],
)
def test_another_type_is_a_difference(compare, original, kernel, message):
    assert message in compare(original, kernel, "(float64[::1],)").difference.message


def test_numpy_scalars_are_tried_for_pythons(compare):
    found = compare(lambda a, k: a * k, lambda a, k: a * int(k), "(uint8[::1], int)").difference
    assert "k=np.int64(" in found.arguments and "in the original, and uint8[" in found.message


def mark(m):
    m.ravel()[:1] = 99


def test_other_layouts_are_tried(compare):
    def through_a_copy(m):
        mark(copy := np.ascontiguousarray(m))
        m[...] = copy

    assert "with strides" in compare(mark, through_a_copy, "(float64[:, ::1],)").difference.arguments


@pytest.mark.parametrize("damage", [False, True])
def test_a_refusal_of_another_form_must_change_nothing(compare, damage):
    def refusing(m):
        if m.flags.c_contiguous:
            return mark(m)
        m += damage
        raise TypeError("add the signature")

    found = compare(mark, refusing, "(float64[:, ::1],)").difference
    assert "the call is refused, but afterwards, m" in found.message if damage else found is None
