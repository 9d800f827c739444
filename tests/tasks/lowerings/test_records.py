import collections
import re
import sys
import typing

import numpy as np
import pytest

from kernelyard.tasks.interpret.programs import runnable
from kernelyard.tasks.model.record_types import element_of
from support import compare, loading
from support.records import Aligned, Options, Packed, Pair, Point, agree, same, sample, signature
from support.tables import define, rows

#: Statements between semicolons, on vectors `a` and `b` and a matrix `m` of records. The last is returned.
ROWS = """
    r = a[i]; r["id"], r["mass"], r["alive"], r["spin"], r["cell"]["weight"], r["trail"][1]["value"][1, 0], r[1]
    a[i]["mass"] += 2; a[0]["id"] = 7.9; a[1]["position"][2] = -1; a[2]["cell"]["row"] -= 1; a[3]["spin"] = 2j
    m[0]["mass"] = np.sqrt(a["mass"][:3]); b["alive"] = True; a[0]["cell"]["row"] = 40_000 + i
    a[i + 5]["id"]
    a["mass"], a["position"], a["cell"], a["trail"]["value"], m["spin"], m.T[1], a[::-2], a[i], a[i]["cell"], a[i, ...]
    a.shape, m.ndim, m.size, a.itemsize, a.nbytes, len(a), len(a[0]), a.dtype == b.dtype, a["position"].shape
    a["mass"].sum(), np.max(m["id"]), a["position"].mean(axis=0), a["mass"] * b["id"] > 9, -m["spin"]
    a["mass"] += b["mass"][::-1]; a["position"] *= 2; m["id"] = a["id"][:3]; b["mass"][1:] = b["mass"][:-1]
    np.multiply(a["mass"], 2, out=b["mass"]); a["id"].fill(3); a[i]["position"] = b[0]["position"] - 1
    a["mass"][a["id"] > 5] = 0; b["position"][np.array([2, 0]), 1] = 4; a["spin"][b["alive"]]
    a[0] = b[i]; a[1], a[2] = a[2], a[1]; b[1:] = b[:-1]; m[...] = a[:3]; b[0]["cell"] = a[3]["cell"]
    a[:] = a[::-1]
    a[:2] = b[:3]
    a["cell"] = (1, 2.5); b[0]["cell"] = 3; m["cell"][0, 1] = (i, i)
    a[a["alive"]], a[np.argsort(-a["mass"])], m[:, np.array([2, 2])], m[m["id"] > 5]
    a[np.array([3, 0])] = a[:2]; b[b["alive"]] = a[i]; m["cell"][m["alive"]] = (1, 2)
    c = a.copy(); r = a[0].copy(); a["id"] = 0; c, r, m.T.copy()
    c = np.zeros(3, a.dtype); c[1] = a[i]; d = np.empty_like(m); d[:] = m; c, d, np.zeros_like(a, float)
    [p["mass"] * q["id"] for p, q in zip(a, reversed(b))], [x for x in a["mass"]], [row[1] for row in m]
    r = a[0] if i else b[1]; v = b if i > 5 else a[::2]; r["id"] = 9; v[0]["mass"] = 4; (r if i else None)
    row, weight = a[i]["cell"]; row + weight, [k * x for k, x in enumerate(a["mass"])]
"""


def from_row(row):
    *statements, last = row.split("; ")
    is_statement = re.search(r" [-+*]?= ", last)
    lines = [*statements, last if is_statement else f"return {last}"]
    return define("def kernel(a, b, m, i):\n" + "".join(f"    {line}\n" for line in lines))


CASES = [
    pytest.param(row, name, id=f"{number}-{name}", marks=() if number in (0, 1, 4, 10) else pytest.mark.slow)
    for number, row in enumerate(rows(ROWS))
    for name in ("Aligned", "Packed")
]


@pytest.mark.parametrize(("row", "name"), CASES)
def test_records_behave_as_numpys(row, name):
    dtype = {"Aligned": Aligned, "Packed": Packed}[name]
    function, types = from_row(row), signature(f"({name}[::1], {name}[:], {name}[::1, :], int)")

    def arguments():
        return sample(dtype, 4), sample(dtype, 9)[:0:-2], sample(dtype, 3, 2).T, 1

    kernel = compare.compiled(function, types)
    agree(kernel, function, arguments)
    assert loading.live_blocks(sys.modules[kernel.__module__]) == 0
    agree(runnable(compare.program(function, types)), function, arguments)


def advance(particles, dt):
    for p in particles:
        p.position[0] += dt * p.mass
        p.id = p.id + 1
    particles[0] = particles[1]
    particles[-1].cell.weight *= 2
    return particles


@pytest.mark.parametrize("name", ["Aligned", "Packed"])
def test_fields_are_attributes_as_in_a_recarray_and_need_no_allocation(name):
    dtype = {"Aligned": Aligned, "Packed": Packed}[name]
    kernel = same(advance, f"({name}[::1], float)", lambda: (sample(dtype, 3).view(np.recarray), 0.5), group="loops")
    particles = sample(dtype, 3)
    assert kernel(particles, 1.0) is particles


def stretch(pairs):
    pairs["x"] *= pairs["y"]
    return pairs["y"].sum()


def misaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype)
    moved[...] = array
    return moved


def test_an_argument_must_have_the_dtype_but_may_lie_in_any_way():
    ways = [np.copy, misaligned, lambda a: a[::-2], lambda a: a.astype(Pair.newbyteorder()), lambda a: a[:0]]
    kernel = same(stretch, "(Pair[::1],)", *(lambda way=way: (way(sample(Pair, 5)),) for way in ways))
    others = [
        [("y", "f8"), ("x", "f8")],
        [("x", "f8"), ("y", "i8")],
        [("x", "f8"), ("y", "f8"), ("z", "f8")],
        "c16",
        "V16",
    ]
    for wrong in [*(np.zeros(2, dtype) for dtype in others), np.zeros((2, 2), Pair), np.zeros(2, Pair)[0]]:
        with pytest.raises(TypeError, match=r"signatures are:\n  \(Pair\[::1\],\)"):
            kernel(wrong)
    frozen = sample(Pair, 2)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        kernel(frozen)


def swap(pair):
    pair["x"], pair["y"] = pair["y"], pair["x"]
    return pair["x"]


def test_one_record_is_a_view_as_an_argument_and_as_a_result():
    kernel = same(swap, "(Pair,)", lambda: (sample(Pair, 1)[0].copy(),))
    for pairs in (sample(Pair, 2), misaligned(sample(Pair, 2))):
        x, y = pairs[1].item()
        assert kernel(pairs[1]) == y
        assert pairs[1].item() == (y, x)
    last, itself = compare.compile_many(
        [(lambda a: a[-1], signature("(Pair[:],)")), (lambda r: r, signature("(Pair,)"))]
    )
    pairs = sample(Pair, 3)
    record = last(pairs)
    record["x"] = -1
    assert pairs["x"][2] == -1 and itself(record) is record


def overwrite(a):
    a[0] = a[1]
    a[2:] = a[1]


def test_assigning_a_record_leaves_its_padding_which_may_be_other_fields():
    whole = sample(np.dtype([("x", "f8"), ("hidden", "f8"), ("y", "f8")]), 4)
    hidden, view = whole["hidden"].copy(), whole[["x", "y"]]
    from_dtype = compare.parse_signature("(View[:],)", {"View": element_of(view.dtype)})
    compare.compiled(overwrite, from_dtype)(view)
    assert (whole["x"] == whole["x"][1]).all() and (whole["hidden"] == hidden).all()


TABLE = sample(Packed, 3)
FIRST = sample(Pair, 2)[1]


def test_global_records_are_constants():
    same(lambda i: (TABLE[i]["mass"] + FIRST["y"], TABLE["id"].sum(), np.zeros(i, Pair), TABLE[1:]), "(int,)", (2,))


def walk(options, start=Point(1.0, 2.0)):  # noqa: B008
    here = start if options.steps else options.origin
    for _ in range(options.steps):
        here = Point(y=here.y + float(options.weights.sum()), x=here[0] * 2)
    x, y = here
    return Options(here._replace(x=x + y), options.weights), [here, start]


def test_namedtuples_go_in_and_come_out_as_their_own_class():
    calls = [(Options(Point(0.0, 1.0), np.arange(3.0), steps),) for steps in (0, 3)]
    kernel = same(walk, "(Options,)", *calls)
    agree(runnable(compare.program(walk, signature("(Options,)"))), walk, *calls)
    turned = collections.namedtuple("Point", "y x")(0.0, 1.0)
    for wrong in (tuple(calls[0][0]), calls[0][0]._replace(origin=turned)):
        with pytest.raises(TypeError, match=r"\(Options\(Point\(float, float\), float64\[:\], int\),\)"):
            kernel(wrong)


def test_the_type_of_a_namedtuple_is_not_taken_for_tuple():
    assert "not supported for a namedtuple" in compare.refusal(lambda x: type(Point(x, x)) is tuple, "(int,)")


def test_a_namedtuple_whose_module_is_not_loaded_has_a_stand_in(monkeypatch):
    kernel = compare.compiled(lambda x: Point(x, 2), "(float,)")
    monkeypatch.delitem(sys.modules, Point.__module__)
    assert type(kernel(1.5)) is not Point
    assert repr(kernel(1.5)) == "Point(x=1.5, y=2)"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('a["speed"]', "has no field `speed`"),
        ('a[0]["label"]', "the field `label` has dtype S3"),
        ("a[0][i]", "the number of a field to be a constant"),
        ("a.mean", "the attribute `mean` of record"),
        ("1 if a[0] else 2", "is not supported for record"),
        ("a == None", "is not supported for record"),
        ("a + b", "is not supported for record"),
        ("np.sum(a)", "is given record"),
        ("a[0] = (1, 2)", "a tuple of 8"),
        ('np.ravel(a["mass"][0:1]), np.transpose(m["mass"])', "would keep a view of float64"),
        ("i.tag = 1", "assigning to an attribute is not supported"),
    ],
)
def test_what_records_cannot_do_is_refused(row, message):
    assert message in compare.refusal(from_row(row), signature("(Packed[::1], Packed[:], Packed[:, :], int)"))


class Vector(typing.NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)

    def __lt__(self, other):
        return self.y < other.y

    def __bool__(self):
        return self.x != 0


ORIGIN = Vector(0.0, 0.0)


def _accumulate(x):
    total = ORIGIN
    total += Vector(x, x)
    return total


@pytest.mark.parametrize(
    ("function", "method"),
    [
        (lambda x: Vector(x, x) + Vector(x, x), "__add__"),
        (_accumulate, "__add__"),
        (lambda x: 2 * ORIGIN, "__rmul__"),
        (lambda x: Vector(x, x) > ORIGIN, "__lt__"),
        (lambda x: min(Vector(x, 1.0), ORIGIN), "__lt__"),
        (lambda x: 1 if Vector(x, x) else 2, "__bool__"),
    ],
)
def test_a_namedtuples_own_operator_is_refused(function, method):
    assert f"`Vector` has its own `{method}`" in compare.refusal(function, "(float,)")


def test_a_namedtuple_with_operators_still_gives_its_fields():
    compare.same(lambda x: (Vector(x, 2.0).y + ORIGIN[0], len(ORIGIN), Vector(x, x) == ORIGIN), None, (0.0,), (1.5,))
