"""Containers take one NaN object to equal itself. A kernel has no such identity, and raises where it would matter."""

import itertools
import math

import pytest

from support.compare import compiled


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, m, n: (x, m) == (y, n),
        lambda x, y, m, n: (m, (x,)) != (n, (y,)) if m == n else True,
        lambda x, y, m, n: (x, m) < (y, n),
        lambda x, y, m, n: [x, m] >= [y, n],
        lambda x, y, m, n: [x] * m == [y] * n,
        lambda x, y, m, n: [x] * m < [y] * n,
        lambda x, y, m, n: (x, m) in [(y, n), (0.0, 0)],
        lambda x, y, m, n: {m: x} == {n: y},
        lambda x, y, m, n: (m, x) in {n: y}.items(),
    ],
)
def test_it_raises_only_if_identity_decides(function):
    kernel = compiled(function, "(float, float, int, int)")
    for x, y, m, n in itertools.product((1.0, math.nan), (1.0, math.nan), (1, 2), (1, 2)):
        answers = {function(x, y, m, n), function(x, float(str(y)), m, n)}
        if len(answers) == 1:
            assert kernel(x, y, m, n) is answers.pop()
        else:
            with pytest.raises(ValueError, match="identity"):
                kernel(x, y, m, n)
