import numpy as np
import pytest

from kernelyard.tasks.resolve.describe import Describer

BASE = """
    SCALE = 2.0
    def helper(x):
        return x * SCALE
    def f(x, n=1):
        return helper(x) + n
    """


def key(function):
    return Describer().describe(function).key


def test_a_key_ignores_place_comments_docstrings_and_annotations(module):
    dressed = '''
        import json
        UNRELATED = 5

        def f(x: float, n: int = (1)) -> float:
            """Now documented."""
            return (helper(x)   # and commented
                    + n)
        def helper(x): return x * SCALE
        SCALE = 4 / 2
        '''
    assert key(module(BASE).f) == key(module(dressed, "elsewhere").f)


@pytest.mark.parametrize(("old", "new"), [("2.0", "3.0"), ("x * SCALE", "x / SCALE"), ("n=1", "n=2"), ("+ n", "- n")])
def test_a_key_covers_globals_callees_defaults_and_the_body(module, old, new):
    assert key(module(BASE).f) != key(module(BASE.replace(old, new)).f)


def test_equal_constants_that_behave_differently_have_different_keys():
    def returning(value):
        return lambda: value

    grid = np.zeros((2, 2))
    values = [0, 0.0, -0.0, False, 0j, complex(0, -0.0), "0", None, (0,), [0], ((0,),), range(0), range(1, 1)]
    values += [np.float64(0), np.float32(0), np.int64(0), np.array(0.0), np.dtype("f8"), np.float64, float, 10**5000]
    values += [grid, grid.ravel(), grid.astype(int), np.asfortranarray(grid), grid + 1, float("nan"), -float("nan")]
    assert len({key(returning(value)) for value in values}) == len(values)


CYCLE = """
    def even(n): return n == 0 or odd(n - 1)
    def odd(n): return n != 0 and even(n - 1) and leaf(n)
    def leaf(n): return 1
    def top(n): return odd(n) + top(n)
    """


def test_keys_in_a_cycle_do_not_depend_on_where_it_is_entered(module):
    subject = module(CYCLE)
    alone = [key(function) for function in (subject.even, subject.odd, subject.top)]
    describer = Describer()
    together = [describer.describe(function) for function in (subject.top, subject.odd, subject.even)][::-1]
    assert [function.key for function in together] == alone
    assert together[0].callees == (alone[1],)
    assert set(together[2].callees) == set(alone[1:])
    assert key(module(CYCLE.replace("return 1", "return 2")).even) != alone[0]


def ring(steps):
    def link(step):
        def hop(n):
            return following(n - step)

        def connect(function):
            nonlocal following
            following = function

        following = None
        return hop, connect

    links = [link(step) for step in steps]
    for place, (_, connect) in enumerate(links):
        connect(links[(place + 1) % len(links)][0])
    return [hop for hop, _ in links]


def test_look_alike_members_of_a_cycle_share_a_key_only_if_it_is_symmetric():
    assert len({key(hop) for hop in ring([1, 1, 2, 2])}) == 4
    first, second, third, fourth = map(key, ring([1, 2, 1, 2]))
    assert first == third != second == fourth


def test_a_deep_graph_of_shared_callees_is_walked_once():
    def layer(left, right, depth):
        return lambda x: left(x) + right(x) + depth

    left = right = abs
    for depth in range(1500):
        left, right = layer(left, right, depth), layer(right, left, -depth - 1)
    describer = Describer()
    describer.describe(left)
    assert len(describer.functions) == 2 * 1500 - 1
