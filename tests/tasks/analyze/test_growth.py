"""Analysis does work in proportion to a kernel. These count that work; benchmarks/growth.py times it."""

import numpy as np
import pytest

from benchmarks import growth
from kernelyard.tasks.model import metrics
from support.compare import agree, compiled, program, refusal, same
from support.generated.programs import Program
from support.snippets import snippet


def function_of(source, tmp_path):
    (path := tmp_path / f"growing{len(source)}.py").write_text(source)
    exec(compile(source, path, "exec"), scope := {"__name__": path.stem})
    return scope["kernel"]


def test_any_number_of_lists_takes_one_more_pass(tmp_path):
    source, signature = growth.lists(250)
    with metrics.collecting() as counted:
        same(function_of(source, tmp_path), signature, (np.arange(250.0),))
    assert counted["restarts"] == 1


def test_lists_that_feed_each_other_take_one_more_pass():
    lines = ["items0 = [a[0]]", *(f"items{k + 1} = []; items{k + 1}.append(items{k}[0] * 2)" for k in range(60))]
    with metrics.collecting() as counted:
        snippet("\n".join([*lines, "items60"]), "a = np.ones(1)")
    assert counted["restarts"] == 1


def test_an_item_that_was_read_before_its_list_widened_does_not_spoil_another():
    """The first pass would put an int64 array in `rows`, and the second a float64 one."""
    code = "xs = [1]; rows = []; x = xs[0]; xs.append(2.5); rows.append(a * x); rows[0].sum() > 0"
    snippet(code, "a = np.arange(3)")


def test_lists_that_keep_their_type_take_no_more_passes_beside_one_that_widens():
    def restarts(count):
        others = [f"items{k} = [{k}]; items{k}.append(len(a)); total += items{k}[1]" for k in range(count)]
        widening = "xs = [1]; rows = []; x = xs[0]; xs.append(2.5); rows.append(a * x); rows[0].sum() > total"
        with metrics.collecting() as counted:
            snippet("\n".join(["total = 0", *others, widening]), "a = np.arange(3)")
        return counted["restarts"]

    assert restarts(30) == restarts(1)


def test_a_list_that_holds_itself_is_refused():
    kernel = Program(("n",), ("x = []", "x.append(x)", "return n"), ()).function()
    assert "a list cannot hold itself" in refusal(kernel, "(int,)")


@pytest.mark.parametrize("loop", ["for row in a", "for k, row in enumerate(a)"])
def test_nested_sums_grow_linearly_and_keep_their_answers(loop, tmp_path):
    sizes = []
    for depth in (4, 8, 12):
        source, signature = growth.nested_sums(depth)
        kernel = function_of(source.replace("for row in a", loop), tmp_path)
        sizes.append(program(kernel, signature).size)
    assert sizes[2] - sizes[1] <= sizes[1] - sizes[0]
    agree(compiled(kernel, signature), kernel, (np.arange(6.0).reshape(2, 3),), (np.ones((1, 2)),))


def test_nested_loops_that_carry_arrays_take_a_round_a_level(tmp_path):
    heads = [f"{'    ' * k}for _ in range(len(a)):" for k in range(1, 19)]
    source = "\n".join(["def kernel(a):", *heads, f"{'    ' * 19}a = a + 1", "    return a"])
    same(function_of(source, tmp_path), "(float64[::1],)", (np.ones(1),))  # Two rounds a level would never end.


@pytest.mark.parametrize("shape", [(2, 1, 3, 2, 1, 2, 3), (2, 3, 1, 2, 0, 2, 2, 2), (2,) * 9 + (1,) * 22 + (3,)])
def test_a_high_rank_gives_numpys_answers(shape):
    code = "b = 2 * a + a[0]; b[1:] += a[:1]; b, b.sum(), a.sum(axis=0), (a > 3).any(), (a * 2).T.copy(), b[a > 5]"
    whole = f"np.arange({np.prod(shape)}.0).reshape({shape})"
    snippet(code, f"a = {whole}", f"a = {whole}[..., ::-1]")


def test_a_returned_list_that_the_first_pass_leaves_empty_keeps_its_type():
    snippet("x = []; y = []\nfor i in range(n):\n    for v in x: y.append(v)\n    x.append(i)\nx, y", "n = 3")


@pytest.mark.parametrize("fill", ["y = []; y.append(np.exp(v))", "y = [np.exp(v)]; y.append(y[0])", "y = [np.exp(v)]"])
def test_an_item_that_was_read_before_its_list_took_another_type_keeps_its_own(fill):
    snippet(f"x = [1.0]; v = x[0]; x.append(n)\n{fill}\nx, y", "n = np.float32(2)", rtol=1e-15)


@pytest.mark.parametrize("update", ["pass", "b = b + 1"])
def test_an_outlined_loop_body_knows_the_lengths_that_its_caller_does(update, tmp_path):
    source, signature = growth.nested_sums(4)
    source = source.replace("s0 = 0", "s0 = 0; b = np.ones((3, 1))").replace("+= row", "+= b.squeeze() * row")
    kernel = function_of(source.replace("s0 += s1", f"s0 += s1; {update}"), tmp_path)
    same(kernel, signature, (np.arange(6.0).reshape(2, 3),))


@pytest.mark.parametrize(
    "items, body, group",
    [
        ("(k, k / 3)", "return P[n], P[-n][1]", "scalar"),
        ("np.arange(k % 3 + 1) + k", "return P[n].sum()", "numpy"),
        ("(k, k / 3)", "return total(P) + n", "numpy"),
        ("2**53 + k if k % 2 else k / 4", "return 2**53 + n in P, n / 4 in P", "numpy"),
        ("k / 3 if k % 2 else k", "x = list(P); x.append(0.5); return float(x[n]), len(x)", "numpy"),
    ],
)
def test_many_constants_keep_their_answers(items, body, group, tmp_path):
    total = "def total(p):\n    t = 0.0\n    for k, w in p:\n        t += k * w\n    return t"
    source = f"import numpy as np\nP = [{items} for k in range(201)]\n{total}\ndef kernel(n):\n    {body}\n"
    same(function_of(source, tmp_path), "(int,)", *((n,) for n in range(202)), group=group)


@pytest.mark.parametrize(
    "start, update",
    [("[0]", "x = [len(row)]"), ("[]", "x = x + [1]"), ("[]", "x.append([len(x)])"), ("[[1]]", "x.append([1, 2])")],
)
def test_a_list_may_leave_a_deep_nest_of_peeled_loops(start, update, tmp_path):
    source, signature = growth.nested_sums(4)
    source = source.replace("s0 = 0", f"s0 = 0; x = {start}").replace("return s0", "return s0, x")
    kernel = function_of(source.replace("s0 += s1", f"s0 += s1; {update}"), tmp_path)
    same(kernel, signature, (np.arange(6.0).reshape(2, 3),))
