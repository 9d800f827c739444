import re
from pathlib import Path

import numpy as np
import pytest

from kernelyard.tasks.ir.text import parse_text
from kernelyard.tasks.model.functions import reachable
from kernelyard.tasks.model.groups import GROUPS
from kernelyard.tasks.model.targets import find_target
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.signatures import parse_signature
from kernelyard.tasks.tools.views.stages import view
from kernelyard.tasks.tools.views.subject import Subject
from support.projects import Project


def shown(function, signature, stage="source", group="numpy", target="x86-64-v3"):
    describer = Describer()
    key = describer.describe(function).key
    job = parse_signature(signature), GROUPS[group], find_target(target)
    return view(Subject("kernel", key, reachable(describer.functions, key), describer.sources, *job), stage)


def marks(text):
    """Each mark up to its colon, with the code above its carets."""
    found = []
    for line in text.splitlines():
        if mark := re.match(r" +\| +(\^+) ([^:]*)", line):
            found.append((code[slice(*mark.span(1))], mark[2]))  # noqa: F821
        else:
            code = line  # noqa: F841
    return found


def types(text):
    return re.findall(r"  # (.*)", text)


def test_types_are_those_of_the_last_round_and_of_every_call():
    def half(v):
        return v / 2

    def kernel(x, flag=False):
        a = b = 0
        for value in x:
            (b, a), spare = (a, a + value), [half(len(x)), half(value)]
        if flag:
            spare = None
        return b, (lambda z: z)(size := len(x)) + size, spare[0]

    text = shown(kernel, "(float32[:],)")
    assert types(text) == [
        "x: float32[:], flag: bool",
        "a: int, b: int",
        "value: float32",
        "b: int | float32, a: float32, spare: [float, float32]",
        "z: int, size: int",
        "v: int or float32",
    ]
    assert marks(text) == [("x", "`b` joins as int | float32"), ("x", "`a` joins as int | float32")]


def test_a_join_is_marked_only_where_the_variable_is_read_again():
    def kernel(x, y):
        unread = read = x
        if y > 0:
            unread = read = y
            x = unread
        return read, 1 if y else 0.5

    assert marks(shown(kernel, "(float32, float64)")) == [
        ("y > 0", "`read` joins as float32 | float64"),
        ("y", "the value joins as int | float"),
    ]


def test_a_try_in_a_loop():
    def kernel(x):
        for _ in range(9):
            try:
                for i in range(len(x)):
                    x[i] = 1 // int(x[i])
            except ZeroDivisionError:
                pass

    assert "i: int" in types(shown(kernel, "(float64[::1],)"))


def test_only_what_is_not_fused_allocates():
    def kernel(x):
        fused = x + 1
        kept = fused * 2
        for _ in range(len(x)):
            x[0] += np.sort(kept)[0]
        x[1:] += x[:-1]
        return kept[1:] - 1

    assert [mark for mark in marks(shown(kernel, "(float64[::1],)")) if "allocates" in mark[1]] == [
        ("fused * 2", "allocates a temporary"),
        ("np.sort(kept)", "allocates a temporary in a loop"),
        ("x[1:] += x[:-1]", "allocates a temporary if the arrays overlap"),
        ("kept[1:] - 1", "allocates a result"),
    ]


def test_a_check_whose_exception_holds_only_numbers_shows_its_class():
    def kernel(x, n):
        total = 0.0
        for axis in range(n):
            total += x.sum(axis=axis)
        return total

    assert "a check stays in the loop: AxisError\n" in shown(kernel, "(float64[:], int)")


def test_only_checks_that_depend_on_the_iteration_are_marked():
    def kernel(é, picks):
        total = é[0]
        for i in range(len(picks)):
            total += é[i + 1]
        for k in picks:
            total += é[1] + é[k]
        return total

    assert marks(shown(kernel, "(float64[:], int64[:])")) == [("é[k]", "a check stays in the loop")]
    assert marks(shown(kernel, "(float64[:], int64[:])", group="fast")) == []


def scale(x):
    x *= 2


@pytest.mark.parametrize(
    ("stage", "present", "absent"),
    [
        ("parsed", "untyped.apply[operator.imul]", "float64"),
        ("typed", "whole_array.assign", "flow.for"),
        ("lowered", "flow.for", "whole_array.assign"),
        ("llvm", "define internal", "ymm"),
        ("optimized", "<4 x double>", "define internal"),
        ("asm", "ymm", "<4 x double>"),
    ],
)
def test_each_stage(stage, present, absent):
    text = shown(scale, "(float64[::1],)", stage)
    assert present in text and absent not in text
    if stage in ("parsed", "typed", "lowered"):
        assert f"# {scale.__code__.co_firstlineno + 1}: x *= 2" in text
        assert parse_text(text).entry.name == "scale"


SCORE = {
    "kernels.py": """\
        import numpy as np


        def score(x, picks):
            total = 0
            ranked = np.sort(x)
            for k in picks:
                total += ranked[k]
            return total
        """,
    "demo.toml": """
        [library]
        name = "demo"

        [[kernel]]
        function = "kernels:score"
        signatures = "(float32[::1], int64[::1])"
        """,
}


def test_the_command_prints_what_the_manual_shows_and_writes_nothing(tmp_path):
    result = Project(tmp_path, SCORE).run("inspect", "demo.toml", "score")
    manual = (Path(__file__).parents[4] / "docs/guides/inspect.md").read_text()
    assert result.returncode == 0
    assert f"$ kernelyard inspect demo.toml score\n{result.stdout}```" in manual
    assert {path.name for path in tmp_path.iterdir()} <= {*SCORE, "__pycache__"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["score", "--stage", "asm", "--target", "aarch64", "--signature", "(f8[:], i4[:])"], 0, "fadd\td"),
        (
            ["score", "--group", "loops"],
            1,
            "`np.sort` allocates, and group `loops` does not allow that\n  kernels.py:6",
        ),
        (["score", "--group", "loops", "--stage", "rewritten"], 0, "untyped.each"),
        (["scores"], 2, "did you mean `score`?"),
        (["score", "--signature", "(f8[:],)"], 2, "--signature"),
        (["score", "--group", "quick"], 2, "has no group `quick`"),
        (["score", "--target", "baseline"], 0, "-> int | float32"),
        (["score", "--target", "z80"], 2, "--target"),
    ],
)
def test_choosing_a_job(tmp_path, words, status, text):
    result = Project(tmp_path, SCORE).run("inspect", "demo.toml", *words)
    assert result.returncode == status, result.stderr
    assert text in (result.stderr if status else result.stdout)
