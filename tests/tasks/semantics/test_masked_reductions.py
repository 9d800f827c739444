"""A reduction takes the same `where` as NumPy's does."""

import pytest

from support import compare
from support.snippets import snippet, snippet_program

TABLE = "a = np.array([[0, 1, math.nan], [3, 4, 5]]); m = a > 0"
REDUCTIONS = [
    *(f"np.{name}(a, 0, where={{}})" for name in ("sum", "any", "mean", "nanprod", "nanmean", "nanvar")),
    "np.max(a, initial=0, where={})",
]


@pytest.mark.parametrize("where", ["m[None]", "m.T", "[1, 0, 1]"])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_a_mask_broadcasts_to_the_array(reduction, where):
    snippet(reduction.format(where), TABLE)


@pytest.mark.parametrize("where", ["2", "[2, 0, 0.5]"])
def test_a_number_in_a_mask_counts_by_its_truth(where):
    snippet(f"np.sum(a, 0, where={where}), np.nanmean(a, 1, where={where})", TABLE)


def test_a_mask_that_is_a_list_or_one_boolean():
    snippet(
        "np.mean(a[1], where=[True, False, True]), np.var(a, 0, where=c)", *(f"{TABLE}; c = {c}" for c in (True, False))
    )


def test_a_mask_applies_to_a_scalar():
    snippet("np.any(x, where=c), np.all(x - 1, where=c)", "x = 1.0; c = False", "x = 1.0; c = True")


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_an_array_of_numbers_is_refused_as_a_mask(reduction):
    function = snippet_program(reduction.format("m"), TABLE).function()
    assert "booleans for `where`" in compare.refusal(function, "(float64[:, :], int64[:, :])")
