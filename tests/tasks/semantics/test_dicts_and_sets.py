"""Dicts and sets that a kernel makes, reads as constants, and returns."""

import collections

import pytest

from support.compare import compiled, refusal, same
from support.generated.programs import Program
from support.snippets import snippet, snippet_program

CALLS = [f"a = np.array({items}, np.int64)" for items in ("[3, 1, 3, 7, 1, 3]", "[]", "np.arange(300) * 64 % 1000")]


@pytest.mark.parametrize(
    "code",
    [
        "d = {}\nfor v in a: d[v] = d.get(v, 0) + 1\nd, len(d), bool(d), 3 in d, 3.0 in d, 4 not in d, list(d)",
        "d = {}\nfor k, v in enumerate(a): d.setdefault(v % 3, []).append(k)\nd, [len(x) for x in d.values()]",
        "d = {int(v): v / 2 for v in a if v > 1}\nsorted(d.items()), (3, 1.5) in d.items(), 1.5 in d.values(), d[3]",
        "d = dict(zip(a, a[::-1]))\nfor v in a[::2]: d.pop(v, None)\nd[3] = 0\nlist(reversed(d)), d.popitem(), d",
        "d = dict.fromkeys(a, 0.5)\nwhile len(d) > 2: d.popitem()\nd[9] = 1\ne = d.copy()\ndel d[9]\nd, e, d == e",
        "d = {(v, v % 2 == 0): a[:v] for v in a}\nd[3, False], d",
        "d = {1: 1, 2.5: 2, len(a): 3, True: 4}\nd, {**d, 7: 0, **{1: 9}}, d | {2.5: 0}, dict({'y': 2}, x=len(a))",
        "d = {v: 0 for v in a}\nfor k in d: d[k] += k\nd |= {0: 1}\ne = d.copy()\nd.clear()\nd[1] = 2\nd, e",
        "d = {v: 0 for v in a}\nfor k in d: d[k + 1000] = 1\nlen(d)",
        "r = {'mean': a.sum() / 2, 'all': a, 'n': len(a)}\nr, r['all'][:1], 'n' in r, r.get('x', 5), [r, r]",
        "d = {v: {w: v * w for w in a[:2]} for v in a[:3]}\nd, d[3][1]",
        "d = {'low': 0, 'high': 0}\nfor v in a: d['low' if v < 3 else 'high'] += 1\nd, max(d, key=d.get)",
        "d = {0.5: 1, None: 2, -0.0: 3, 2**63: 4, math.inf: 5}\n[d.get(k * len(a), 0) for k in (0, 0.5, 2.0**63 / 6)]",
    ],
)
def test_dicts(code):
    snippet(code, *CALLS)


@pytest.mark.parametrize(
    "code",
    [
        "s = set(a)\ns, len(s), 7 in s, sorted(s), sum(s), {v % 4 for v in a}, frozenset(v + 1 for v in a), {*a, 2}",
        "s, t = set(a), {1, 2, 3}\ns | t, s & t, s - t, s ^ t, s <= t, t < s, s >= t, s == t, s.isdisjoint(t), t != s",
        "s = set(a)\ns.union(range(3), [9]), s.intersection(a[:2], [3]), s.difference([1], (7,)), s.issubset(a)",
        "s = set()\nfor v in a:\n  if v in s: s.remove(v)\n  else: s.add(v)\ns.discard(5)\ns.remove(3)\ns",
        "s = set(a)\ns |= {2}\ns -= {1}\ns ^= {3, 4}\ns &= set(range(8))\nt = s.copy()\ns -= s\ns, t",
        "s, t = set(a), 0\nwhile s: t += s.pop()\nt, s, s.pop()",
        "d = {v: 1 for v in a}\nd.keys() & {1, 2}, d.keys() == set(a), {frozenset((v, 1)) for v in a[:3]}",
        "a[0] in {1, 2, 3}, [set(a[:k]) for k in range(len(a) // 50)]",
    ],
)
def test_sets(code):
    snippet(code, *CALLS)


def test_lists_compare_by_their_items():
    snippet("x, y = list(a), [3, 1]\nx == y, x != y, x < y, y <= x, x[:2] == y, x >= x", *CALLS)


def test_defaultdict_and_counter():
    def kernel(a):
        groups, counts = collections.defaultdict(list), collections.Counter(v % 5 for v in a)
        nested = collections.defaultdict(lambda: collections.defaultdict(int))
        for k, v in enumerate(a):
            groups[v].append(k)
            nested[v % 2][k % 2] += 1
        other = collections.Counter(a[:2])
        other.update({3: 2})
        other.subtract([0])
        del other[99]
        return (
            groups,
            dict(nested),
            counts,
            counts[99],
            counts.most_common(2),
            counts.total(),
            counts - other,
            other + counts,
        )

    for call in CALLS:
        same(kernel, "(int64[:],)", lambda call=call: Program(("a",), (), ()).arguments(call))


PRIMES = {2, 3, 5, 7, 11}
SQUARES = {k: k * k for k in range(500)}
SETTINGS = {"scale": 2.5, "shape": (2, 3), "names": {"x": 1}}


@pytest.mark.parametrize("group", ["numpy", "scalar", "fast"])
def test_constants_need_no_memory(group):
    def kernel(n):
        rows, columns = SETTINGS["shape"]
        total = sum(PRIMES) + sum(SQUARES.values()) + SETTINGS["names"]["x"]
        return n in PRIMES, n in {1, 4}, SQUARES.get(n, -1) * SETTINGS["scale"], SQUARES[n], rows * columns, total

    same(kernel, "(int,)", *((n,) for n in (0, 3, 4, 499, 500, -1)), group=group)


def test_a_global_is_never_changed():
    def kernel(n):
        SQUARES[n] = 0

    assert "a global list, dict or set is a constant" in refusal(kernel, "(int,)")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("{a: 1}", "a key that cannot be hashed"),
        ("{[1]: len(a)}", "a key that cannot be hashed"),
        ("d = {1: a}\nd[2] = 0\nd", "holds one kind of item"),
        ("frozenset(a).add(1)", "for a frozenset"),
        ("set(a) | [1]", "for a set and something else"),
    ],
)
def test_refusals(code, reason):
    assert reason in refusal(snippet_program(code, CALLS[0]).function(), "(int64[:],)")


def test_a_nan_is_no_key():
    with pytest.raises(ValueError, match="a NaN cannot be a key"):
        compiled(snippet_program("len({x, 1.0})", "x = 0.0").function(), "(float,)")(float("nan"))
