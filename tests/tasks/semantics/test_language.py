"""Statements, calls and constants, in kernels without whole-array work."""

import collections
import functools
import math

import numpy as np
import pytest

from support.compare import compiled, same

Options = collections.namedtuple("Options", "scale steps")
OPTIONS = Options(0.5, 3)
WEIGHTS = np.array([[1, 2, 3], [4, 5, 6]], np.int16)
PRIMES = (2, 3, 5, 7)


class Diverged(ArithmeticError):
    pass


def test_loops_with_else_break_and_continue():
    def search(v, wanted):
        skipped = 0
        for i, value in enumerate(v):  # noqa: B007
            if value < 0:
                skipped += 1
                continue
            if value == wanted:
                break
        else:
            i = -1
        while skipped > 1:
            skipped //= 2
            if skipped == 3:
                break
        else:
            return i, -skipped
        return i, skipped

    same(search, None, (np.array([1, -2, 3]), 3), (np.array([-1] * 7), 3), (np.arange(0), 0))


def test_a_return_from_nested_loops():
    def find(m, wanted):
        for i in range(m.shape[0]):
            row = m[i].copy()
            for j in reversed(range(len(row))):
                if row[j] == wanted:
                    return i, j
        return None

    same(find, None, (np.eye(3), 1.0), (np.eye(3), 2.0))


def test_ranges():
    def visit(start, stop, step):
        count = last = 0
        for i in range(start, stop, step):
            count += 1
            last = i
            i = 0
        return count, last

    top = 2**63 - 1
    same(
        visit, None, (0, 10, 3), (10, 0, -4), (3, 3, 1), (0, 5, 0), (top - 5, top, 4), (-top, top, top), (0, -top, -top)
    )


def test_zip_stops_at_the_shortest_and_sees_writes():
    def accumulate(a, b):
        total = 0.0
        for i, (x, y) in enumerate(zip(a, reversed(b), strict=False), 1):
            total += i * x * y
            a[i % len(a)] += 1
        return total

    same(accumulate, None, (np.arange(5.0), np.arange(3.0)), (np.arange(2.0), np.arange(4.0)))


def test_tuples():
    def shuffle(pair, x):
        (a, b), c = pair, x
        a, b = b, a + b
        first, *rest = (a, b, c)
        whole = (*pair, c)[1:] + pair[::-1]
        return first, rest[-1], whole[1:], len(whole), pair == (1, 2), c in PRIMES, PRIMES[x], pair < (a, b)

    same(shuffle, None, ((1, 2), 3), ((5, -9), -4), ((0, 0), 4))


def test_a_loop_over_a_tuple_of_mixed_types():
    def total(items):
        result = 0.0
        for item in items:
            result += item
        return result

    same(total, None, ((1, 2.5, True),))


def test_conditions_stop_early():
    def guard(v, i):
        return 0 <= i < len(v) and v[i] > 0.0 and 1 / i < 1, not (i or len(v)), (j := i + 1) * j

    kernel = compiled(guard, "(float64[:], int)")
    for arguments in (np.ones(3), 2), (np.ones(3), 7), (np.zeros(3), 0), (np.ones(0), 0):
        assert kernel(*arguments) == guard(*arguments)


def test_operands_are_evaluated_left_to_right():
    def bump(v):
        v[0] += 1
        return v[0]

    def order(v):
        v[bump(v)] = v[0] * 10 + bump(v) - v[0]
        v[bump(v)] += bump(v)
        return bump(v), v[0], bump(v)

    same(order, None, (np.zeros(8, int),))


def test_none_defaults():
    def scale(v, out=None, factor=2):
        if out is None:
            out = np.empty_like(v)
        for i in range(len(v)):
            out[i] = factor * v[i]
        return out

    same(scale, None, (np.arange(3.0),))
    same(scale, None, (np.arange(3.0), None, 0.5))
    same(scale, None, (np.arange(3.0), np.zeros(3, np.float32)))


def test_a_variable_that_starts_as_none():
    def smallest(v):
        best = None
        for value in v:
            if best is None or value < best:
                best = value
        return best

    same(smallest, None, (np.array([3.0, 1.0, 2.0]),), (np.ones(0),))


def test_keywords_defaults_and_functions_as_arguments():
    def integrate(f, low=0.0, high=1.0, *, panels=4, args=()):
        width = (high - low) / panels
        total = 0.0
        for i in range(panels):
            total += f(low + (i + 0.5) * width, *args)
        return total * width

    def line(x, slope, offset=1):
        return slope * x + offset

    steep = functools.partial(line, slope=8)

    def areas(k):
        return (
            integrate(math.sqrt, high=4.0),
            integrate(lambda x: k * x, panels=k),
            integrate(line, args=(k, 2.0)),
            integrate(steep),
        )

    same(areas, None, (3,), (0,))


def test_a_closure_sees_later_assignments():
    def late(n):
        def step(by=n):
            return by * n

        total = step()
        for _ in range(3):
            n += 1
            total += step()
        return total

    same(late, None, (2,))


def test_recursion():
    def is_even(n):
        return True if n == 0 else is_odd(n - 1)

    def is_odd(n):
        return False if n == 0 else is_even(n - 1)

    def total(v):
        if len(v) == 1:
            return v[0]
        return total(v[: len(v) // 2]) + total(v[len(v) // 2 :])

    same(is_even, None, (10,), (7,), (-1,))
    same(total, None, (np.arange(11, dtype=np.float32),), (np.ones(0, np.float32),))


def test_global_constants():
    def read(i):
        limits = np.finfo(np.float32).eps, np.iinfo(WEIGHTS.dtype).max
        return WEIGHTS[i, -1] * OPTIONS.scale, WEIGHTS.shape, OPTIONS[1], limits, math.pi

    def write(i):
        WEIGHTS[i, 0] = 0

    same(read, None, (1,), (2,))
    with pytest.raises(ValueError, match="read-only"):
        compiled(write, "(int,)")(0)


def test_raise_and_assert():
    def check(n):
        assert n != 1, "one"
        if n == 2:
            raise Diverged("two")
        if n == 3:
            raise NotImplementedError
        if n > 3:
            raise ValueError(f"{n} is too large")
        return n

    kernel = compiled(check, "(int,)")
    assert kernel(0) == 0
    for n, kind, message in (1, AssertionError, "^one$"), (2, ArithmeticError, "two"), (3, NotImplementedError, "^$"):
        with pytest.raises(kind, match=message):
            kernel(n)
    with pytest.raises(ValueError, match=r"^44 is too large$"):
        kernel(44)


def test_a_variable_may_be_unbound_or_change_type():
    def branch(n):
        if n > 0:
            x = n
        n = n / 2
        n = np.full(2, n)
        return x + n[0]

    same(branch, None, (3,), (0,))


def test_swapped_buffers_are_freed_once():
    def smooth(v, steps):
        spare = np.zeros_like(v)
        for step in range(steps):
            for i in range(len(v)):
                spare[i] = v[i - 1] + v[i]
            v, spare = spare, v
            if step == 2:
                spare = np.ones(len(v) - 1)
        return v

    same(smooth, None, *((np.arange(4.0), steps) for steps in range(5)))


def test_a_returned_view_shares_its_argument():
    def corner(m):
        return m[1:, ::-1].T, m

    m = np.zeros((3, 4))
    view, whole = same(corner, None, (m,))(m)
    view[0, 0] = 1
    assert m[1, 3] == 1 and whole is m


def test_complex_numbers():
    def mix(a, b):
        return a * b - a / b, abs(a), a.conjugate(), complex(a.imag, b.real), a**2, a == b, -a

    same(mix, None, (3 + 4j, 1 - 2j), (1j, 0j), rtol=1e-15)
    same(mix, None, (np.complex64(3 + 4j), 2.0), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "degrees", "erf", "erfc"),
        *("exp", "exp2", "expm1", "fabs", "floor", "frexp", "gamma", "isfinite", "isinf", "isnan", "lgamma", "log"),
        *("log10", "log1p", "log2", "modf", "radians", "sin", "sinh", "sqrt", "tan", "tanh", "trunc"),
    ],
)
def test_math_of_one_argument(name):
    function = getattr(math, name)
    values = 0.0, -0.0, 0.3, 1.0, -1.0, 2.5, -3.0, 800.0, -800.0, math.inf, -math.inf, math.nan
    same(lambda x: function(x), None, *((value,) for value in values), rtol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, float) for name in ("atan2", "copysign", "fmod", "hypot", "isclose", "log", "pow", "remainder")),
        *((name, int) for name in ("comb", "gcd", "lcm", "ldexp", "perm", "pow")),
    ],
)
def test_math_of_two_arguments(name, kind):
    function = getattr(math, name)
    values = [0, 1, -2, 5, 12] if kind is int else [0.0, 1.0, -2.0, 0.5, 1e200, math.inf, math.nan]
    same(lambda x, y: function(x, y), None, *((x, y) for x in values for y in values), rtol=1e-13)
