"""A name in a nested function or a generator means what it does in Python, or the kernel is refused."""

import numpy as np
import pytest

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.resolve.describe import Describer
from support.compare import refusal, same

size = 5
TABLE = np.arange(4.0)


def test_an_assignment_in_a_default_is_one_of_the_enclosing_function():
    def kernel(n):
        count = 1
        for _ in range(n):

            def step(by=(count := count + 3), *, scale=(last := n)):
                return by * scale

        if n > 1:
            pick = lambda chosen=(first := 7): chosen  # noqa: E731, F841
        return count, last, first

    same(kernel, None, (0,), (1,), (2,))


def test_a_generator_runs_after_the_other_arguments_of_its_call():
    def kernel(n):
        items, seen = [1, 2, 3, n], n
        total = sum((item for item in items), items.pop())
        least = min((item for item in items if item > n), default=items.pop())
        return total, least, sum(((seen := item) for item in items), seen), max(k for k in (n, seen))

    same(kernel, None, (0,), (2,), (7,))


def test_a_global_is_not_taken_for_a_parameter_of_its_name():
    def kernel(size):
        def inner():
            global size
            return size

        return inner()

    assert "`size` is also a parameter" in refusal(kernel, "(int,)")


def test_a_global_is_not_taken_for_a_cell_of_its_name():
    size = 1

    def kernel():
        def inner():
            global size
            return size

        return inner() + size

    with pytest.raises(CompileError, match="both a global and a closure cell called `size`"):
        Describer().describe(kernel)


def test_the_shape_of_an_array_from_outside_cannot_be_set():
    def of_enclosing(n):
        made = np.zeros(4)

        def fold():
            made.shape = (2, n)

        fold()
        return made

    def of_global(n):
        first = TABLE[0]
        TABLE.shape = (2, n)
        return first

    for kernel in (of_enclosing, of_global):
        assert "`.shape =` is supported only for an array that this function made" in refusal(kernel, "(int,)")
