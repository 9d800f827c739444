"""Which loops are split among threads, and that they give CPython's answers whether they are or not."""

import itertools
import math
import pickle

import numpy as np
import pytest

from kernelyard.tasks.codegen import codegen
from kernelyard.tasks.dialects.threads import PARALLEL_FOR
from kernelyard.tasks.model.targets import TARGETS
from support.compare import agree, compiled, program, refusal, type_of
from support.generated.programs import namespace
from support.snippets import snippet_program
from support.threaded import helper_threads, parallel, prange, probed, unprobed

SETTING = """
n = 23; m = 6
x = sample(1, n, "f8"); y = sample(2, n, "f8"); k = sample(3, n, "i8"); z = sample(4, n, "c16")
a = sample(5, (n, m), "f8"); b = sample(6, (n, m), "f8"); q = sample(7, (n, n), "f8"); flat = sample(8, n * m, "f8")
"""
NAMES = ("n", "m", "x", "y", "k", "z", "a", "b", "q", "flat")


@pytest.fixture(autouse=True)
def _three_threads(monkeypatch):
    monkeypatch.setenv("KERNELYARD_NUM_THREADS", "3")


def arguments(changes, names):
    scope = namespace()
    exec(SETTING + changes, scope)
    return tuple(scope[name] for name in names)


def splits(body, *changes, group="numpy", **options):
    """For each change to the setting, whether the loop was split. Its effects must be CPython's either way."""
    text = " ".join(str(part) for part in (body, options.get("bounds", "n"), *options.values()))
    names = [name for name in NAMES if name in "".join(c if c.isalnum() else " " for c in text).split()]
    function, seen = probed(names, body, **options), []
    kernel = compiled(function, tuple(map(type_of, arguments(changes[0] if changes else "", names))), parallel(group))
    calls = [lambda change=change: arguments(change, names) for change in changes or [""]]
    agree(unprobed(kernel, seen), unprobed(function, []), *calls)
    return seen


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


REDUCTIONS = [
    ("s = 0.5", "s += x[i]\ns = y[i] + s - 1"),
    ("s = 3", "if x[i] > 0:\n    continue\nfor j in range(m):\n    if a[i, j] < -1:\n        break\n    s += j"),
    ("s = 3.0", "s *= 2.0 if x[i] > 0 else 0.5"),
    ("s = -9.0", "s = max(s, x[i])"),
    ("s = 9.0", "if x[i] > 0 and y[i] < s:\n    s = y[i]"),
    ("s = False", "s = s or x[i] > 2"),
    slow("s = 0j", "s += z[i]"),
    slow("s = np.float32(1)", "s -= np.float32(x[i])"),
    slow("s = np.int8(1)", "s *= np.int8(k[i] | 1)"),
    slow("s = 0", "s ^= int(k[i])"),
    slow("s = 0", "s |= 1 << i"),
    slow("s = 99", "s = min(s, int(k[i]))"),
    slow("s = k[0]", "if k[i] >= s:\n    s = k[i]"),
    slow("s = 9.0", "s = min(abs(x[i]), s)"),
    slow("s = x[0]", "s = np.maximum(s, x[i])"),
    slow("s = x[0]", "s = np.fmin(s, x[i])"),
    slow("s = x[0]", "s = np.minimum(x[i], s)"),
    slow("s = 0.0", "s = x[i] if x[i] > s else s"),
    slow("s = True", "s = s and x[i] < 2"),
    slow("s = True", "s = x[i] < 2 and s"),
    slow("s = np.True_", "s &= x[i] < 9"),
    slow("s = False", "if x[i] > 2:\n    s = True"),
    slow("s = 7", "if x[i] > 2:\n    s = 1"),
    slow("s = 0.0", "s += np.sum(a[i] * b[i])"),
]


@pytest.mark.parametrize(("before", "body"), REDUCTIONS)
def test_a_reduction_is_split(before, body):
    assert splits(body, "", "n = 0", "n = 1", before=before, results="np.array(s)") == [True, False, False]


@pytest.mark.parametrize("step", ["max(s, x[i])", slow("np.minimum(s, x[i])"), slow("np.fmax(s, x[i])")])
def test_an_extreme_treats_nan_as_the_loop_would(step):
    changes = ["x[9] = nan", "x[0] = nan", "x[-1] = nan", "x[:] = nan", "x[:] = -inf"]
    assert all(splits(f"s = {step}", *changes, before="s = x[0]", results="s"))


CARRIED = [
    ("s = 0.0", "s += x[i]\ny[i] = s"),
    ("s = 1.0", "s = 0.5 * s + x[i]"),
    ("s = 0.0", "if s < 2:\n    s += x[i]"),
    ("s = 0.0", "if x[i] > 0:\n    s = x[i]"),
    ("s = 0.0; t = 0", "if x[i] > s:\n    s = x[i]\n    t += 1\n    y[i] = t"),
    ("s = 0.0", "s += x[i]\nif x[i] > 2:\n    break"),
    ("s = [0.0]", "s.append(x[i])"),
    ("s = np.zeros(1)", "s[0] += x[i]"),
    ("s = np.zeros(m)", "s += a[i]"),
    slow("s = np.zeros(m)", "s = s + a[i]"),
    slow("s = np.zeros(m)", "s[:] = a[i]\nb[i] = s * 2"),
    slow("s = [0.0]", "s[0] += x[i]"),
    slow("s = 0.0", "s = x[i] - s"),
    slow("s = 1.0", "s += s"),
    slow("s = 0.0", "s = max(s, x[i])\ns = min(s, y[i])"),
    slow("s = 0.0", "if x[i] > s:\n    s = y[i]"),
    slow("s = 0.0", "if x[i] > s:\n    x[i] -= 1\n    s = x[i]"),
    slow("s = 0.0", "if x[i] > 0 or y[i] > s:\n    s = y[i]"),
    slow("s = 0.0", "s = s if x[i] > 0 and y[i] < s else y[i]"),
    slow("s = 0", "s += 1\nif x[i] > 2:\n    s = 0"),
    slow("s = 0", "if x[i] > 1:\n    s = 1\nelif x[i] < -1:\n    s = 2"),
    slow("s = 1", "for j in range(s % 3):\n    s += 2"),
    slow("s = 0; t = 1", "s, t = t, s + 1"),
    slow("s = 1j", "s *= 1j if x[i] > 0 else 1 + 0j"),
    slow("s = 0.0", "if x[i] > 2:\n    return False, np.array(s)"),
    slow("s = np.zeros(19)", "s[k[i]] += 1"),
    slow("s = np.zeros(n)", "s[i // 2] += x[i]"),
]


@pytest.mark.parametrize(("before", "body"), CARRIED)
def test_a_loop_that_carries_anything_else_runs_in_order(before, body):
    assert splits(body, before=before, results="np.array(s)") == [False]


def fill(row, value):
    for j in range(len(row)):
        row[j] = value + j


def add_at(values, at, amounts):
    for amount in amounts:
        values[at] += amount


def depth(values, at):
    return 0.0 if at == 0 else values[at] + depth(values, at - 1)


def smear(values, at):
    if at:
        values[at] += values[at - 1]
        smear(values, at // 2)


STRIDED = "a = np.zeros((n, 2 * m))[:, ::2]"
MEMORY = [
    ("y[i] = x[i - 1] + x[k[i]]", {"": True, "y = x": False}),
    ("y[i] += x[i]", {"y = x": True, "x = flat[1:]; y = flat[:n]": False, "x = flat[n:]; y = flat[:n]": True}),
    ("y[i] += y[i - 1]", {"": False}),
    ("y[i - 3] += 1", {"": False}),
    (
        "for j in range(m):\n    a[i, j] += b[i, j]",
        {
            STRIDED: True,
            "a = np.asfortranarray(a)": True,
            "a = a[::-1]": True,
            "a = b[::-1]": False,
            "a = np.lib.stride_tricks.as_strided(flat, (n, m), (8, 8))": False,
            "a = np.lib.stride_tricks.as_strided(flat, (n, m), (0, 8))": False,
        },
    ),
    ("t = a[i] * 2\nb[i] = t - t.max()\nb[i, 1:] += b[i, :-1]", {"": True, "b = a": True}),
    ("fill(a[i], x[i])\nadd_at(y, i, b[i])", {"": True}),
    slow("add_at(y, 0, b[i])", {"": False}),
    slow("y[i] = depth(x, i)", {"y = x": False}),
    slow("smear(x, i)", {"": False}),
    slow("a[i] = b[i]", {"": True, "a = flat.reshape(n, m)[:-1]; b = flat.reshape(n, m)[1:]; n -= 1": False}),
    slow("b[i] = q[i, :m] @ a[:m]", {"": True, "b = a": False}),
    slow("flat[i * m : (i + 1) * m] += a[i]", {"": True}),
    slow("flat[i * m : (i + 1) * m + 1] += 1", {"": False}),
    slow("for j in range(i * m, min(i * m + m, 135)):\n    flat[j] += i", {"": True}),
    slow("for j in range(m):\n    flat[j * n + i] += j", {"": True}),
    slow("for j in range(i, n):\n    q[i, j] += q[i, n - 1 - j]", {"": True}),
    slow("for j in range(n):\n    q[j, i] += x[j]", {"": True}),
    slow("for j in range(n):\n    q[i, j] += q[j, i]", {"": False}),
    slow("if i + 1 < n:\n    a[i, 0] = b[i + 1, 0]", {"b, a = np.ones((2, n, m))": True}),
    slow("flat[2 * i] += 1\nflat[2 * i + 1] += flat[2 * i]", {"": True}),
    slow("t = a if x[i] > 0 else b\nt[0, 0] += 1", {"": False}),
    slow("t = [j * x[i] for j in range(m)]\nt.append(1.0)\ny[i] = sum(t)", {"": True}),
    slow("t = [y]\nt[0][0] += 1", {"": False}),
]


@pytest.mark.parametrize(("body", "expected"), MEMORY)
def test_a_loop_is_split_only_if_its_iterations_touch_separate_memory(body, expected):
    scope = {function.__name__: function for function in (fill, add_at, depth, smear)}
    assert splits(body, *expected, **{name: f for name, f in scope.items() if name in body}) == list(expected.values())


def test_a_choice_by_a_mask_reads_only_its_own_row():
    assert splits("a[i, 0] = a[i][a[i] > 0].sum()") == [True]
    assert splits("a[i, 0] = a[n - 1 - i][b[i] > 0].sum()") == [False]


def test_indices_are_bounded_without_their_checks():
    assert splits("y[i] = x[i - 1] + x[k[i]]", "", "y = x", group="fast") == [True, False]


@pytest.mark.parametrize("bounds", ["n - 1, 2, -3", slow("-n, 0"), slow("m, n")])
def test_any_range_is_split(bounds):
    assert splits("y[i] += x[i]\ns += i", before="s = 0", results="s", bounds=bounds) == [True]


def test_no_pattern_of_affine_indices_is_split_wrongly():
    body = "for j in range(m):\n    v[c[0] + c[1] * i + c[2] * j] = v[c[3] + c[4] * i + c[5] * j] + i"
    function = probed(("v", "c", "n", "m"), body)
    kernel = compiled(function, "(float64[::1], (int, int, int, int, int, int), int, int)", parallel())
    random, outcomes = np.random.default_rng(2), []
    for _ in range(4000):
        step, inner, other = (int(number) for number in random.integers(-14, 15, 3))
        n, m, shift = (int(number) for number in random.integers((2, 1, -20), (7, 4, 20)))
        c = (150, step, inner, 150 + shift * (random.random() < 0.7), *random.choice([step, inner, other], 2).tolist())
        c = (*c[:4], step, inner) if random.random() < 0.6 else c
        written, read = ([{at + s * i + t * j for j in range(m)} for i in range(n)] for at, s, t in (c[:3], c[3:]))
        apart = all(written[i].isdisjoint(written[k] | read[k]) for i, k in itertools.permutations(range(n), 2))
        split, _ = kernel(np.zeros(300), c, n, m)
        assert apart or not split, (c, n, m)
        outcomes.append(split)
    assert 500 < sum(outcomes) < 3500


def test_the_earliest_exception_comes_back():
    function = probed(
        ("x", "k", "n"), "t = x * 2\nif x[i] > 99:\n    raise KeyError(i)\ns += t[k[i]]", before="s = 0.0"
    )
    kernel = compiled(function, "(float64[::1], int64[::1], int)", parallel())
    for first in (0, 9, 21):
        x, k = np.zeros(23), np.zeros(23, np.int64)
        x[first:], k[first + 1 :] = 100, 50
        with pytest.raises(KeyError, match=f"^{first}$"):
            kernel(x, k, 23)
        k[first], x[first] = 40, 0
        agree(kernel, function, (x, k, 23))


def test_a_sum_of_python_ints_overflows_in_the_merge_too():
    function = probed(("n", "m"), "s += m", before="s = 0", results="s")
    kernel = compiled(function, "(int, int)", parallel())
    assert kernel(3, 2**61) == (True, 3 * 2**61)
    with pytest.raises(OverflowError):
        kernel(4, 2**61)


LARGE = "a = sample(1, (600, 500), 'f8'); b = sample(2, (600, 500), 'f8'); x = a.ravel()"
SMALL = "a = sample(1, (6, 5), 'f8'); b = sample(2, (6, 5), 'f8'); x = a.ravel()"
EXPRESSIONS = [
    "a * b + 1",
    "x[1:] += 2 * x[:-1]",
    "np.sum(x * x)",
    slow("a[1:-1, 1:-1] = b[2:, 1:-1] + b[:-2, 1:-1] - a[1:-1, 2:]"),
    slow("a.T * b[:, 0]"),
    slow("(a * b).sum(axis=1)"),
    slow("(a * b).sum()"),
    slow("np.max(x - 1), np.any(x > 2), np.sum(x > 0)"),
    slow("a.reshape(2, -1).sum(axis=0)"),
    slow("np.cumsum(a.reshape(2, -1), axis=0), np.cumsum(x), np.argmax(x)"),
]


@pytest.mark.parametrize("code", EXPRESSIONS)
def test_an_array_expression_uses_threads_only_when_it_is_large(code):
    source = snippet_program(code, LARGE)
    function, before = source.function(), helper_threads()
    kernel = compiled(function, tuple(map(type_of, source.arguments(SMALL))), parallel())
    agree(kernel, function, lambda: source.arguments(SMALL))
    assert helper_threads() == before
    agree(kernel, function, lambda: source.arguments(LARGE))
    assert len(helper_threads() - before) == 2


def quarter_circle(n):
    total = 0.0
    for i in prange(n):
        total += math.sqrt(1 - ((i + 0.5) / n) ** 2)
    return total / n


def in_order(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return total


def parallel_loops(made):
    return sum(s.op is PARALLEL_FOR for procedure in made.entry.reachable() for s in procedure.region.walk())


def test_only_prange_under_parallel_is_split():
    assert parallel_loops(program(quarter_circle, "(int,)", parallel())) == 1
    assert parallel_loops(program(quarter_circle, "(int,)")) == 0
    assert parallel_loops(program(in_order, "(float64[::1],)", parallel())) == 0


@pytest.mark.parametrize("group", ["scalar", slow("loops"), slow("fast")])
def test_every_group_can_use_threads(group):
    before = helper_threads()
    assert compiled(quarter_circle, "(int,)", parallel(group))(10**6) == pytest.approx(math.pi / 4, rel=1e-8)
    assert len(helper_threads() - before) == 2


def test_a_refusal_inside_a_split_loop_names_its_line():
    function = probed(("x", "n"), "x[i] = np.sort(np.zeros(n))[0]")
    assert refusal(function, "(float64[::1], int)", parallel("loops")) == refusal(
        function, "(float64[::1], int)", "loops"
    )


def test_a_split_program_can_be_stored():
    made, target = program(quarter_circle, "(int,)", parallel()), TARGETS["aarch64"]
    assert codegen(pickle.loads(pickle.dumps(made)), target, "kernel") == codegen(made, target, "kernel")
