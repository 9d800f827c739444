"""A set of numbers, or of tuples or frozen sets of them, has CPython's order."""

import collections
import dataclasses
import enum

import numpy as np
import pytest

from kernelyard.tasks.lowerings.python.containers import set_entries
from support.compare import compiled, same
from support.snippets import snippet


def _calls(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        span = int(rng.choice([6, 40, 300, 10**4, 2**62]))
        low = -span * int(rng.integers(2))
        yield tuple(rng.integers(low, span, int(rng.choice([5, 12, 40, 300]) * rng.random())).tolist() for _ in "ab")


def check(function, count=150):
    same(function, "(list[int], list[int])", *_calls(count))


def test_adding_deleting_and_popping():
    def kernel(a, b):
        s, seen = set(a), []
        for k, x in enumerate(a + b + a):
            if k % 7 == 3 and s:
                seen.append(s.pop())
            elif x in s:
                s.remove(x)
            else:
                s.add(x)
            if k % 50 == 9:
                seen.extend(s)
            if k == 333:
                s.clear()
        return seen, list(s), max(set(a), key=a.count, default=0)

    check(kernel)


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: float


@pytest.mark.slow
def test_other_keys():
    def kernel(a, b):
        pairs = list(zip(a, b, strict=False))
        return (
            list({x / 8 for x in a}),
            list({(x, (y, 0.5)) for x, y in pairs}),
            [sorted(each) for each in {frozenset(pair) for pair in pairs}],
            [point.x for point in {Point(x, y / 2) for x, y in pairs}],
        )

    check(kernel, 40)


def test_constants():
    snippet(
        "s = {100, 4, 36, -1, 20, 9}\nfirst = list(s)\ns.add(n)\n"
        "first, list(s), list({8, 0}), list({16, 8, 0}), list(set((9, 1, 17, 2.5, 33))), list({n, 8, 0}), "
        "list({(0, 1), (1, 0), (0, -1), (-1, 0)})",
        "n = 52",
        "n = 16",
    )


@pytest.mark.parametrize("items", ["100, 4, 36, -1, 20, 9", "40, 8, 72, 1 << 5, 3, 19, 51"])
def test_literals_that_are_looped_over_and_names_of_constants(items):
    snippet(
        f"seen, k = [n], 16\nfor x in {{{items}}}:\n  seen.append(x)\n"
        f"def each():\n  for x in {{{items}}}:\n    yield x\n"
        f"seen, [x for x in {{{items}}}], list(x for x in {{{items}}}), list(each()), list({{k, {items}}})",
        "n = 1",
    )


def test_an_argument_keeps_its_order():
    same(lambda s: (list(s), next(iter(s), 0)), "(set[int],)", *(lambda a=a: (set(a),) for a, _ in _calls(20)))


def test_an_argument_that_is_changed_and_looped_over():
    def kernel(s, b):
        for x in b:
            s.add(x) if x % 3 else s.discard(x)
        return sorted(s)

    same(kernel, "(set[int], list[int])", *((set(a), b) for a, b in _calls(20)))


def _operators(a, b):
    s, t = set(a), frozenset(b)
    return list(s | t), list(s & t), list(s - t), list(s ^ t), list(s.copy()), list(s | s), list(s & s)


def _methods(a, b):
    s, d = set(a), dict.fromkeys(b)
    return (
        (list(s.union(b, d)), list(s.intersection(b)), list(s.difference(b, a[::3]))),
        (list(s.difference(d)), list(s.symmetric_difference(b)), list(set(d))),
    )


def _in_place(a, b):
    s, t, seen = set(a), set(b), []
    for k in range(8):
        if k % 4 == 0:
            s ^= t
        elif k % 4 == 1:
            s -= set(b[::2])
        elif k % 4 == 2:
            s |= set(a[::3])
        else:
            s &= set(a + b[::3])
        seen.extend(s)
        seen.append(s.pop() if s else 0)
    return seen, list(set(s))


def _views(a, b):
    d, e, t = dict.fromkeys(a), dict.fromkeys(b), set(b)
    alias = t
    t |= d.keys()
    return (
        (list(d.keys() | e.keys()), list(d.keys() & e.keys()), list(d.keys() - alias), list(d.keys() ^ alias)),
        (list(alias & d.keys()), list(t), list(alias)),
    )


@pytest.mark.slow
@pytest.mark.parametrize("function", [_operators, _methods, _in_place, _views])
def test_sets_from_sets(function):
    check(function)


@pytest.mark.slow
def test_a_large_set_grows_by_less():
    same(lambda a: np.array(list(set(a))), None, (np.random.default_rng(0).integers(0, 10**9, 200_000),))


SPREAD = {1000, 8, -3, 2.5, (1, 2)} - {(1, 2), 2.5}


def test_a_global_set_of_numbers_keeps_its_order():
    assert list(SPREAD) != sorted(SPREAD)
    same(lambda n: [x + n for x in SPREAD], None, (1,))


def _without_order(given, a):
    made, hits = {(0, 0), (1, 2)}, 0
    for x in a:
        made.add((x, x % 3)) if x % 4 else made.discard((x - 1, (x - 1) % 3))
        given.remove(x) if x in given else given.add(x)
        hits += (x in SPREAD) + (x in {1, 2, 3.0}) + ((x + 1, 1) in made)
    return len(made), hits


def test_sets_whose_order_is_not_seen_have_the_quicker_table(monkeypatch):
    monkeypatch.delattr(set_entries, "laid_out")
    same(_without_order, "(set[int], list[int])", *((set(a), b) for a, b in _calls(40)))


def test_an_order_that_is_seen_late():
    def kernel(given, a):
        count = _without_order(given, a)[0]
        return sorted(given), count, list(set(a))

    same(kernel, "(set[int], list[int])", *((set(a), b) for a, b in _calls(10)))


Cell = collections.namedtuple("Cell", "row column")
OF_NUMPY = {np.int64(k) for k in (1000, 8, -3, 77, 21)}
OF_COMPLEX = {k + 1j for k in (1000, 8, -3, 77, 21)}
OF_CELLS = {Cell(k, 1) for k in (1000, 8, -3, 77, 21)}


def test_global_sets_of_other_numbers_and_of_namedtuples_keep_their_order():
    same(lambda n: ([x + n for x in OF_NUMPY], [x + n for x in OF_COMPLEX], [x.row for x in OF_CELLS]), None, (1,))


def _drained(given, a):
    seen = [given.pop()]
    for x in a[::3]:
        given.discard(x)
    seen.extend(given)
    while given:
        seen.append(given.pop())
    return seen


def test_a_set_from_python_keeps_its_order_while_it_only_loses_items():
    kernel = compiled(_drained, "(set[int], list[int])")
    for size in range(1, 60):
        a = np.random.default_rng(size).integers(-500, 500, size).tolist()
        for make in set, lambda a: set(dict.fromkeys(a)):  # Their tables have different sizes.
            assert kernel(make(a), a) == _drained(make(a), a)


def _worn(a):
    """A set whose table only its past explains."""
    made = set(a) | set(a[::2])
    for x in a[::3]:
        made.discard(x)
    if len(made) > 2:
        made.pop()
    return made


def _changed(given, twice, frozen, b):
    seen = list(set(given)), list(frozen | given), given.pop() if given else 0
    for x in b:
        given.add(x) if x % 3 else given.discard(x)
    return seen, list(twice)


@pytest.mark.slow
def test_a_set_from_python_has_pythons_table():
    def arguments(a, b):
        return (given := _worn(a)), given, frozenset(b), b

    calls = (lambda pair=pair: arguments(*pair) for pair in _calls(150))
    same(_changed, "(set[int], set[int], frozenset[int], list[int])", *calls)


def test_keys_that_python_hashes_in_another_way_are_still_found():
    def kernel(given, n):
        first = [shade.value for shade, _ in given]
        given.add((Shade.DARK, n))
        return first, sum((Shade.LIGHT, k) in given for k in range(50))

    def keys():
        return {(shade, k) for shade in Shade for k in range(20)}

    same(kernel, "(set[(Shade, int)], int)", lambda: (keys(), 3), lambda: (keys(), 30))


class Shade(enum.Enum):
    DARK, LIGHT = 1, 2


WORN = _worn([k * 40 for k in range(30)])


@pytest.mark.slow
def test_a_set_that_is_made_from_a_global_one():
    same(lambda n: (list(WORN | {n}), list({n, 40} ^ WORN), list(WORN - {n})), None, (80,), (7,))


def _returned(a, b):
    s, t = set(a), set(b)
    union = s | t
    for x in b[::2]:
        t.discard(x)
    t.update(a[::2])
    return union, s - t, t, frozenset(union), s


def test_a_returned_set_of_two_items_in_a_table_of_sixteen():
    def kernel(a):
        made = set(a)
        made.difference_update(a[2:])
        return made

    a = [8, 1, *range(20, 40)]
    assert list(compiled(kernel, "(list[int],)")(a)) == list(kernel(a)) == [1, 8]


def _only_added(a, b):
    return set(a), frozenset(b), {(x, 0.5) for x in a + b}


def _toggled(a, b):
    made = {100, 4, 36, -1, 20, 9}
    for x in a + b:
        made.remove(x) if x in made else made.add(x)
    return (made,)


@pytest.mark.parametrize("function", [pytest.param(_returned, marks=pytest.mark.slow), _only_added, _toggled])
def test_a_set_that_is_returned_has_its_order(function):
    kernel = compiled(function, "(list[int], list[int])")
    for call in _calls(300):
        assert [*map(list, kernel(*call))] == [*map(list, function(*call))]
