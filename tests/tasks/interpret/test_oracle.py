"""Every stage's IR, printed, parsed back and interpreted, against CPython."""

import pytest

from kernelyard.tasks.interpret.boxing import type_of
from support.records import Packed, Point, agree, sample
from support.stages import check_stages, interpreted, stages
from support.tables import from_row, rows
from tests.tasks.lowerings import test_numpy

QUICK = """
v + w * 2 - f, u + 100, i // 2, i % -3, i / 0, mi * f[:4], v < w, np.bitwise_count(i), np.signbit(vn), np.rint(v)
~np.exp(v), np.sin(f), z / z[::-1], z**0.3, np.sqrt(z), np.frexp(vn), np.fmin(v, vn).max(), m.sum(0)
v[1:] += v[:-1]; w[::-1] = w; m[:, 1] = k[:3]; z.imag[::2] = 1; ms.reshape(2, 6), m.T[::2], e[::-1]
~m @ s, np.linalg.solve(s, m.T), np.sort(v), np.argsort(i, kind="stable")
v[k[0]], m[n + 1]
u + 300
~n / 3, round(x, 1), c**y, math.gamma(x), divmod(x, y), float(np.float32(2**60 + n)), (x if yes else None)
a, *rest = n, 4, 5; a, rest, [j * j for j in range(n)] + [4, 5][:n]
a = [(v[j:], j) for j in range(n)]; a.insert(0, (v, 9)); del a[1]; a
a, (g, *h) = x, (n, y, c); twice = lambda p, q=2, *r, by=n: (p + q) * by + len(r); twice(a), twice(g, *h, by=3)
assert n < 0, f"{x:.1f} and {n!r}"
"""

TABLES = [text for name, text in vars(test_numpy).items() if name.isupper() and isinstance(text, str)]


def check(row, group="numpy"):
    function, arguments = from_row(row.lstrip("~"))
    tolerance = (2e-6 if "f" in function.__code__.co_varnames else 1e-12) if row[0] == "~" else 0
    check_stages(function, arguments, group=group, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("row", rows(QUICK))
def test_each_kind_of_statement(row):
    check(row)


@pytest.mark.parametrize("row", rows(QUICK)[:3])
def test_group_fast(row):
    check(f"~{row}", "fast")


@pytest.mark.slow
@pytest.mark.parametrize("row", rows("".join(TABLES)))
def test_numpys_functions(row):
    check(row)


ORIGIN = Point(0.0, 1)


def test_records_and_namedtuples():
    def kernel(a, point):
        a[1]["position"][2] = a[0]["cell"]["weight"] + point.x
        a["mass"] *= 2
        return a[::-1]["mass"], Point(a[1]["position"].sum(), y=point.y), ORIGIN

    arguments = sample(Packed, 3), Point(1.5, 2)
    for ir in stages(kernel, tuple(map(type_of, arguments))).values():
        agree(interpreted(ir), kernel, arguments)
