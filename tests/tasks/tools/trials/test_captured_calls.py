import pickle

import numpy as np
import pytest

from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.tools.trials.captured_calls import Call
from kernelyard.tasks.tools.trials.coercion import bind, fit

GRID = np.arange(24.0).reshape(4, 6)


def again(*values):
    return pickle.loads(pickle.dumps(Call.of(values))).values()


@pytest.mark.parametrize(
    "array",
    [GRID, GRID.T, GRID[::-1, 1::2], GRID[:0], np.array(2.5), np.broadcast_to(GRID[1], (3, 6)), GRID.astype(">i2")],
    ids=["C", "Fortran", "strided", "empty", "0-d", "broadcast", "swapped"],
)
def test_an_array_comes_back_as_it_was(array):
    (copy,) = again(array)
    np.testing.assert_array_equal(copy, array, strict=True)
    assert copy.flags.writeable == array.flags.writeable
    assert copy.strides == array.strides or not array.size
    assert not np.shares_memory(copy, array)


def test_arrays_overlap_as_they_did():
    line, other = np.arange(6.0), np.zeros(3)
    head, (tail, number), same, twice = again(line[:4], (line[2:], np.float32(1)), other, other)
    head[3] = -1
    assert tail.tolist() == [2, -1, 4, 5]
    assert same is twice
    assert type(number) is np.float32


def test_a_call_is_not_changed_by_what_happens_to_its_arrays():
    line = np.ones(3)
    call = Call.of((line, 7, (None, 0.5)))
    line[:] = 5
    call.values()[0][:] = 9
    assert call.values()[0].tolist() == [1, 1, 1]
    assert (call.size, call.describe()) == (24, "(float64[3], 7, (None, 0.5))")


def kernel(x, n=3, *, scale=1.0):
    return x * n * scale


def fitted(signature, *values):
    return fit(Call.of(values), parse_signature(signature), kernel)


@pytest.mark.parametrize(
    ("signature", "value", "expected", "exact"),
    [
        ("(float64[:, ::1],)", GRID, GRID, True),
        ("(float64[:, :],)", GRID[:, ::2], GRID[:, ::2], True),
        ("(float64[::1, :],)", GRID, np.asfortranarray(GRID), False),
        ("(float32[:, ::1],)", GRID.T, GRID.T.astype("f4", "C"), False),
        ("(uint8[::1],)", np.array([0, 255]), np.array([0, 255], "u1"), False),
        ("(float,)", 2.5, 2.5, True),
        ("(float,)", np.float64(2.5), 2.5, False),
        ("(float32,)", 2, np.float32(2), False),
        ("((int, None),)", (1, None), (1, None), True),
    ],
)
def test_arguments_take_the_types_of_a_signature(signature, value, expected, exact):
    found = fitted(signature, value, 3, 1.0)
    (actual,) = found.call.values()
    assert (type(actual), found.exact) == (type(expected), exact)
    np.testing.assert_array_equal(actual, expected, strict=True)
    assert getattr(actual, "strides", None) == getattr(expected, "strides", None)


@pytest.mark.parametrize(
    ("signature", "values"),
    [
        ("(int64[:, ::1],)", (GRID,)),
        ("(float64[::1],)", (GRID,)),
        ("(uint8[::1],)", (np.array([256]),)),
        ("(uint8,)", (-1,)),
        ("(int,)", (2**70,)),
        ("(None,)", (0,)),
        ("(float,)", (1.0, 4, 1.0)),
        ("(float, int)", (1.0,)),
    ],
)
def test_what_would_change_the_call_does_not_fit(signature, values):
    assert fitted(signature, *values) is None


def test_keyword_only_parameters_are_passed_by_name():
    assert bind(kernel, (1, 2, 0.5)) == ((1, 2), {"scale": 0.5})
    assert bind(kernel, (1,)) == ((1,), {})
