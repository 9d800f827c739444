"""Lists, dicts and sets that are passed in, and the changes to them that reach the caller."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from support.compare import compiled, same
from support.snippets import snippet, snippet_program
from support.stages import check_stages


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("x.sort()\nx.append(len(x))\nx, sum(x), np.array(x)", "x = [3, 1, 2]"),
        ("x[0] = 0.5\nx.append(np.float32(1))\nx[1] + 1", "x = [3, 1, 2]"),
        ("x[0] = None\nx.insert(0, 1j)\ndel x[-1]", "x = [3.0, 1.0, 2.0]"),
        ("x.append(1)\nx[7] = 0", "x = [0]"),
        ("x[0].append(5)\nx.append([1.5])\nx[-1] is x[0], x[1] is x[0], x", "x = [[0] * 2] * 2"),
        ("x.append(1)\nlen(y), x is y", "x = y = [0]"),
        ("for a in x: a += 1\nx.append(np.zeros(2))\nx.pop(0)", "x = [np.arange(3.0), np.ones(1)]"),
        ("x[1] += '!'\nx.reverse()\nx[0][1:]", "x = ['a', 'bc', 'd']"),
        ("x[0] = (x[0][0] + 1, 'b')\n[n for n, _ in x]", "x = [(1, 'a'), (2, '')]"),
        ("d['z'] = d.pop('a') / 2\nd['b'] += 1\nlist(d.items())", "d = {'a': 1, 'b': 2}"),
        ("d[1].append(len(d[2]))\nd.setdefault(3, []).append(0)\nd", "d = {1: [1], 2: [2, 3]}"),
        ("x[1][2, 3].add(0)\nx[0].clear()\n5 in x[1][2, 3]", "x = [{(0, 1): {1}}, {(2, 3): {5, 6}}]"),
        ("s.discard(2)\ns |= t\ns, 1 in t", "s, t = {1, 2}, frozenset({7})"),
        ("x[part], part.step, part", "x, part = [1, 2, 3, 4], slice(None, -1, 2)"),
        (
            "x[1:2] = x\ndel x[::3]\nx[::-2] = [0, 0]\nx[5:] = ()\na, *b, c = x\na, b, c, x.index(0, 2)",
            "x = [1, 2, 3, 4]",
        ),
        ("[v for v in x if v is not None]", "x = [None, 2.5]"),
    ],
)
def test_changes_reach_the_caller(code, call):
    snippet(code, call)


def test_the_interpreter_agrees():
    def kernel(rows, table):
        rows[0].append(0.5)
        table["new"] = rows[1]
        return rows[0] is rows[1], table["old"]

    check_stages(kernel, lambda: ([[1]] * 2, {"old": [2]}), lambda: ([[1], [2]], {"other": [3]}))


def test_optional_arguments():
    def kernel(a, scale, out):
        result = a * (1.0 if scale is None else scale)
        if out is not None:
            out[:] = result
        return result

    signature = "(float64[:], float | None, float64[:] | None)"
    same(kernel, signature, (np.ones(2), None, None), (np.ones(2), 2.0, np.zeros(2)), (np.ones(2), None, np.zeros(3)))


def test_objects_keep_their_identity():
    def kernel(rows, table):
        rows[0][1] += 1
        rows.reverse()
        return rows, table, table[0]

    first, array = [1, 2.5], np.ones(1)
    rows, table = [first, []], {0: array}
    counts = sys.getrefcount(first), sys.getrefcount(array)
    for _ in table:  # A dict that the kernel only reads is not touched.
        result = compiled(kernel, "(list[list[float]], dict[int, float64[:]])")(rows, table)
    assert all(x is y for x, y in zip((*result, rows[1]), (rows, table, array, first), strict=True))
    assert repr(first) == "[1, 3.5]"
    del result
    assert (sys.getrefcount(first), sys.getrefcount(array)) == counts


@pytest.mark.parametrize(
    ("signature", "value", "message"),
    [
        ("list[int]", [1, 2.5], "x[1] is 2.5, of type float"),
        ("list[float]", [np.float32(1)], "x[0] is np.float32(1.0), of type float32"),
        ("list[list[int]]", [[1], [2, "3"]], "x[1][1] is '3', of type str"),
        ("dict[str, int]", {"a": 1, "b": None}, "x['b'] is None"),
        ("dict[str, int]", {1: 2}, "a key of x is 1"),
        ("set[int]", {"a"}, "an item of x is 'a'"),
        ("list[int]", (1, 2), "has no signature for ((int, int), list[int])"),
    ],
)
def test_a_wrong_item_is_named(signature, value, message):
    kernel = compiled(snippet_program("log.append(len(x))", "x, log = 0, 0").function(), f"({signature}, list[int])")
    with pytest.raises(TypeError) as caught:
        kernel(value, log := [0])
    assert message in str(caught.value)
    assert log == [0]


def test_what_cannot_be_packed_changes_nothing():
    kernel = compiled(snippet_program("x.clear()\nlen(y)", "x, y = 0, 0").function(), "(list[int], list[float])")
    with pytest.raises(OverflowError):
        kernel(x := [1, 2**64], [])
    with pytest.raises(TypeError, match="where the signature has two types"):
        kernel(y := [1], y)
    assert (x, y) == ([1, 2**64], [1])


def test_an_item_may_hold_many_arrays():
    snippet("x.append((a + 1,) * 20)\nx.pop(0), len(x)", "a, x = np.ones(2), [(np.zeros(1),) * 20]")


class Tally:
    hits: int
    total: float


def _changes_some(x, d, s, tally):
    x[0] = 5
    x.append(6)
    d["a"] = d.pop("b")
    s.discard(1)
    tally.hits += 1
    print()


def test_only_changes_are_written_back(monkeypatch):
    """The `print` stands for another thread, which changes other items while the kernel runs."""
    x, d, s, tally = [0, 1], {"a": 0, "b": 1, "c": 2}, {1, 2}, Tally()
    tally.hits, tally.total = 0, 0.5

    def meanwhile(text):
        x[1], d["c"], d["d"], tally.total = 7, 8, 9, 1.5
        s.add(3)

    kernel = compiled(_changes_some, "(list[int], dict[str, int], set[int], Tally)")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", SimpleNamespace(write=meanwhile))
        kernel(x, d, s, tally)
    assert (x, d, s, vars(tally)) == ([5, 7, 6], {"a": 1, "c": 8, "d": 9}, {2, 3}, {"hits": 1, "total": 1.5})
    tally.total = 2**60 + 1
    kernel(x, d | {"b": 0}, s, tally)
    assert tally.total == 2**60 + 1


def test_keys_keep_the_order_that_the_kernel_gave_them():
    code = "for k in list(d):\n    if k % 2: del d[k]\nd[1] = 5\nd[2] = d.pop(2, 0)\n"
    code += "for k in range(n): d[-1] = k; del d[-1]"
    snippet(code, "d, n = {k: k for k in range(9)}, 50", "d, n = {1: 1, 2: 2}, 0", "d, n = {2: 0, 1: 0, 4: 0}, 1")


def _first(weights, a):
    return a[0] if weights is None else weights[0][0]


def test_an_absent_container_does_not_prevent_a_copy():
    kernel = compiled(_first, "(list[float64[:]] | None, float64[::1])")
    assert kernel(None, np.ones(4)[::2]) == 1
    with pytest.raises(TypeError):
        kernel([np.ones(1)], np.ones(4)[::2])


def test_a_wrong_item_is_named_inside_a_tuple():
    kernel = compiled(_first, "((list[int], int), int[:])")
    with pytest.raises(TypeError, match=r"weights\[0\]\[1\] is 'a'"):
        kernel(([1, "a"], 2), np.ones(1, int))
