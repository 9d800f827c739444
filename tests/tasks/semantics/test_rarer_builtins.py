"""Builtins, methods and functions of the standard library that kernels seldom use."""

import cmath
import math
import time
from collections import Counter

from support.compare import same
from support.snippets import snippet


def test_ranges_and_slices():
    code = "r = range(1, 12, 2)\n[r[i:j:n] for i in (None, -9, 1) for j in (None, -1, 20)], slice(n, 9).indices(4)"
    snippet(code, "n = 2", "n = -1", "n = 0")


def test_methods_by_way_of_their_class():
    snippet("list.append(v, n)\nint.bit_length(n), getattr(v, 'size', n), v == (1, n), v != n", "v, n = [1], 5")


def test_iterators_in_a_list_that_is_widened():
    snippet("dict(reversed(pair) for pair in enumerate(v))", "v = [1.5, 2.5]")


def test_those_left_to_python():
    def rare(v, z):
        numbers = math.fsum(x / 10 for x in v), math.dist(v, v[::-1]), cmath.log10(z), cmath.log(z, 2)
        return numbers, len(v).to_bytes(2, "big"), v[0].hex(), time.monotonic() <= time.monotonic()

    same(rare, None, ([1.0, 2.0, 7.0], 1 + 2j), ([1.0], 0j), rtol=1e-15)


def test_counters_as_multisets():
    def multisets(v):
        first, second = Counter(v), Counter(v[1:] * 2)
        return first & second, first | second, list(first.elements())

    same(multisets, None, ([4, 1, 4, 4, 2],))
