"""Python's operators, builtins, lists and messages, against CPython. `support.tables` has the arguments."""

import itertools
import math
import operator

import numpy as np
import pytest

from support.compare import agree, compile_many, compiled, same
from support.snippets import snippet
from support.tables import check_row, define, rows

BUILTINS = """
round(x), round(x, 1), round(2.675 * n / 2, n), round(1250.0 * n, -3), round(n * 125, -2), round(v[0], 1), round(i[0])
round(x * 20, -2), round(x * 20.1, -2), round(y, -1), round(1e300 * x, -299), round(x, 400), round(n * 35, neg)
divmod(-7, n), divmod(x, y), pow(n, 10), pow(3, n * 50, 1000003), pow(n + 5, neg, 2**61 - 1), abs(c), abs(neg), abs(yes)
min(v), max(v[0], w[0], v[1]), min(i, key=abs), max(e, default=v[0]), max(m.shape), sum(i, 10), all(i), any(v > 9)
max(e)
sum(q * q for q in i if q > 0), any(v[q] > 0 for q in range(99)), all(p < q for p in k for q in u), max(q for q in v)
int(y), int(v[0]), float(yes), float("inf"), complex(x, n), bool(c), int(u[1]) * 300, yes + yes, ~yes, yes & (n > 1)
c.real, c.conjugate(), n.imag, x.is_integer(), n.bit_length(), (-n * 4).bit_length(), n.bit_count(), 1j * v[0]
isinstance(n, int), isinstance(v[0], float), isinstance(f[0], float), isinstance(v, (tuple, np.ndarray)), type(x)(n)
n in (1, 2), x not in [1.0], n in range(3), (n, x) < (2, 3.0), m.shape == mf.shape, m.shape[::-1] + (n,), t.shape[n]
np.uint64(n) * np.uint64(0x9E3779B97F4A7C15) & 0xFFFFFFFFFFFFFFFF, x * 10**20, n < 2**70, np.iinfo(np.uint64).max > n
math.gcd(n * 6, -8), math.lcm(n, 3, 5), math.comb(66, n + 31)
math.perm(9, n), math.factorial(n * 10), math.isqrt(n**62 - 1)
math.prod(k), math.isclose(x, 2.5000000001), math.frexp(x), math.modf(y)
math.ldexp(x, n), math.log(8, n), math.hypot(3, n * 2)
~cmath.exp(c), cmath.sqrt(y), cmath.log(c), cmath.polar(c), cmath.rect(x, y), cmath.isnan(c), c**n, c**x, c / (1 + c)
"""

LISTS = """
a = []; a.append(n); a.append(7); a.insert(0, 4); a.extend(range(3)); a += [9]; a.pop(1), a.pop(), a
a = []; a.append(n); a.append(7); a.insert(0, 4); a.extend(range(3)); a += [9]; len(a), a[neg], a[1:-1]
a = [q * 2 for q in v if q > 0]; np.array(a), sum(a), a[::-1], a.index(a[1]), a.count(a[0]), a[0] in a, sorted(a)
a = [(p, q) for p, q in enumerate(v)]; a.sort(key=lambda r: r[1], reverse=True); a.reverse(); del a[0]; a
a = [0] * (n * 50); a[3] = 5; a.remove(5); other = a; other.append(1); same = a.copy(); a.clear(); a, same[-1]
a = [0] * (n * 50); a[3] = 5; a.remove(5); other = a; other.append(1); same = a.copy(); a.clear(); [1] + same[:2]
a = [row * 2 for row in m]; a.append(a[0]); a[1] = mf[0] + 1; np.stack(a), np.concatenate(a), np.array(a)
a = [row * 2 for row in m]; a.append(a[0]); a[1] = mf[0] + 1; np.vstack(a), a
a = [[p * q for q in range(3)] for p in range(n)]; a[0].append(5); a[1].append(6); a, np.array(a)
a = [[1], [2, 3]]; a[0].append(n); np.array(a)
a = [m[0], m[1]]; a[n - 1][0] = 5; a.append(m[2]); a[n][1] = 6; None
a = [n, 7]; other = a; a *= n + 1; other, [x] * n, n * [1, 2], [3] * neg, [x] * yes, a * k[0], a[:0] * 2**62
a = [n, 7]; other = a; a *= neg; other.append(1); p = [x]; p *= 1; q = [i]; q *= np.int8(3); a, p, q
a = [n]; a.pop(); a *= 2**62; a.extend(range(n * 100)); a.extend(a); a, list(enumerate(range(n * 50))), m.tolist()
[n] * 2**70
a = [n]; a *= np.uint64(2**63) + np.uint64(n)
a = list(i); a[9]
a = [n]; a.pop(); a.pop()
a = list(k); a.index(9)
np.zeros([d + 1 for d in m.shape]), tuple(p * q for p, q in zip(m.shape, t.shape)), tuple(a.sum() for a in (i, mi))
tuple(sum(a) for a in (v * 0, i * 2**55 + 1, u)), tuple(m.shape[j] for j in range(m.ndim)), sum([r * 2 for r in mi])
first, *rest = m.shape + (n,); list(reversed(rest)), list(zip(k, v)), [1, n], v[[q for q in range(9) if b[q]]]
"""


@pytest.mark.parametrize("row", rows(BUILTINS + LISTS))
def test_agrees_with_cpython(row):
    check_row(row)


def test_a_list_may_grow_while_it_is_looped_over():
    def reachable(parents, root):
        queue = [root]
        for node in queue:
            for child, parent in enumerate(parents):
                if parent == node:
                    queue.append(child)
        return np.array(queue)

    same(reachable, None, (np.array([-1, 0, 0, 2, 9, 3]), 0), (np.array([-1]), 5))


def test_a_total_may_start_as_a_number_and_become_an_array():
    def column_totals(m):
        total = 0
        for row in m:
            total += row
        return total

    kernel = same(column_totals, None, (np.arange(6.0).reshape(2, 3),), (np.ones((1, 2)),))
    with pytest.raises(ValueError, match="depends on whether a loop runs"):
        kernel(np.ones((0, 2)))


def test_such_a_total_may_meet_an_array_after_a_loop_of_no_trips():
    def forward(s, x):
        for j in range(len(s)):
            known = 0.0
            for k in range(j):
                known += s[j, k] * x[k]
            x[j] = (x[j] - known) / s[j, j]

    same(forward, None, (np.arange(1.0, 10).reshape(3, 3), np.ones((3, 2))))


def test_a_variable_may_be_none_on_the_first_trip():
    def variation(v, skip):
        total, previous = 0.0, None
        for j in range(len(v)):
            if j >= skip:
                total += abs(v[j] - previous)
            previous = v[j]
        return total

    same(variation, None, (np.array([1.0, 4.0, 2.0]), 1), (np.ones(2), 0))


def test_a_list_with_a_nan_is_not_sorted_by_guess():
    with pytest.raises(ValueError, match="NaN"):
        compiled(lambda v: sorted(v), "(float64[:],)")(np.array([3.0, np.nan, 1.0]))


def test_a_callee_may_change_a_list():
    def push_all(stack, values):
        for value in values:
            stack.append(value)

    def drain(values):
        stack, total = [], 0.0
        push_all(stack, values)
        while stack:
            total = total / 2 + stack.pop()
        return total

    same(drain, None, (np.arange(5.0),))


INTS = [0, 1, -1, 3, -7, 63, 64, 2**31, 2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 1.0, -2.5, 0.1, 2.0**53, 2.0**63, -(2.0**63), 1e308, 5e-324, math.inf, -math.inf, math.nan]


def _within_64_bits(symbol):
    """CPython's operator, with the contract's two exceptions."""

    def apply(p, q):
        if symbol in ("**", "<<") and type(p) is type(q) is int and q > 64 and abs(p) > (symbol == "**"):
            raise OverflowError
        result = eval(f"p {symbol} q")
        if type(result) is int and not -(2**63) <= result < 2**63:
            raise OverflowError
        if type(result) is complex:
            raise ValueError
        return result

    return apply


@pytest.mark.parametrize(
    ("symbols", "left", "right"),
    [
        ("+ - * / // % ** << >> < ==", INTS, INTS),
        ("/ // %", FLOATS, FLOATS),
        ("< <= == != * /", INTS, FLOATS),
        ("> >= -", FLOATS, INTS),
    ],
)
def test_operators_at_the_edges_of_their_types(symbols, left, right):
    signature = f"({type(left[0]).__name__}, {type(right[0]).__name__})"
    functions = [define(f"def kernel(p, q):\n    return p {symbol} q\n") for symbol in symbols.split()]
    for symbol, kernel in zip(symbols.split(), compile_many([(f, signature) for f in functions]), strict=True):
        agree(kernel, _within_64_bits(symbol), *itertools.product(left, right))


def test_ranges_at_the_edges():
    def first_two(start, stop, step):
        total, count = 0.0, 0
        for item in range(start, stop, step):
            total, count = total + item, count + 1
            if count == 2:
                break
        return total, count

    edges = [0, 5, -5, 2**63 - 1, -(2**63)]
    same(first_two, None, *itertools.product(edges, edges, [1, -1, 0, 3, 2**63 - 1, -(2**63)]))


def _in_a_long_range(which, step):
    steps = range(1, 2**64, step)
    if which < 2:
        return steps[5 if which else -1]
    return len(steps) if which == 2 else next(reversed(steps)) if which == 3 else steps.stop


def test_the_end_of_a_range_beyond_an_int64_is_never_guessed():
    kernel = compile_many([(_in_a_long_range, "(int, int)")])[0]
    assert kernel(1, 3) == _in_a_long_range(1, 3)
    for call in (0, 3), (2, 3), (3, 3), (4, 3), (1, 2**61):
        with pytest.raises(OverflowError):
            kernel(*call)


def test_slices_at_the_edges():
    def take(v, start, stop, step):
        return v[start:stop:step], v[start:stop], v[:stop:step], v[start::-1]

    edges = [0, 2, -2, 9, -9, 2**63 - 1, -(2**63)]
    calls = [(np.arange(5), *bounds) for bounds in itertools.product(edges, edges, [1, -1, 2, -3, 2**63 - 1, -(2**63)])]
    same(take, None, *calls)


class Stalled(ArithmeticError):
    pass


@pytest.mark.parametrize(
    "statement",
    [
        "raise ValueError(f'{x:.3f} of {n} in {v.shape}, {{really}} {v[0]} {v[0]!r} {n > 1}')",
        "raise KeyError('%d%% of %5.1f and %s' % (n, x, v[0]), n)",
        "raise IndexError('{} and {n:03}'.format(x, n=n) + ' ' + str(v[0]))",
        "raise ZeroDivisionError",
        "assert n < 0, 'café ' + repr(x)",
    ],
)
def test_an_exception_has_its_message(statement):
    function = define(f"def kernel(v, n, x):\n    {statement}\n")
    raised = []
    for each in (function, compiled(function, "(float32[:], int, float)")):
        with pytest.raises(Exception) as caught:
            each(np.array([0.1], np.float32), 2, 2.5)
        raised.append((caught.type, caught.value.args))
    assert raised[1] == raised[0]


def test_an_exception_of_the_authors_own_keeps_its_name_and_base():
    def give_up(n):
        raise Stalled("after", n)

    with pytest.raises(ArithmeticError) as caught:
        compiled(give_up, "(int,)")(3)
    assert (caught.type.__name__, caught.value.args) == ("Stalled", ("after", 3))


def test_operator_functions_are_values():
    def fold(v, function=operator.mul):
        total = v[0]
        for item in v[1:]:
            total = function(total, item)
        return total

    same(fold, None, (np.arange(1, 6),))


def test_a_key_is_called_once_for_each_item():
    def kernel(v, calls):
        def key(x):
            calls[0] = calls[0] * 7 % 1009 + x
            return -x % 5, 12 // x

        return sorted(v, key=key), sorted(v, key=key, reverse=True), max(v[0], 4, 9, key=key), min([v[-1]], key=key)

    same(kernel, "(int64[:], int64[:])", (np.array([3, 8, 1, 6, 2]), np.ones(1, int)), (np.array([7]), np.ones(1, int)))


@pytest.mark.parametrize("key", ["lambda r: -r[0]", "lambda r: (r[1] > 0, r[0])", "lambda r: r[:1]", "np.sum"])
def test_sorting_rows_by_keys_of_other_types(key):
    snippet(f"sorted(m, key={key}), max(m[0], m[1], m[2], key={key})", "m = sample(0, (6, 2), 'float64')")
