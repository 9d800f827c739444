"""A kernel may have been built where C's `long` has another width."""

import numpy as np
import pytest

from kernelyard.tasks.lowerings.python import sampling
from kernelyard.tasks.model.types import INT32, ArrayType
from support.compare import compiled


def seeded(function, *args):
    np.random.seed(1)
    return function(*args)


def test_legacy_random_integers_are_the_same_numbers():
    def draws(n):
        return np.random.permutation(n), np.random.randint(0, 2**31 - 1, n), np.random.poisson(3.0, n)

    np.testing.assert_array_equal(seeded(compiled(draws, "(int,)"), 9), seeded(draws, 9))


@pytest.mark.skipif(np.long().itemsize == 4, reason="it plays a build on Windows that runs elsewhere")
@pytest.mark.own_llvm
def test_they_are_narrowed_only_if_they_fit(monkeypatch):
    def draws(high):
        return np.random.randint(0, high, 9)

    monkeypatch.setattr(sampling.Call, "rehearse", lambda self, **_: ArrayType(INT32, 1, "C"))
    kernel = compiled(draws, "(int,)")
    np.testing.assert_array_equal(seeded(kernel, 2**31), seeded(draws, 2**31).astype(np.int32), strict=True)
    with pytest.raises(TypeError):
        seeded(kernel, 2**62)
