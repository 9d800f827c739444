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
