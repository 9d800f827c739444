"""The parser goes on after code that it cannot compile, and marks each place once."""

import numpy as np
import pytest

from kernelyard.tasks.dialects import flow, untyped
from kernelyard.tasks.parse import parse
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.verifier import verify
from support.compare import refusal, same
from support.tables import define


def kernel_of(*lines):
    return define("def kernel(v, n):\n" + "".join(f"    {line}\n" for line in lines))


def statements(*lines):
    unit = parse(Describer().describe(kernel_of(*lines)))
    verify(unit)
    return [s for procedure in unit.entry.reachable() for s in procedure.region.walk()]


def refusals(parsed):
    return [s for s in parsed if s.op is untyped.UNSUPPORTED]


def test_each_unsupported_line_is_marked():
    found = refusals(statements("import no_such_module", "class B: pass", "c = missing", "return abs(**c)"))
    assert [s.detail.message for s in found] == [
        "`import` here is not supported",
        "`class` here is not supported",
        "`missing` is not defined",
        "`**` in a call is not supported",
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["x = max((k for k in v), **{'default': n})"],
        ["class x: pass"],
        ["import no_such_module as x"],
        ["async def x(): pass"],
        ["@staticmethod", "def x(): pass"],
        ["x = 1", "del (x, n)"],
        ["global x", "x = x"],
    ],
    ids="; ".join,
)
def test_the_names_that_it_binds_take_its_result(lines):
    parsed = statements(*lines, "return x")
    (refused,) = refusals(parsed)
    assert parsed[-1].op is flow.RETURN
    assert parsed[-1].args[0] is refused.result


def test_refusals_of_the_whole_function_come_first_and_once():
    parsed = statements("global total", "n += 1", "if n: total = 1", "total = 2", "return total")
    assert refusals(parsed) == parsed[:1]
    assert parsed[0].site.line == 2


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["def f(): return (yield n)", "f()"], "a `yield` must be a statement"),
        (["def f(k, **options): return k", "f(n)"], "`**kwargs` is not supported"),
        (["def f(*rest, **options): return options", "f(n)"], "`**kwargs` is not supported"),
        (["missing.count += 1"], "`missing` is not defined"),
        (["def f(): return g() + g()", "def g(): return f()", "return f()"], "call each other"),
        (["raise"], "`raise` needs an exception"),
    ],
)
def test_a_place_is_marked_once(lines, reason):
    (refused,) = refusals(statements(*lines))
    assert reason in refused.detail.message
    assert reason in refusal(kernel_of(*lines), "(float64[:], int)")


@pytest.mark.parametrize(
    "lines",
    [
        ["if v is None: n = {n: v}", "return n + 1"],
        ["if v is None: {n}", "else: k = 2", "return n + k"],
        ["axis = 0", "if v is None: axis = {n}", "return np.ones((2, 3)).sum(axis)"],
        ["f = lambda: n", "if v is None: {n}; f = None", "n += 1", "return f()"],
        ["for x in (n, v, (n, n)):", "    if v is None: {n}; break", "    n += np.ndim(x)", "return n"],
        ["for x in (n, v):", "    if v is None:", "        {n}", "        if n: continue", "    n += np.ndim(x)"],
        ["while n:", "    if v is None:", "        try: n = v", "        finally: pass", "    n -= 1", "return n"],
    ],
    ids="; ".join,
)
def test_a_branch_that_is_never_taken_does_not_spoil_the_join(lines):
    same(kernel_of(*lines), None, (np.ones(2), 3))


@pytest.mark.parametrize(
    ("group", "result", "use"), [("loops", "v * v", "np.sum(h(False))"), ("numpy", "0", "(1, v)[h(False)]")]
)
def test_what_follows_unsupported_code_does_not_prevent_inlining(group, result, use):
    lines = ["def h(verbose):", "    if verbose:", "        d = {}", "        for k in v: d[k] = 1"]
    same(kernel_of(*lines, f"    return {result}", f"return {use}"), None, (np.ones(2), 3), group=group)


def test_what_follows_unsupported_code_does_not_prevent_unrolling():
    loop = ["for k in (0, 1):", "    if v is None:", "        d = {}", "        for x in v: d[x] = k"]
    same(kernel_of(*loop, "    n += np.ndim((n, v)[k])", "return n"), None, (np.ones(2), 3))
