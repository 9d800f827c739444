"""Generators, iterators, `nonlocal` and `match`."""

import pytest

from support.compare import refusal, same
from support.snippets import snippet, snippet_program
from support.stages import check_stages

CALLS = ["a, k = np.array([3, 0, 4, 1]), 2", "a, k = np.array([5]), 0", "a, k = np.arange(0), 7"]
PROGRAMS = {
    "resumed": """
def steps(n, scale=2):
    x = 1
    yield x
    x = a * scale
    while n:
        for item in x:
            if item > 6: continue
            elif item: yield item + n
            else:
                yield -1
                break
        else:
            yield 100
        n -= 1
        if n == 5: return
    yield from (7, 8)
list(steps(k)), sum(steps(1, 3))""",
    "lazy": """
log = []
def noisy():
    for x in a:
        log.append(int(x))
        yield x
g = noisy()
log.append(-1)
first = next(g, None)
pairs = list(zip(range(k), g))
first, pairs, log[:], list(zip(g, range(1))), log, next(g)""",
    "expressions": "g = (x * y for x in a if x for y in range(k))\nk = 3\nlist(g), list(g), 4 in (x for x in a)",
    "in a loop": """
total = 0
for i in range(k):
    for v in map(lambda x: x * i, filter(None, a)): total += v
    g = (x + i for x in a)
    total += max(g, default=0) + sum(n * x for n, x in enumerate(x - i for x in a))
total""",
    "kept": "z = zip(a, reversed(a), 'xyz')\ne = enumerate(z, k)\nnext(e, None), [p for p in z], list(e)",
    "one iterator twice": "i = iter(a)\nlist(zip(i, i, strict=k == 0)), tuple(map(abs, (k, -1.5)))",
    "unpacked": "x, y = (v for v in a if v > k)\np, *q = map(float, a)\nx, y, [*q, p, *(1 / v for v in q)]",
    "over a dict": "def keys(d): yield from d\nd = dict.fromkeys(a)\nfor x in keys(d):\n  if k: d[x + 9] = None\nd",
    "that catches": """
def inverses():
    for x in a:
        try:
            y = 12 // int(x)
            yield y
        except ZeroDivisionError:
            y = 0
        yield y
        a[k]
list(inverses())""",
    "nonlocal": """
def counter(start):
    def step(by=1):
        nonlocal start
        start += by
        return start
    return step
first, second, best = counter(k), counter(0.5), None
def note(x):
    nonlocal best
    if best is None or x > best: best = x
for x in a: note(first(x))
first(), second(), best""",
    "closures that are kept": "fs = []\nfor i in range(k): fs.append(lambda: i * 10)\n[f() for f in fs]",
    "match": """
out = []
for item in [(k, 1), (0, len(a)), (k, k)]:
    match item:
        case (0, 0) | (7, 7): out.append(0)
        case (x, y) if x == y: out.append(x)
        case (0, _) as whole: out.append(whole[1])
        case [first, *rest]: out.append(first + len(rest))
match list(a):
    case []: out.append(-1)
    case [x, *_, 1]: out.append(int(x))
match {'k': k, 'n': 3}:
    case {'k': 2, **others}: out.append(len(others))
    case {'n': int(n)}: out.append(n)
match (None if k else 'none'):
    case None: out.append(8)
    case str(): out.append(9)
out""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_agrees_with_python(name):
    snippet(PROGRAMS[name], *CALLS)


@pytest.mark.parametrize("name", ["resumed", "nonlocal", "match"])
def test_the_interpreter_agrees(name):
    program = snippet_program(PROGRAMS[name], *CALLS)
    check_stages(program.function(), *(lambda call=call: program.arguments(call) for call in CALLS))


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def g():\n  x = yield k\nlist(g())", "a `yield` must be a statement of its own"),
        ("def g():\n  try: yield k\n  finally: pass\nlist(g())", "with `finally`"),
        ("def g(f): yield f()\nmade = g(lambda: k)\nk = 5\nlist(made)", "a variable that it reads may yet change"),
        ("(x for x in range(k))", "cannot return a generator"),
        ("next([k])", "make one with `iter`"),
    ],
)
def test_refusals(code, reason):
    assert reason in refusal(snippet_program(code, "k = 0").function(), "(int,)")


def test_a_closure_inside_a_generator_sees_later_assignments():
    def counts(n):
        k = 0

        def read():
            return k

        yield read()
        k = n
        yield read()

    same(lambda n: list(counts(n)), None, (3,))


def _inverses(v):
    while v:
        try:
            inverse = 1 / v.pop()
        except ZeroDivisionError:
            continue
        else:
            yield inverse


def _readers(v):
    for k in v:
        yield lambda: k  # noqa: B023


def _pairs(v):
    items = iter(v)
    for first in items:
        yield first, next(items)


@pytest.mark.parametrize(
    "function",
    [
        lambda v: list(_inverses(v)),
        lambda v: [read() for read in list(_readers(v))],
        lambda v: list(_pairs(v)),
    ],
    ids=["in the else of a try", "a closure", "StopIteration inside"],
)
def test_what_a_yield_leaves_behind(function):
    same(function, None, ([1, 0, 4, 2],), ([1, 2, 4],))


@pytest.mark.parametrize(
    "items",
    ["map(lambda x: x + k, v)", "enumerate(filter(lambda x: shifted(x) > 3, v))", "(x + k for x in v)"],
)
def test_a_loop_changes_what_its_iterator_reads(items):
    code = f"def shifted(x): return x + k\nk, seen = 0, []\nfor y in {items}:\n  seen.append(y)\n  k += 1\nseen"
    snippet(code, "v = [4, 3, 1, 0]")


def test_a_map_cannot_outlast_what_its_function_reads():
    def later(v):
        k = 1
        items = (lambda function, values: map(function, values))(lambda x: x + k, v)
        k = 2
        return list(items)

    assert "may yet change" in refusal(later, "(list[int],)")


def test_a_yield_in_a_match():
    def walk(v):
        def scaled():
            return k * 10

        for k in v:
            match k:
                case 0 | 1:
                    continue
                case n if n > 3:
                    yield n
                    yield scaled()
                case 3:
                    yield -1

    same(lambda v: list(walk(v)), None, ([4, 3, 2, 1, 5],))
