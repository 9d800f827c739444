"""From a workload's calls, and from made-up arguments, to the operands of a ufunc and back."""

import numpy as np

from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.tools.trials.ufunc_operands import Operands

WEIGHED = Operands("(n),()->(n)", parse_signature("(float32[:], float64[:], float64[:])"))


def test_a_call_of_the_ufunc_gets_its_outputs_and_dtypes():
    given = WEIGHED.of_call([np.eye(3), 2])
    assert [(x.shape, x.dtype.char) for x in given] == [((3, 3), "f"), ((), "d"), ((3, 3), "d")]
    WEIGHED.in_python(lambda x, w, out: np.multiply(x, w[0], out=out))(*given)
    assert given[2].tolist() == (2 * np.eye(3)).tolist()


def test_a_call_of_the_core_is_one_of_the_ufunc():
    assert [x.shape for x in WEIGHED.of_call([np.ones(3), np.ones(1), np.ones(3)])] == [(3,), (), (3,)]


def test_calls_that_do_not_fit():
    for values in [np.ones(3)], [1.0, 1.0], [np.ones(3), 1j], [np.ones(3), 1, np.ones(4)]:
        assert WEIGHED.of_call(values) is None


def test_made_up_arguments_take_the_layouts_shapes():
    x = np.ones(4)
    made = WEIGHED.conformed([x, np.ones(0), x])
    assert [each.shape for each in made] == [(4,), (1,), (4,)]
    assert not np.shares_memory(made[0], made[2])
