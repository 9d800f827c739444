"""itertools, bisect, heapq, functools, operator, copy and deques, with `hash`, `callable` and `hasattr`."""

import bisect
import copy
import dataclasses
import functools
import heapq
import itertools
import operator
from collections import deque

import pytest

from support.compare import compiled, refusal
from support.generated import programs
from support.snippets import snippet, snippet_program
from support.stages import check_stages


@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: float = 0.5


class Job:
    """Jobs of one rank are neither equal nor in order, and a negative rank cannot be compared."""

    def __init__(self, rank, name):
        self.rank, self.name = rank, name
        if rank:
            self.urgent = True

    def __lt__(self, other):
        if self.rank < 0:
            raise KeyError(self.rank)
        return self.rank < other.rank


@pytest.fixture(autouse=True)
def _names(monkeypatch):
    names = programs.namespace() | {module.__name__: module for module in (bisect, copy, dataclasses, heapq, operator)}
    names |= {name: value for name, value in vars(itertools).items() if name[0] != "_"}
    names |= {"reduce": functools.reduce, "partial": functools.partial, "deque": deque, "Point": Point, "Job": Job}
    monkeypatch.setattr(programs, "namespace", names.copy)


SIGNATURE = "(list[int], int)"
CALLS = [
    "v, k = [3, 0, 0, 4, 1, 1, 5], 2",
    "v, k = [5], 0",
    "v, k = [], 1",
    "v, k = [2, 2, -1, 7], -1",
    "v, k = [n * n % 11 for n in range(13)], 5",
    "v, k = [1, 2, 3], 3",
]
PROGRAMS = {
    "endless": """
(list(zip(v, count(k), count(0.5, k))), list(islice(cycle(v), 9)), list(repeat(None, k)), next(repeat(v)) is v,
 isinstance(count(), count))""",
    "one pass": """
(list(accumulate(v)), list(accumulate(v, max, initial=0.5)), list(chain(v, (), range(k), [0.5])),
 list(chain.from_iterable(range(x) for x in v)), list(compress('abcde', v)), list(dropwhile(bool, v)),
 list(filterfalse(None, v)), list(starmap(operator.sub, pairwise(v))), list(zip_longest(v, range(k))))""",
    "what is left": """
i, j = iter(v), iter(v)
list(islice(i, k, 4, 2)), list(i), list(takewhile(lambda x: x != k, j)), next(j, None)""",
    "groupby": """
kept = list(groupby(v))
[(key, list(g)) for key, g in groupby(v, lambda x: x > k)], [(key, next(g, None)) for key, g in kept]""",
    "tee": "i = iter(v[k:])\np, q, r = tee(i, 3)\nnext(q, None), next(i, None), list(zip(p, q)), list(r), list(p)",
    "selections": """
(list(product(v[:2], 'ab', repeat=2)), list(permutations(v[:k], 3)), list(permutations('abc')),
 list(combinations(v, 3)), list(combinations_with_replacement(v, 2)), list(combinations(v, 0)), list(product()))""",
    "bisect": """
found = bisect.bisect(v, k), bisect.bisect_left(np.array(v), 1, k), bisect.bisect_right(v, -1, 0, k, key=operator.neg)
bisect.insort(v, k)
bisect.insort_left(v, 1, hi=k, key=abs)
found""",
    "heaps": """
heap, seen = [], []
for n, x in enumerate(v):
    heapq.heappush(heap, (x / 2, n))
    seen.append(heap[:])
heapq.heapify(v)
seen, v[:], heapq.heappushpop(v, k), heapq.heapreplace(v, k), [(heapq.heappop(heap), heap[:]) for _ in range(k)]""",
    "ties and exceptions in a heap": """
heap = []
try:
    for n, x in enumerate(v): heapq.heappush(heap, Job(x, n + k))
    heapq.heappop(heap)
except KeyError: pass
[job.name for job in heap]""",
    "the best": """
i = iter(v)
heapq.nsmallest(k, v, key=lambda x: x % 3), heapq.nlargest(k, i, lambda x: x // 2), list(i)""",
    "merge": """
log = []
def key(x):
    log.append(x)
    return x // 2
list(heapq.merge(v, range(k), (1, 4), key=key, reverse=k > 2)), log""",
    "functions": """
def f(x, y, z=1): return x * 100 + y * 10 + z
g, p, late = partial(f, k, z=3), Point(k), partial(lambda x: x + k, 1)
k += 1
(late(), g(2), g(2, z=k), list(map(partial(max, 2), v)), reduce(f, v, 0.5), operator.itemgetter(0, -1)(v),
 reduce(f, v[:4]), hash(p),
 operator.attrgetter('x', 'y.real')(p), operator.methodcaller('count', k)(v), operator.call(f, k, y=2), operator.inv(k),
 operator.concat(v, [k]), operator.iconcat(v, [1])[:], operator.countOf(v, k), operator.indexOf(v, 1))""",
    "copies and questions": """
job, w, d = Job(k, v), copy.copy(v), {k: v}
other, e = copy.copy(job), copy.copy(d)
other.rank, e[9] = 9, v
w.append(1)
(w, d, e, job, other, other.name is v, copy.copy((k, 'a')), dataclasses.replace(Point(k), y=2.5),
 hasattr(job, '__len__'), hasattr(v, 'pop'), hasattr(k, 'shape'), callable(job), callable(Job), callable(lambda: 0),
 callable(k), callable(abs), hasattr(other, 'urgent'))""",
    "the ends of a deque": """
q, last, seen = deque(), deque(v, k), []
for x in v:
    q.append(x) if x % 2 else q.appendleft(x)
    last.appendleft(x)
    q.rotate(x - k)
    seen.append((list(q), q.popleft() if x == 4 else q[-1]))
q.extendleft(q)
q += last
match last:
    case [x, *rest]: seen.append((rest, x))
(seen, q.pop(), q, last, last.maxlen, list(reversed(q)), f'{last}', type(q) is deque, isinstance(q, list), bool(last),
 [x for x in deque()])""",
    "the middle of a deque": """
q = deque(v)
r = q.copy()
q.insert(k, 8)
q[0] = 6
del q[k]
q.reverse()
found = k in q, q.count(1), q == r, q != v, q < r, q is r, q * k, q + r
r.clear()
r.append(k)
q.remove(1)
found, q, r, q.index(1, -5)""",
    "a deque that changes": """
q = deque(v)
i = iter(q)
for x in q:
    if x == k: q.pop()
if k == 1: q.append(0)
list(i)""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_agrees_with_python(name):
    snippet(PROGRAMS[name], *CALLS, signature=SIGNATURE)


def test_hash():
    numbers = [(-1, -1.0), (2**61 - 1, 0.1), (-(2**63), -1e300), (7, 5e-324), (2**63 - 1, "-inf"), (0, 2.0**61)]
    snippet(
        "hash(k), hash(x), hash(complex(x, k)), hash((k, (x, True), ())), "
        "hash(np.int64(k).astype(np.uint64)), hash(10**30)",
        *(f"k, x = {k}, {x}" for k, x in numbers),
    )


def test_the_interpreter_agrees():
    program = snippet_program("q = deque(v, 3)\nq.rotate(k)\nq, list(pairwise(q))", *CALLS)
    check_stages(program.function(), *(lambda call=call: program.arguments(call) for call in CALLS[:2]))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "i = starmap(divmod, [(1, k), (1, 1)])\ntry: next(i)\nexcept Exception: pass\nlist(i)",
            "cannot go on",
        ),
        ("x = nan * k\nx in deque([x])", "NaN"),
    ],
)
def test_it_raises_where_it_cannot_be_exact(code, message):
    with pytest.raises(ValueError, match=message):
        compiled(snippet_program(code, "k = 0").function(), "(int,)")(0)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("hash((k, 'a'))", "differs between processes"),
        ("hasattr(Job(k, 0), '__dict__')", "cannot tell"),
        ("deque([k]) == np.arange(1)", "for a deque and something else"),
        ("np.array(deque([k]))", "deque"),
    ],
)
def test_refusals(code, reason):
    assert reason in refusal(snippet_program(code, "k = 0").function(), "(int,)")
