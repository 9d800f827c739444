"""Each limit in docs/reference/config.md accepts its own figure, and refuses one more."""

import functools
from pathlib import Path

import numpy as np
import pytest

from kernelyard.tasks.model.diagnostics import CompileError
from kernelyard.tasks.model.functions import Opaque
from kernelyard.tasks.resolve import constants, describe, limits, syntax
from kernelyard.tasks.resolve.declared import naming_of, spell_value
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.signatures import SignatureError, expand, parse_signature
from support.compare import compiled, program, refusal, same


def nested(levels, innermost=0):
    return functools.reduce(lambda inner, _: (inner,), range(levels), innermost)


def chain(count):
    """The source of `count` functions, each of which calls the next."""
    calls = "".join(f"def f{k}(x):\n    return f{k + 1}(x) + 1\n" for k in range(count - 1))
    return f"{calls}def f{count - 1}(x):\n    return x\n"


def test_the_manual_states_every_limit():
    table = (Path(__file__).parents[3] / "docs/reference/config.md").read_text().partition("## Limits")[2]
    for name, figure in vars(limits).items():
        if name.startswith("MAX_"):
            assert (f"| {figure >> 20} MiB" if name.endswith("BYTES") else f"| {figure:,}") in table, name


@pytest.mark.parametrize(
    ("limit", "make", "words"),
    [
        (limits.MAX_NODES, lambda n: f"[{'0,' * (n - 2)}]", "too large"),
        (limits.MAX_DEPTH, lambda n: " + ".join(["x"] * (n - 1)), "nested too deeply"),
        (limits.MAX_DEPTH, lambda n: "x" + ".real" * (n - 2), "nested too deeply"),
        (limits.MAX_DEPTH, lambda n: "-" * (n - 3) + "[x]", "nested too deeply"),
        (limits.MAX_DEPTH, lambda n: "-" * (n - 2) + "[]", "nested too deeply"),
    ],
)
def test_the_size_of_a_function(module, limit, make, words):
    assert Describer().describe(module(f"def f(x):\n    return {make(limit)}").f).name == "f"
    with pytest.raises(CompileError, match=words):
        Describer().describe(module(f"def f(x):\n    return {make(limit + 1)}").f)


@pytest.mark.parametrize(
    ("limit", "make", "words"),
    [
        (limits.MAX_ITEMS, lambda n: [0] * n, "more than 100,000 items"),
        (limits.MAX_ITEMS, lambda n: ((0,) * 9, *[0.5] * (n - 10)), "more than 100,000 items"),
        (limits.MAX_NESTING, nested, "nested more than 32"),
    ],
)
def test_the_size_of_a_constant(limit, make, words):
    assert Describer().constant(make(limit)) == make(limit)
    assert words in Describer().constant(make(limit + 1)).reason


def test_a_constant_that_holds_itself_or_doubles_at_each_level():
    endless = []
    endless.append(endless)
    doubling = functools.reduce(lambda pair, _: (pair, pair), range(25), 0)
    assert "nested more than" in Describer().constant(endless).reason
    assert "make it a NumPy array" in repr(Describer().constant(doubling))


def test_the_size_of_a_constant_array(monkeypatch):
    monkeypatch.setattr(constants, "MAX_ARRAY_BYTES", 1 << 20)
    assert Describer().constant(np.ones(1 << 20, np.uint8)).sum() == 1 << 20
    assert isinstance(Describer().constant(np.ones((1 << 20) + 1, np.uint8)), Opaque)


def test_the_longest_constant_list_compiles(module):
    subject = module(f"""
        import numpy as np
        TABLE = [k / 4 for k in range({limits.MAX_ITEMS})]
        def f(k): return TABLE[k], sum(TABLE), k in TABLE
        """)
    assert len(program(subject.f, "(int,)").entry.region.walk()) < 200
    same(subject.f, "(int,)", (7,), (99_999,), (-100_000,), (100_000,))


@pytest.mark.parametrize(
    "item", ["k * 7", "k % 3 == 0", "k - 0.5j", "np.float32(k / 3)", "np.uint64(2**64 - 1 - k)", "(k, -0.0)", "[k, 1]"]
)
@pytest.mark.parametrize("group", ["numpy", "scalar"])
def test_a_long_constant_list_keeps_its_values(module, item, group):
    copies = ", np.array(TABLE), TABLE[k] in TABLE" if group == "numpy" and item[0] != "[" else ""
    copies += ", list(TABLE)" if group == "numpy" and item[0] != "[" else ""
    subject = module(f"""
        import numpy as np
        TABLE = [{item} for k in range(70)]
        def f(k): return TABLE[k]{"[0]" if item[0] == "[" else ""}{copies}
        """)
    same(subject.f, "(int,)", (0,), (69,), (-3,), (70,), group=group)


@pytest.mark.parametrize("described_before", ["f1", "f30", "f49"])
def test_the_functions_that_a_kernel_reaches(module, monkeypatch, described_before):
    monkeypatch.setattr(describe, "MAX_FUNCTIONS", 50)
    monkeypatch.setattr(describe, "_MANY_FUNCTIONS", 10)
    subject, describer = module(chain(51)), Describer()
    for each in (Describer(), describer):
        with pytest.raises(CompileError, match="reaches more than"):
            each.describe(subject.f0)
        describer.describe(getattr(subject, described_before))
    assert describer.describe(subject.f1).name == "f1"


@pytest.mark.parametrize("call", ["f{}(x)", "library.f{}(x)", "(lambda: f{}(x))()"])
def test_far_too_many_functions_are_refused_unread(module, monkeypatch, call):
    monkeypatch.setattr(describe, "MAX_FUNCTIONS", 300)
    monkeypatch.setattr(describe, "_MANY_FUNCTIONS", 10)
    subject = module("".join(f"def f{k}(x):\n    return {call.format(k + 1)}\n" for k in range(301)))
    subject.library = subject
    read, find = [], syntax.find
    monkeypatch.setattr(syntax, "find", lambda code, lines: read.append(code) or find(code, lines))
    with pytest.raises(CompileError, match="reaches more than"):
        Describer().describe(subject.f0)
    assert len(read) == 10
    assert Describer().describe(subject.f1).name == "f1"


def test_the_depth_of_calls_whatever_was_compiled_before(module):
    subject = module(chain(limits.MAX_CALL_DEPTH + 2))
    assert "calls nest more than 300 deep" in refusal(subject.f0, "(int,)")
    assert compiled(subject.f1, "(int,)")(5) == 5 + limits.MAX_CALL_DEPTH
    assert "calls nest more than 300 deep" in refusal(subject.f0, "(int,)")


@pytest.mark.parametrize(
    ("limit", "line"),
    [
        (limits.MAX_ITEMS, "return len((x,) * {})"),
        (limits.MAX_UNPACKED, "return len(tuple(range({})))"),
        (limits.MAX_UNPACKED, "return len([*range({})])"),
    ],
)
def test_a_longer_tuple_is_on_the_heap(module, limit, line):
    at_limit, beyond = (module(f"def f(x): {line.format(length)}").f for length in (limit, limit + 1))
    assert compiled(at_limit, "(int,)", "loops")(1) == limit
    assert compiled(beyond, "(int,)")(1) == limit + 1
    assert "group `loops`" in refusal(beyond, "(int,)", "loops")


def test_the_numbers_in_an_exception(module):
    def raising(count):
        return module(f"def f(x): raise ValueError({', '.join(f'x + {k}' for k in range(count))})").f

    with pytest.raises(ValueError) as caught:
        compiled(raising(32), "(int,)")(1)
    assert caught.value.args == tuple(range(1, 33))
    assert "at most 32 numbers" in refusal(raising(33), "(int,)")


@pytest.mark.parametrize(
    ("limit", "make", "words"),
    [
        (limits.MAX_NESTING, lambda n: "(" * n + "np.float64[:, ::1]" + ",)" * n, "nested more than 32"),
        (limits.MAX_NESTING, lambda n: "Tuple((" * n + "int" + ",))" * n, "nested more than 32"),
        (limits.MAX_UNPACKED, lambda n: f"UniTuple(int, {n})", "may have 1,000 items"),
        (1000, lambda n: f"({'UniTuple(int, 999), ' * 99}UniTuple(int, {n - 1}))", "may have 100,000 items"),
        (64, lambda n: f"float64[{':, ' * n}]", "may have 64 axes"),
        (20_000, lambda n: "int".ljust(n - len("(,)")), "longer than 20,000"),
    ],
)
def test_the_size_of_a_signature(limit, make, words):
    assert len(parse_signature(f"({make(limit)},)")) == 1
    with pytest.raises(SignatureError, match=words):
        parse_signature(f"({make(limit + 1)},)")


def test_the_nesting_of_a_workloads_argument():
    assert spell_value(nested(limits.MAX_NESTING), naming_of({}, {})).count("(") == limits.MAX_NESTING
    assert spell_value(nested(limits.MAX_NESTING + 1), naming_of({}, {})) is None


def test_the_signatures_of_a_kernel():
    where = {name: [f"UniTuple(int, {k})" for k in range(10)] for name in "ABCD"}
    assert len(expand(["(A, B, C, D)"], where)) == limits.MAX_SIGNATURES
    with pytest.raises(SignatureError, match="10,001 signatures"):
        expand(["(A, B, C, D)", "(int,)"], where)
