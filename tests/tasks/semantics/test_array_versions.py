"""Filling, choosing and storing, where the answer depends on the NumPy that builds the kernel."""

import pytest

from support.snippets import snippet

NUMBERS = [f"u = np.array([1, 2], np.uint8); n = {n}" for n in (3, 200, 300, -1, -(2**40))]


@pytest.mark.parametrize(
    "row",
    [
        "np.where(u > 1, u, n), np.where(u > 1, n, u.astype(np.int8)), np.select([u > 1], [u], 3)",
        "np.where(u > 1, u, 2**63 + 5)",
        "np.full_like(u, n), np.full(2, n, np.int8)",
        "np.full_like(u, 2**63 + 5)",
        "np.copyto(u, n)",
        "np.copyto(u, np.int64(n))",
        "np.copyto(u, np.array(n), where=u > 1)",
        "np.copyto(u, n, 'safe')",
        "np.copyto(u.view(np.int8), n, 'unsafe')",
    ],
)
def test_an_integer_that_may_not_fit(row):
    snippet(row, *NUMBERS)


def test_the_truth_of_an_array():
    snippet("1 if v else 0", *(f"v = np.ones({n})" for n in range(3)), "v = np.zeros(1)")


@pytest.mark.parametrize("row", ["i[i] = i[::-1]", "i[i] = np.arange(5)", "i[[4, 3, 2, 1, 0]] = i"])
def test_a_store_by_index_into_its_own_operand(row):
    snippet(row, "i = np.array([2, 0, 3, 1, 4])")
