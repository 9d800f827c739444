import pytest

from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.guessing import Guesser, guess_signatures
from kernelyard.tasks.resolve.kernels import describe_kernel
from kernelyard.tasks.resolve.signatures import SignatureError

INTS, FLOATS = "int64[::1]", "float64[::1]"
PRELUDE = """
import collections
import numpy as np
Point = collections.namedtuple("Point", "x y")
NAMES, TABLE = ("a", "b"), {"a": 1}
def corner(m): return m[0, 0]
def pick(x, how): return x if how == "a" else 0
"""


@pytest.mark.parametrize(
    ("definition", "guess"),
    [
        ("f(a, b): return a * b", "(float, float)"),
        ("f(a, steps, tol=1e-3, how=abs): return a[0][1]", "(float64[:, ::1], int, float)"),
        ("f(v, at, last): return [v[at[i]] for i in range(last)]", "(float64[::1], int64[::1], int)"),
        ("f(t): a, b, c = t.shape", "(float64[:, :, ::1],)"),
        ("f(t): return t.transpose(0, 2, 1)", "(float64[:, :, ::1],)"),
        ("f(t):\n if t.ndim != 3: raise ValueError", "(float64[:, :, ::1],)"),
        ("f(t): assert t.ndim == 3", "(float64[:, :, ::1],)"),
        ("f(x, alpha): return np.exp(-alpha * x)", "(float64[::1], float)"),
        ("f(x): return np.exp(x) if x > 0 else 0.0", "(float,)"),
        ("f(bits): return bits >> 1", "(int,)"),
        ("f(grid): return corner(grid)", "(float64[:, ::1],)"),
        ("f(): return 1", "()"),
        ("f(x, mode): return x if mode == 'a' else -x", "(float, str)"),
        ("f(a, b, c): return a in ('x', 'y'), b != NAMES[0], c in NAMES", "(str, str, str)"),
        ("f(mode): return pick(0.5, how=mode)", "(str,)"),
        ("f(mode):\n match mode:\n  case 'a': return 1", "(str,)"),
        ("f(key, raw, name): return TABLE[key], raw == b'x', name.lower()", "(str, bytes, str)"),
        ("f(text): return sum(c == 'a' for c in text)", "(str,)"),
        ("f(words): return [w.upper() for w in words]", "(list[str],)"),
        ("f(flag, mask): return mask[0] is True if not flag else 0", "(bool, boolean[::1])"),
        ("f(a, b, c): a.append(1.0); b.add('a'); return c['k']", "(list[float], set[str], dict[str, float])"),
        ("f(v, bounds):\n low, high = bounds\n return v[low:high]", "(float64[::1], (int, int))"),
        ("f(pairs): return [a * b for a, b in pairs]", "(list[(float, float)],)"),
        ("f(graph, i): return graph[1][graph[0][i, 0], 0]", "((int64[:, ::1], float64[:, ::1]), int)"),
        ("f(p): return p.x + p.y", "(Point(float, float),)"),
        ("f(rng): return rng.normal()", "(Generator,)"),
        ("f(m, at):\n for row in m:\n  j = at[0]\n  row[j] = 0", "(float64[:, ::1], int64[::1])"),
        (
            "f(state, v, at):\n own = state + 1\n i = at[0] if own[0] & 1 else 0\n v[i] = 0",
            f"({INTS}, {FLOATS}, {INTS})",
        ),
        ("f(v): return v[v > 0].sum()", "(float64[::1],)"),
        ("f(how='a', w=None, unused=None, p=2): return np.exp(w[0] ** p)", "(str, float64[::1] | None, None, float)"),
        ("f(a, b):\n '''\n a : ndarray(int, ndim=2)\n b : bool, optional\n '''", "(int64[:, ::1], bool)"),
    ],
)
def test_the_likeliest_guess(module, definition, guess):
    subject = module(f"{PRELUDE}def {definition}")
    describer = Describer()
    assert guess_signatures(describe_kernel(describer, "m", "f", subject.f), describer.functions)[0] == guess


def test_callers_show_the_types(module):
    subject = module("""
        import numpy as np
        def half(x): return x / 2
        def f(row, out, how, g, scale): return g(scale)
        def caller(m: "float32[:, ::1]"):
            out = np.zeros((len(m), 2), dtype=np.int32)
            for i in range(len(m)):
                f(m[i], out, "a", half, scale=1)
        """)
    describer = Describer()
    f, *others = (describe_kernel(describer, "m", name, getattr(subject, name)) for name in ("f", "half", "caller"))
    guess = "(float32[::1], int32[:, ::1], str, function[m:half], float)"
    assert guess_signatures(f, describer.functions, others)[0] == guess


def test_only_an_unused_parameter_takes_after_its_namesake(module):
    subject = module("def f(data, other): return other\ndef g(data, other, i): return data[i] + other[i]")
    describer = Describer()
    f, g = (describe_kernel(describer, "m", name, getattr(subject, name)) for name in "fg")
    assert guess_signatures(f, describer.functions, [g])[0] == "(float64[::1], float)"


@pytest.mark.parametrize(("body", "reason"), [("g(1.0)", "`g` is called"), ("g.width", "the attribute `width`")])
def test_what_cannot_be_guessed_is_not(module, body, reason):
    describer = Describer()
    kernel = describe_kernel(describer, "m", "f", module(f"def f(g): return {body}").f)
    assert guess_signatures(kernel, describer.functions) == []
    with pytest.raises(SignatureError, match=reason):
        Guesser(describer.functions, [kernel]).guesses(kernel)
