"""A `StopIteration` inside an iterator's own code, and dicts that change under their iterators."""

import itertools

import pytest

from support.compare import compiled, same
from support.snippets import snippet


class Empty(StopIteration):
    pass


def first(items):
    return next(iter(items))


def first_by_loop(items):
    for item in items:
        return item
    raise Empty


def first_or_again(items):
    try:
        return first(items)
    except StopIteration:
        raise


def first_or_zero(items):
    try:
        return first(items)
    except StopIteration:
        return 0


def firsts(rows, take):
    for row in rows:
        yield take(row)


@pytest.mark.parametrize(
    "use",
    [
        lambda rows: list(firsts(rows, first)),
        lambda rows: list(firsts(rows, first_by_loop)),
        lambda rows: list(firsts(rows, first_or_again)),
        lambda rows: list(firsts(rows, first_or_zero)),
        lambda rows: [sum(first(row) for row in rows)],
        lambda rows: [int(any(first(row) > 5 for row in rows))],
        lambda rows: sorted(x for row in rows for x in range(2) if first(row)),
        lambda rows: [first(row) for row in rows],
        lambda rows: list(map(first, rows)),
        lambda rows: [k * x for k, x in enumerate(map(first_by_loop, rows))],
        lambda rows: [len(row) for row in filter(first, rows)],
        lambda rows: [len(row) for row in itertools.takewhile(first, rows)],
        lambda rows: list(itertools.chain(map(first, rows), [9])),
    ],
)
def test_stop_iteration_from_a_call(use):
    def kernel(rows):
        try:
            return use(rows)
        except StopIteration:
            return [-1]
        except RuntimeError:
            return [-2]

    same(kernel, "(list[list[int]],)", ([[1, 2], [3]],), ([[1], [], [7]],))


def _tree_size(counts):
    if (count := next(counts, -1)) < 0:
        return next(counts)
    return 1 + sum(_tree_size(counts) for _ in range(count))


def test_stop_iteration_from_recursion():
    same(lambda v: _tree_size(iter(v)), None, ([2, 0, 1, 0],), ([2, 0],))


def test_stop_iteration_ends_a_callable_and_always_comes():
    calls = "v = [1, 2, 0, 4]", "v = [1, 2]"
    snippet("it = iter(v)\nlist(iter(lambda: next(it), 0))", *calls)
    snippet("def stop(x):\n  raise StopIteration\nsum(stop(x) for x in v[2:])", *calls)
    snippet("it = iter(np.ones((len(v), 2)))\nsum(next(it) for _ in range(3))", *calls)


def test_a_map_does_not_end_silently_after_an_exception():
    def kernel(v):
        inverses = map(lambda x: 1 / x, v)  # noqa: C417
        try:
            next(inverses)
        except ZeroDivisionError:
            v[0] = 1
        return list(inverses)

    kernel = same(kernel, None, ([1, 2],))
    with pytest.raises(ValueError, match="an exception has passed through it"):
        kernel([0, 2])


@pytest.mark.parametrize(
    "iterator",
    [
        "iter(d)",
        "iter(d.items() if n < 9 else None)",
        "(k + n for k in d)",
        "enumerate(d.values())",
        "map(max, d, d)",
        "filter(None, d)",
        "reversed(d.values())",
        "itertools.islice(d, 5)",
    ],
)
def test_a_change_before_the_first_item(iterator):
    code = f"import itertools\nd = {{1: 2, 3: 4}}\nits = [{iterator}]\nd[n] = 0\nlist(its[0])"
    snippet(code, "n = 3", "n = 5")


def test_a_change_that_keeps_the_size_inside_a_generator():
    def kernel(d, n):
        def keys():
            yield from d

        seen = []
        for key in keys():
            seen.append(key)
            if key == n:
                d[key + 10] = d.pop(key)
        return seen

    same(kernel, None, ({1: 2, 3: 4}, 0), ({1: 2, 3: 4}, 1))


def test_a_set_that_changes_before_its_first_item():
    def kernel(s):
        it = iter(s)
        s.add(7)
        return sum(it)

    assert compiled(kernel, "(set[int],)")({1, 7}) == 8
    same(kernel, None, ({1, 2},))
