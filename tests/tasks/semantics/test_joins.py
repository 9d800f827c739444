"""A value keeps the type that its own path gave it."""

import numpy as np
import pytest

from support import threaded
from support.compare import agree, compiled, program, refusal
from support.snippets import snippet, snippet_program

BYTES = [f"a = np.array({items}, np.uint8)" for items in ([250, 3], [3, 250], [201], [])]
FLOATS = [f"a = np.array({items}, np.float64)" for items in ("[0.5, -2, 7.25]", "[-1]", "[0]", "[np.nan]", "[]")]
SINGLES = [call.replace("float64", "float32") for call in FLOATS]
LONGS = [f"a = np.array({items}, np.int64)" for items in ([2**62 + 1, 2**62 + 101], [3, -1], [0], [])]
EVERY = [*BYTES, *FLOATS, *SINGLES, *LONGS]
FLAGS = ["c = True; a = np.array([250, 3], np.uint8)", "c = False; a = np.array([250, 3], np.uint8)"]


@pytest.mark.parametrize(
    "code",
    [
        "min(a[0], 200) * 2, max(200, a[0]) * 2, min(a[0], 2.5, a[-1]), max(a[0], True)",
        "lo, hi = np.inf, -np.inf\nfor v in a: lo, hi = min(lo, v), max(hi, v)\nhi - lo, lo, hi",
        "t = 0\nfor v in a: t += v\nt, t / len(a)",
        "best = 0\nfor v in a:\n  if v > best: best = v\nbest, best + 250, -best",
        "(len(a) < 2 or a[0] > 1) + (len(a) < 2 or a[1] > 1), len(a) and a[0], (len(a) and a[0]) is True",
        "x = [0]\nfor v in a: x.append(v)\nx, np.array(x) * 1000, sum(x), max(x), sorted(x[:1])",
        "x = [v for v in a]\nnp.array(x), np.sum(x), np.array([x, x])",
        "np.array([v if v > 1 else 1 for v in a]), np.array([a[0] if len(a) else 0.5, 1])",
        "t = 1700000000.25\nfor v in a:\n  if v > 5: t = v\n  t += 1.0\nfloat(t), t, int(t) if t == t else 0",
        "t = 0\nfor v in a: t = v\nisinstance(t, int), type(t) is int, np.zeros(2, type(t)), a + t, np.full(2, t)",
    ],
)
def test_numbers(code):
    snippet(code, *EVERY)


@pytest.mark.parametrize(
    "code",
    [
        "x = a[0] if c else 300\nx + 10, x, x // 7, abs(x), x < 260, round(x), np.sqrt(x + 0.0), divmod(x, 7)",
        "x = a[1] if c else 1\nb = np.arange(9.0).reshape(3, 3)\nb[x - 1, x - 1], b[:x], b[x - 1], list(range(x))",
        "x = 2 if c else 2.5\nb = np.zeros(2, np.int8)\nb[0] = x\nb[1:] = x\nb, x * x - x, 1 / x, x ** 2",
        "x = a[0] if c else -1\na[1] = x\na",
        "x = 1j if c else a[0]\nx * 2, x.real, x == 250, np.array([x, 1])",
        "x = True if c else 1\n(x, 2.5)[x], [x, 2.5, a[0]][len(a)], x & True, np.ones(2, bool) + x",
        "b = a if c else a / 2\nb[0] += 10\nb, b + 10, b.sum(), b.dtype == np.uint8, [v * 2 for v in b]",
        "b = a\nfor _ in range(2 * c): b = b / 2\nt = 0\nfor k in range(len(b)): t += b[k]\nb, t",
        "b = a if c else a * 0.5\nnp.concatenate((b, a)), np.stack([b, b]), [b, a], sum(x for x, _ in zip(b, a))",
        "b = np.zeros(2, np.float32 if c else np.int8)\nb[0] = 1.5\nb",
        "f = np.sum if c else np.max\nf(a), np.ones((2, 2), order='C' if c else 'F').flags.c_contiguous",
        "x = None\nif c: x = 1\nelif a[0]: x = a[0]\nx, x + 10",
        "x = a[1] if c else 1\nnp.zeros((x, x + 1)), [0] * x, np.arange(x), np.clip(a, x, x + 5)",
        "x = [1] if c else []\nnp.add.at(a, x, 1)\na[x], a.take(x), a[:len(x)].repeat(x), np.bincount(x), np.ix_(x, x)",
    ],
)
def test_uses_of_a_union(code):
    snippet(code, *FLAGS)


@pytest.mark.parametrize("group", ["numpy", "loops", "scalar", "fast"])
def test_an_int_to_a_negative_power_is_a_float(group):
    calls = [f"x, n = {x}, {n}" for x in (2, -3, 0, 1) for n in (3, 0, -1, -4)]
    snippet("x**n, 10**-n, 1.5 * x**n, x**n + 1, x**n / 2, x**n % 5, 2**n - 2**n", *calls, group=group)


@pytest.mark.parametrize(
    "code",
    [
        "np.cumsum(x), np.meshgrid(x, x)[0], np.diag(x), np.sort(x), np.unique(x), np.searchsorted(x, 1)",
        "np.median(x), np.nanmean(x), np.nanvar(x), np.nanstd(x), np.nan_to_num(x), np.isneginf(x)",
        "np.ones(9)[np.round(x)], np.ones(9)[np.nanmax(x)], np.ones(9)[np.nanmin(x)]",
        "np.concatenate([x[:k] for k in range(n + 1)]), np.vstack([x for _ in range(n + 1)])",
        "rows = [np.arange(2)]\nfor k in x: rows.append(np.arange(2) / 2)\nnp.concatenate(rows), np.stack(rows)",
        "w, t = np.array(x), 0\nfor k, v in enumerate(x): t += w[k] * v\nt",
    ],
)
def test_a_list_that_may_be_empty_as_an_array(code):
    snippet(f"x = [k * k for k in range(n)]\n{code}", "n = 0", "n = 3", rtol=1e-14)


@pytest.mark.parametrize(
    "code",
    [
        "for j in ix: t += a[j]",
        "for k in range(n): t += a[ix[k]] + (ix[k] & 1)",
        "while t < len(ix): t += ix[t] << 1 | 1",
        "for row in [np.array([j for j in range(k)]) for k in range(n)]:\n  for j in row: t += a[j]",
        "for j in ix: t = max(t, j)\nt = a[t]",
        "iy, iz = np.array([k > 0 for k in range(n)]), ix * 2\nfor k in range(n): t += a[ix[k]] ^ ~iy[k] ^ iz[k]",
    ],
)
def test_a_loop_over_the_array_of_an_empty_list(code):
    snippet(f"a, ix, t = np.arange(5), np.array([k for k in range(n)]), 0\n{code}\nt", "n = 0", "n = 3")


@pytest.mark.parametrize(
    "derived",
    ["np.concatenate(([0], np.cumsum(x)))", "np.stack((ix, ix))[0]", "np.ones(3, ix.dtype)", "ix + ix.dtype.type(1)"],
)
def test_what_takes_its_dtype_from_a_list_of_ints_can_index(derived):
    code = f"x = [k for k in range(n)]\nix = np.array(x)\nd = {derived}\nd, [np.arange(9)[d[k]] for k in range(n)]"
    snippet(code, "n = 0", "n = 3")


def test_joining_arrays_whose_dtypes_depend_on_the_path():
    columns = ", ".join(f"np.array([k + {j} for k in range(n)])" for j in range(11))
    snippet(f"np.column_stack(({columns}))", "n = 0", "n = 3")
    parts = "x = [np.ones(1, np.int16)]\nif n: x += [np.ones(1, np.uint16), np.ones(1, np.float32)]"
    snippet(f"{parts}\nnp.concatenate(x), np.array(x)", "n = 0", "n = 3")
    rows = "[np.array([2**62 + k for k in range(j)]) for j in range(n)]"
    snippet(f"np.concatenate({rows}, dtype=np.int64, casting='unsafe')", "n = 3")


def test_a_loop_that_one_dtype_cannot_run_all_of():
    snippet("b, t = a if c else a / 2, 0.0\nfor k in range(2):\n  if not c: t += np.sqrt(b[k])\nt", *FLAGS)


def test_a_case_that_python_refuses_raises_only_if_it_is_reached():
    snippet("list(range(2**n)), 2**n >> 1, np.zeros(2**n)", "n = 2", "n = -1")
    snippet("np.ones(9)[2**n]", "n = 2", "n = -1")


def test_the_principal_case_must_compile():
    kernel = snippet_program("x = 2.5 if c else 1\nlen(range(x))", "c = True").function()
    assert "needs an integer here, and is given int | float" in refusal(kernel, "(bool,)")


@pytest.mark.parametrize(
    "code",
    [
        "x = 3 if c else 2.5\nx << 1 if isinstance(x, int) else x",
        "x = 1 if c else 2.5\nif type(x) is float: return x\na[x]",
        "b = a if c else a / 2\nb & 1 if b.dtype.kind == 'u' else b % 2",
    ],
)
def test_a_test_of_the_type_may_guard_what_the_principal_case_cannot_do(code):
    snippet(code, *FLAGS)


def test_a_message_prints_each_value_as_its_own_type():
    code = "x = a[0] if c else 1\ny = np.float32(0.1) if c else 0.1\nraise ValueError(f'{x} {y} {x!r}', x)"
    program_ = snippet_program(code, "c = True; a = np.ones(1)")
    function = program_.function()
    kernel = compiled(function, "(bool, float64[:])")
    for call in "c = True; a = np.ones(1)", "c = False; a = np.ones(1)":
        with pytest.raises(ValueError) as expected:
            function(*program_.arguments(call))
        with pytest.raises(ValueError) as got:
            kernel(*program_.arguments(call))
        assert got.value.args == expected.value.args


@pytest.mark.parametrize("start", ["0", "0.0"])
def test_a_sum_whose_type_is_not_asked_for_carries_one_value(start):
    code = f"t = {start}\nfor v in a:\n  if v > 0: t += v * v\nnp.sqrt(t)"
    optimized = program(snippet_program(code, "a = np.ones(1)").function(), "(float64[:],)")
    assert [len(s.results) for s in optimized.entry.region.walk() if s.op.loop] == [1]


@pytest.mark.parametrize("start", ["0", "0.0", "-np.inf"])
@pytest.mark.parametrize(
    "step",
    [
        "t += a[i]",
        "t = max(t, a[i])",
        "if a[i] > t: t = a[i]",
        "if i % 2: t = min(t, -a[i])",
        "for v in a[i : i + 2]: t = max(t, v)",
        "if a[i] < 0: continue\nif a[i] > t: t = a[i]",
    ],
)
def test_a_reduction_keeps_its_type_on_threads(start, step):
    function = threaded.probed(("a", "n"), step, before=f"t = {start}", results="t")
    splits = []
    kernel = threaded.unprobed(compiled(function, "(float64[:], int)", threaded.parallel()), splits)
    arrays = np.arange(64.0), -np.arange(64.0), np.full(64, np.nan), np.zeros(64)
    agree(kernel, lambda *args: function(*args)[1], *((a, n) for a in arrays for n in (0, 64)))
    assert any(splits)


@pytest.mark.parametrize("shape", ["", "4, "])
@pytest.mark.parametrize(
    "code",
    ["np.cross(a, b)", "c = np.cross(a, b)\nabs(c) / 2, np.sum(c * c), c > 0, [c, c], c.ndim", "np.cross(a, b)[0]"],
)
def test_a_cross_product_has_the_rank_that_its_lengths_give(code, shape):
    calls = [f"a, b = sample(0, ({shape}{m},), float), sample(1, ({shape}{n},), float)" for m in (2, 3) for n in (2, 3)]
    snippet(code, *calls)
