"""Places where a compiler that thinks like C, or like Numba, gives an answer that is not NumPy's."""

import numpy as np
import pytest

from support.compare import compiled
from support.snippets import snippet, snippet_program

SCALARS = {
    "a CRC's loop gives its other values too": (
        "last = c\nfor _ in range(8):\n  last = c\n  c = c >> 1 ^ np.uint32(0xEDB88320) if c & 1 else c >> 1\nc, last",
        "c = np.uint32(3)",
        "c = np.uint32(200)",
    ),
    "a loop with two conditions heeds its counter's limit on every trip": (
        "b = np.zeros(m)\nfor i in range(len(a)):\n  s, steps = abs(int(a[i])) % 1000, 0\n  while True:\n"
        "    if not (s > 1 and steps < m): break\n    s = 3 * s + 1 if s % 2 else s // 2 + steps % 2\n    steps += 1\n"
        "  a[i] = steps\nb",
        "a, m = np.arange(10), 11",
    ),
    "so it does where the step is a variable": (
        "b, step, steps = np.zeros(m), 1 if m >= 0 else -1, 0\nwhile s > 1 and steps < m:\n"
        "  s = 3 * s + 1 if s % 2 else s // 2\n  steps += step\nsteps, b",
        "s, m = 27, 11",
    ),
    "a star takes the items that are there at the time": (
        "a = list(range(n))\n[*a, a.pop()], len((*a, a.pop())), max(*(n, 1), a.pop())",
        "n = 5",
    ),
    "a star takes the items that are there before a generator runs": (
        "a = list(range(n))\ndef drain():\n  while a:\n    yield a.pop()\ng = drain()\n[*a, [x for x in g][0]]",
        "n = 3",
    ),
    "the cause of an exception is evaluated": (
        "a = [n]\ntry:\n  raise ValueError from KeyError(a.pop())\nexcept ValueError:\n  pass\nlen(a)",
        "n = 3",
    ),
    "a star is expanded before the keywords, unless it is alone": (
        "a = list(range(n))\nf, g = (lambda x, y, z, k: z + k), (lambda x, k: x + k)\nb = a.copy()\n"
        "f(7, *a, k=a.pop()), g(*b, k=b.pop())",
        "n = 2",
    ),
    "a star or extend takes a view of a dict": (
        "d, a = {1: n, n: 3}, [0]\na.extend(d.values())\na, [*d.keys(), len(d)], (*d.items(),)",
        "n = 2",
    ),
    "arrays of indices are columns, which ravel copies": (
        "i, j = np.nonzero(m)[0], np.unravel_index(m[0], (4, 2))[1]\ni.ravel()[0] = j.ravel()[0] = 9\ni, j",
        "m = np.arange(6).reshape(2, 3)",
    ),
    "division rounds down": ("a // b, a % b, divmod(-a, b)", "a, b = 23, -4", "a, b = -23, -4", "a, b = 0, 3"),
    "float division rounds down": ("a // b, a % b", "a, b = 7.5, -2.0", "a, b = -6.0, 3.0", "a, b = 1.0, inf"),
    "python numbers raise on zero": ("a // b", "a, b = 3, 0", "a, b = 3.0, 0.0"),
    "true division raises on zero": ("a / b", "a, b = 3, 0", "a, b = 3.0, -0.0", "a, b = 2**53 + 1, 3"),
    "elements do not raise on zero": ("v[0] // v[1], v[0] % v[1], v[0] / v[1]", "v = np.array([4, 0])"),
    "the lowest int over minus one": ("v[0] // v[1], v[0] % v[1]", "v = np.array([-(2**63), -1])"),
    "narrow products wrap": ("v[0] * v[1] // 3", "v = np.array([90_001, 80_001], np.int32)"),
    "uint64 stays exact beside a literal": ("v[0] + 1, v[0] - 1", "v = np.array([2**64 - 3], np.uint64)"),
    "uint64 compares exactly with int64": ("a > b, a == b", "a, b = np.uint64(2**63), np.int64(2**63 - 1)"),
    "ints compare exactly with floats": ("a == b, a > b", "a, b = 2**53 + 1, 2.0**53"),
    "so do literals past 64 bits": (
        "x == 2**64 + 1, x < 2**64 + 1, 2**64 - 1 >= x, x >= 2**64, x < 10**400, -(10**400) < x, x + 0j != 2**64 + 1",
        *("x = 2.0**64", "x = 2.0**65", "x = 1.5", "x = inf", "x = -inf", "x = nan"),
    ),
    "a literal must fit the element": (
        "v[0] + k",
        "v, k = np.ones(1, np.int8), 128",
        "v, k = np.ones(1, np.int8), 127",
    ),
    "a stored int must fit": ("v[0] = k", "v, k = np.ones(2, np.uint8), 256", "v, k = np.ones(2, np.uint8), -1"),
    "halves round to even": ("round(x), round(-x), int(-x), math.floor(-x), math.ceil(x)", "x = 2.5", "x = 3.5"),
    "nan and infinity are no ints": ("int(x)", "x = nan", "x = -inf", "x = -0.9"),
    "math raises outside its domain": ("math.sqrt(x), math.log(x)", "x = -1.0", "x = 0.0", "x = 1.0", "x = nan"),
    "math raises on overflow": ("math.exp(x)", "x = 1000.0", "x = -1000.0", "x = inf"),
    "a product is rounded before the sum": ("a * b + c", "a, b, c = 1 + 2.0**-28, 1 - 2.0**-28, -1.0"),
    "min and max keep the first of unordered values": (
        "min(a, b), max(a, b), min(b, a), max(b, a)",
        *("a, b = nan, 1.0", "a, b = 0.0, -0.0"),
    ),
    "shifts past the width": ("a << k, a >> k", "a, k = np.int32(-5), 40", "a, k = np.int32(-5), 31"),
    "negative shifts raise": ("a >> k", "a, k = 5, -1", "a, k = -5, 200"),
    "bools add as ints in python only": ("a + a, b + b", "a, b = True, np.True_"),
}

LOOPS = {
    "a literal zero takes the elements' type": (
        "bits = 0\nfor word in v:\n    bits |= word\nbits",
        "v = np.array([2**63, 2**54 + 1, 2], np.uint64)",
    ),
    "a float32 total stays float32": (
        "s = 0.0\nfor i in range(v.size):\n    s += v[i]\ns",
        "v = np.array([2**25, 2, 2, 2, 2, 2], np.float32)",
    ),
    "a counter is unbound after no trips": ("for i in range(n):\n    pass\ni", "n = 0", "n = 4"),
    "writes before a raise are kept": (
        "for i in range(len(v)):\n    if v[i] > 2:\n        raise KeyError('large')\n    v[i] = -v[i]",
        "v = np.arange(1.0, 6.0)",
    ),
    "writes before a bad index are kept": ("for i in range(n):\n    v[i] = i", "v, n = np.zeros(40), 41"),
    "aliased arguments are not vectorised apart": (
        "for i in range(len(b)):\n    b[i] = 2 * a[i] + 1",
        "whole = np.zeros(50); a, b = whole[:-1], whole[1:]",
    ),
    "an index that passes zero wraps": (
        "for i in range(len(v)):\n    w[i] = v[i - 2]",
        "v, w = np.arange(9), np.zeros(9)",
    ),
}

ARRAYS = {
    "slices clamp": (
        "v[n:-n:-3], v[-3:1:-2], v[2:5:-1], v[n:], v[-n:2]",
        "v, n = np.arange(8), 99",
        "v, n = np.arange(8), 0",
    ),
    "a slice's items may turn out to be None": (
        "k = None if n == 0 else n\nv[k:], v[:k], v[::k], v[k::-1], v[:k:-2], v[k:k:k], v[k : n + 1], list(v)[:k]",
        *("v, n = np.arange(8), 0", "v, n = np.arange(8), 3", "v, n = np.arange(8), -2", "v, n = np.arange(0), 0"),
    ),
    "so may a grid's": (
        "k = None if n == 0 else n\n"
        "np.mgrid[0:5:k], np.mgrid[k:5], np.mgrid[2:k], np.mgrid[k:1:3j], np.mgrid[0:5:k, k:4], np.ogrid[k:5:k, :0.5]",
        *("n = 0", "n = 3", "n = 1"),
    ),
    "a step of zero": ("v[::n]", "v, n = np.arange(8), 0", "v, n = np.arange(8), -(2**63)"),
    "negative powers of ints raise": ("v ** k", "v, k = np.arange(1, 4), -2", "v, k = np.arange(1, 4), 3"),
    "bytes wrap beside a literal": ("v + 200", "v = np.array([0, 56, 255], np.uint8)"),
    "narrow sums widen": ("np.sum(v), v.cumsum(), v.prod()", "v = np.array([127, 127, 3], np.int8)"),
    "axis sums widen": ("m.sum(axis=-1)", "m = np.full((3, 4), 2**30 + 1, np.int32)"),
    "a python float does not widen float32": ("k * v", "v, k = np.array([0.1, 3e38], np.float32), 3.3"),
    "a numpy float does": ("k * v", "v, k = np.array([0.1, 3e38], np.float32), np.float64(3.3)"),
    "an empty array has no minimum": ("np.min(v)", "v = np.ones(0)", "v = np.array([1.0, nan, 0.0])"),
    "an empty array's mean is nan": ("np.mean(v)", "v = np.ones(0)"),
    "a copy onto itself reads first": ("v[3:] = v[:-3]", "v = np.arange(40.0)"),
    "an update from itself reads first": ("v[1:] -= v[:-1]", "v = np.arange(40) ** 2"),
    "an update from its transpose reads first": ("m += m.T", "m = np.arange(25).reshape(5, 5)"),
    "an update from its own row reads first": ("m /= m[0]", "m = np.arange(1.0, 13.0).reshape(3, 4)"),
    "a repeated index updates once": ("v[at] += 10", "v, at = np.arange(5), np.array([1, -4, 1, 3])"),
    "shapes must broadcast": ("a * b", "a, b = np.ones(2), np.ones(5)", "a, b = np.ones(1), np.arange(5.0)"),
    "one element fills a slice": ("v[:-1] = w", "v, w = np.zeros(5), np.ones(1)", "v, w = np.zeros(5), np.ones(5)"),
    "a later write does not reach an earlier result": ("t = v + 1\nv[0] = 9\nt * 2", "v = np.arange(4)"),
}

READ_ONLY = "v = np.broadcast_to(np.arange(3.0), 3)"
ODD_ARGUMENTS = {
    "read only": ("v[1] - v[-1]", READ_ONLY),
    "written though read only": ("v[1] = 0.0", READ_ONLY),
    "byte swapped": ("v[0] = v[1] * v[2]\nv[1]", "v = np.arange(1.0, 4.0).astype(np.dtype(float).newbyteorder())"),
    "unaligned": ("v[0] = v[1] + 2\nv[0]", "v = np.zeros(25, np.uint8)[1:].view(float)"),
    "one element with any stride": ("v[0] + v[-1]", "v = np.arange(9.0)[4::100]"),
}


@pytest.mark.parametrize("name", [*SCALARS, *LOOPS, *ARRAYS])
def test_trap(name):
    snippet(*(SCALARS | LOOPS | ARRAYS)[name])


@pytest.mark.parametrize("name", ODD_ARGUMENTS)
def test_odd_argument(name):
    snippet(*ODD_ARGUMENTS[name], signature="(float64[:],)")


def kernel_for(code, call, signature):
    return compiled(snippet_program(code, call).function(), signature)


def test_a_long_float32_sum_does_not_drift():
    total = kernel_for("v.sum()", "v = 0", "(float32[::1],)")(np.full(300_000, 0.3, np.float32))
    assert total.dtype == np.float32
    assert total == pytest.approx(300_000 * float(np.float32(0.3)), rel=1e-6)


def test_a_float_cannot_be_added_into_ints():
    v = np.arange(3)
    with pytest.raises(TypeError):
        kernel_for("v += x", "v, x = 0, 0", "(int64[:], float)")(v, 0.5)
    assert v.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "code", ["a + b", "a * b", "-a - b", "a << b", "a ** b", "(-a - 1) // (1 - b)", "abs(-a - b + 1)"]
)
def test_python_ints_raise_past_64_bits(code):
    with pytest.raises(OverflowError):
        kernel_for(code, "a, b = 0, 0", "(int, int)")(2**63 - 1, 2)


@pytest.mark.parametrize("code", ["[k for k in range(a, a + 2)]", "[k for k, _ in enumerate((7, 8), a)]"])
def test_a_count_cannot_start_past_64_bits(code):
    kernel = kernel_for(code, "a = 0", "(uint64,)")
    assert kernel(np.uint64(5)) == [5, 6]
    with pytest.raises(OverflowError):
        kernel(np.uint64(2**63 + 5))
    with pytest.raises(OverflowError):
        kernel_for(f"a = 2**64\n{code}", "unused = 0", "()")()
