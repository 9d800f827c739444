"""What a kernel leaves to NumPy's own Python, and the limits of NumPy's routines."""

import numpy as np
import pytest

from support.compare import agree, compiled, refusal
from support.tables import define

SIGNATURE = "(float64[:, :], int, str)"
MATRIX = np.arange(1.0, 7.0).reshape(2, 3)


def kernel(body):
    return define(f"import random\ndef kernel(a, n, text):\n    {body}\n")


@pytest.mark.parametrize(
    "expression",
    [
        "np.binary_repr(-n, width=8), np.base_repr(n, 3), np.array2string(a, precision=n), np.array_repr(a[0])",
        "np.fromstring(text, int, sep=','), np.frombuffer(text.encode(), np.uint8, n) + 1, a.tobytes(), a.tobytes('F')",
        "np.isscalar(text), np.isscalar([n]), np.isscalar(a), np.isscalar(a[0, 0]), np.iscomplexobj([1j * n] * n)",
    ],
)
def test_answers(expression):
    function = kernel(f"return {expression}")
    calls = [lambda a=a, n=n: (a, n, "1,20") for a, n in ((MATRIX, 2), (MATRIX.T, 3), (MATRIX[:, ::2], 9))]
    agree(compiled(function, SIGNATURE), function, *calls, rtol=1e-14, orders=True)


def test_refusals():
    assert "use its method `view`" in refusal(kernel("return np.frombuffer(a)"), SIGNATURE)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("np.put_along_axis(a[:, ::2], np.arange(n), 0, None)", ValueError),
        ("np.lib.stride_tricks.as_strided(a, (2,), (n,))", ValueError),
        ("np.nanquantile(a[:0], [0.1, 0.2])", ValueError),
        ("np.insert(a[0], [-2 * n, 0], 1)", IndexError),
        ("np.insert(np.ones(100 * n), np.arange(n).astype(np.int8), 1)", TypeError),
        ("random.getrandbits(500 * n)", OverflowError),
    ],
)
def test_no_except_catches_a_limit(statement, error):
    made = compiled(kernel(f"try:\n        return {statement}\n    except Exception:\n        return None"), SIGNATURE)
    with pytest.raises(error):
        made(MATRIX.copy(), 2, "")
