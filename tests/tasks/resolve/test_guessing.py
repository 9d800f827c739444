import pytest

from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.guessing import guess_signatures
from kernelyard.tasks.resolve.kernels import describe_kernel


@pytest.mark.parametrize(
    ("definition", "guess"),
    [
        ("f(a, b): return a * b", "(float, float)"),
        ("f(a, steps, tol=1e-3, how=abs): return a[0][1]", "(float64[:, ::1], int, float)"),
        ("f(v, at, last): return [v[at[i]] for i in range(last)]", "(float64[::1], int64[::1], int)"),
        ("f(t): a, b, c = t.shape", "(float64[:, :, ::1],)"),
        ("f(t): return t.transpose(0, 2, 1)", "(float64[:, :, ::1],)"),
        ("f(x, alpha): return np.exp(-alpha * x)", "(float64[::1], float)"),
        ("f(x): return np.exp(x) if x > 0 else 0.0", "(float,)"),
        ("f(bits): return bits >> 1", "(int,)"),
        ("f(grid): return corner(grid)", "(float64[:, ::1],)"),
        ("f(): return 1", "()"),
    ],
)
def test_the_likeliest_guess(module, definition, guess):
    subject = module(f"import numpy as np\ndef corner(m): return m[0, 0]\ndef {definition}")
    describer = Describer()
    assert guess_signatures(describe_kernel(describer, "m", "f", subject.f), describer.functions)[0] == guess
