"""A set's items come in Numba's order."""

import numba
import numpy as np
import pytest

from kernelyard.tasks.resolve.callables import generated_function
from support.against_numba import as_numba
from support.compare import compiled, refusal

pytestmark = pytest.mark.filterwarnings("ignore::numba.NumbaPendingDeprecationWarning")


def vectors():
    generator = np.random.default_rng(0)
    sizes = (0, 5), (7, 40), (8, 10**6), (40, 30), (300, 2**62), (500, 200)
    return [(generator.integers(-span, span, count), generator.integers(-span, span, 33)) for count, span in sizes]


def test_a_loop_over_one():
    def loop(a, b):
        return [item for item in set(a)]  # noqa: C416

    as_numba((loop, *vectors()))


def test_what_is_looked_for_is_cast_to_the_type_of_the_items():
    def has(a, x):
        return x in set(a), x not in {7, 8}, 2**32 + 7 in set(a)

    as_numba((has, (np.int32([7]), 7.5), (np.int32([8]), 6.5)))


@pytest.mark.slow
def test_changes_and_combinations():
    def changes(a, b):
        s = set()
        for item in a:
            s.add(item)
        for item in a[::2]:
            s.discard(item)
        s.update(b)
        first = list(s)
        return first, [s.pop() for _ in range(len(s) - 2)], list(s)

    def combinations(a, b):
        s, t = set(a), set(b)
        return list(s | t), list(s & t), list(s - t), list(s ^ t)

    as_numba((changes, *vectors()), (combinations, *vectors()))


@pytest.mark.slow
def test_displays_and_arguments():
    """From text, since Python gives a constant set another order when it loads that from a `.pyc` file."""
    sets = "given", "{16, 0}", "{1, 17, 33, 49, 65, 81, 97, 113, 2}", "{n, n + 16, n + 32}"
    lists = ", ".join(f"list({each})" for each in sets)
    text = f"def f(given, n): return {lists}, [item for item in {{17, 1, 33, -1, 49}}]"
    as_numba((generated_function("f", text, {}), ({*range(0, 800, 50)}, 3)))


def test_a_table_whose_slots_have_all_been_used():
    def cycle(n):
        s = {-5}
        for item in range(n):
            s.add(item)
            s.remove(item)
        return n in s, list(s)

    assert compiled(cycle, "(int64,)", "numba")(100) == cycle(100)


def test_object_mode_refuses_the_order():
    @numba.njit
    def last(n):
        with numba.objmode(found="int64"):
            for item in {n, 8}:
                found = item
        return found

    assert "in Python's order" in refusal(last, "(int64,)", "numba")
