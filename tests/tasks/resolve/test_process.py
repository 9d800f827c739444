import os
import py_compile
import textwrap

import pytest

from kernelyard.tasks.model.types import spell
from kernelyard.tasks.resolve.describe import Describer
from kernelyard.tasks.resolve.process import ResolveError, resolve
from kernelyard.tasks.resolve.results import Parameter, Request
from kernelyard.tasks.resolve.signatures import signatures_of
from support.clocks import racing_during_hangs
from support.graphs import TESTS

GOOD = "def f(x):\n    return x + 1\n"


def run(folder, files, patterns, workloads=(), timeout=120):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    scripts = tuple(str(folder / script) for script in workloads)
    return resolve(Request(tuple(patterns), (str(folder),), scripts, frozenset(patterns)), timeout)


def spelt(resolution, where=None):
    kernels = [kernel for found in resolution.kernels.values() for kernel in found]
    return {k.name: k.no_signature_reason or list(map(spell, signatures_of(k, [], where or {}))) for k in kernels}


def test_kernels_globs_and_files(tmp_path, capfd):
    files = {
        "shapes/__init__.py": "",
        "shapes/parts.py": "def imported(x): return x\ndef make(n): return lambda x: x * n",
        "table.txt": "3",
        "signal.py": '''
            import pathlib, sys
            from shapes.parts import imported, make
            print("noise"); print("noise", file=sys.stderr)
            SIZE = int(pathlib.Path(__file__).with_name("table.txt").read_text())
            def smooth(x, /, width=SIZE, *, edge=None):
                """Smooth it."""
                return imported(x)
            def _private(x): return x
            triple = make(3)
            def starred(*xs): return xs
            ''',
    }
    resolution = run(tmp_path, files, ["signal:*", "signal:SIZE"])
    smooth, triple, starred = resolution.kernels["signal:*"]
    assert (smooth.module, smooth.name, smooth.docstring, triple.name) == ("signal", "smooth", "Smooth it.", "triple")
    assert smooth.parameters == (
        Parameter("x", "positional_only"),
        Parameter("width", "positional_or_keyword", True, 3),
        Parameter("edge", "keyword_only", True, None),
    )
    assert "takes `*xs`" in starred.message
    assert "cannot be a kernel" in resolution.kernels["signal:SIZE"][0].message
    assert resolution.files == tuple(sorted(str(tmp_path / name) for name in files))
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.rglob("*.pyc"))


def test_a_stale_pyc_is_ignored_and_keys_agree_between_processes(tmp_path, module):
    path = tmp_path / "m.py"
    path.write_text("N = 1\ndef f(x):\n    return x + N\n")
    py_compile.compile(str(path))
    before = path.stat()
    path.write_text(path.read_text().replace("1", "2"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    (kernel,) = run(tmp_path, {}, ["m:f"]).kernels["m:f"]
    assert kernel.key == Describer().describe(module(path.read_text()).f).key


def test_an_installed_set_of_literals_has_one_key_with_and_without_a_pyc(tmp_path):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "m.py").write_text("S = {256, 8, 0, 512, 16}\ndef f(x):\n    return x in S\n")
    (first,) = run(folder, {}, ["m:f"]).kernels["m:f"]
    py_compile.compile(str(folder / "m.py"))
    (second,) = run(folder, {}, ["m:f"]).kernels["m:f"]
    assert first.key == second.key


def test_missing_names_get_the_nearest_spelling(tmp_path):
    files = {"heat.py": "def jacobi(x): return x", "pack/__init__.py": "", "pack/waves.py": "import absent_package"}
    expected = {
        "haet:jacobi": "did you mean `heat`?",
        "heat:jacoby": "did you mean `jacobi`?",
        "pack.wave:f": "did you mean `pack.waves`?",
        "heat:z*": "matches `z*`",
    }
    kernels = run(tmp_path, files, [*expected, "pack.waves:f"]).kernels
    for pattern, ending in expected.items():
        assert kernels[pattern][0].missing and kernels[pattern][0].message.endswith(ending)
    assert not kernels["pack.waves:f"][0].missing
    assert "No module named 'absent_package'" in kernels["pack.waves:f"][0].message


@pytest.mark.linux("these signals")
def test_a_module_that_misbehaves_fails_only_its_own_kernels(tmp_path):
    cases = {
        "raises": ("x = 1\n1 / 0", ["raised ZeroDivisionError", 'raises.py", line 2']),
        "typo": ("def f(:", ["raised SyntaxError", 'typo.py", line 1']),
        "exits": ("import sys; sys.exit(0)", ["called sys.exit(0)"]),
        "quits": ("import os; print('last words'); os._exit(3)", ["status 3", "last words"]),
        "crashes": ("import os; os.kill(os.getpid(), 9)", ["killed by signal 9"]),
        "reads": ("input()", ["raised EOFError"]),
    }
    files = {f"{name}.py": text for name, (text, _) in cases.items()}
    files["good.py"] = f"import threading, time\nthreading.Thread(target=time.sleep, args=[600]).start()\n{GOOD}"
    kernels = run(tmp_path, files, [*(f"{name}:f" for name in cases), "good:f"]).kernels
    for name, (_, parts) in cases.items():
        (failure,) = kernels[f"{name}:f"]
        assert not failure.missing and all(part in failure.message for part in [f"importing `{name}`", *parts])
    assert kernels["good:f"][0].key


def test_a_module_that_hangs(tmp_path, monkeypatch):
    monkeypatch.setenv("HANG_NOTICE", str(tmp_path / "notice"))
    monkeypatch.setattr("kernelyard.tasks.resolve.process.time", racing_during_hangs())
    hangs = f"import sys, time; sys.path.append({str(TESTS)!r}); import support.clocks as c; c.announce_hang()"
    files = {"hangs.py": f"{hangs}; time.sleep(600)", "good.py": GOOD}
    kernels = run(tmp_path, files, ["good:f", "hangs:f"], timeout=3).kernels
    assert kernels["hangs:f"][0].message == "importing `hangs` did not finish within 3 s"
    assert kernels["good:f"][0].key


def test_a_python_that_cannot_start(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", str(tmp_path))
    with pytest.raises(ResolveError, match="status 1"):
        run(tmp_path, {"good.py": GOOD}, ["good:f"])


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_signatures_from_annotations(tmp_path, header):
    source = f"""
        {header}
        import numpy as np
        from typing import Annotated
        def plain(n: int, x: "T[:]", y: np.float32, pair: tuple[int, float], tol=0.1) -> None: ...
        def noted(x: Annotated[np.ndarray, "f8[:, ::1]"], gap=2, flag: bool = True, mode: str = "a"): ...
        def constant(): ...
        def vague(x: np.ndarray, n: int): ...
        def partly(x, n: int): ...
        """
    assert spelt(run(tmp_path, {"m.py": source}, ["m:*"]), {"T": ["i4"]}) == {
        "plain": ["(int, int32[:], float32, (int, float))"],
        "noted": ["(float64[:, ::1], int, bool, str)"],
        "constant": ["()"],
        "vague": 'the annotation of `x` is not a type such as "float64[:, :]"',
        "partly": "`x` has no annotation",
    }


def test_signatures_from_workloads(tmp_path):
    files = {
        "m.py": """
            def f(x, scale=1.0, how=abs): return x
            def make(n): return lambda x: x * n
            double, triple = make(2), make(3)
            def listed(x): return x
            def idle(x): return x
            """,
        "smoke.py": """
            import sys, threading, numpy as np
            from m import f, double, triple, listed
            if __name__ == "__main__":
                grid = np.zeros((3, 3), np.float32)
                for x in grid, grid, grid.T, grid[::2], grid[0, 0], (1, None):
                    f(x)
                double(1)
                thread = threading.Thread(target=triple, args=[True]); thread.start(); thread.join()
                listed([1, 'a'])
                sys.exit()
            """,
    }
    patterns = ["m:f", "m:*le", "m:listed"]
    assert spelt(run(tmp_path, files, patterns, ["smoke.py"])) == {
        "f": [
            f"({x}, float)" for x in ("float32[:, ::1]", "float32[::1, :]", "float32[:, :]", "float32", "(int, None)")
        ],
        "double": ["(int,)"],
        "triple": ["(bool,)"],
        "listed": "a workload's `x` has type `list`, which a kernel cannot take unless it has items, all of one type",
        "idle": "no workload calls it",
    }


def test_each_module_has_its_own_names_for_records_and_namedtuples(tmp_path):
    files = {
        "first.py": """
            import collections, numpy as np
            Point = np.dtype([("x", "f8")])
            Span = collections.namedtuple("Span", "low high")
            def early(points): ...
            """,
        "second.py": """
            import typing, numpy as np
            import first
            Vector, Point, Limits = first.Point, np.dtype([("x", "i4")]), first.Span
            class Probe(typing.NamedTuple):
                place: Vector
            def called(vectors, limits): ...
            def annotated(vector: Vector, probe: Probe): ...
            """,
        "third.py": "def nameless(points): ...",
        "smoke.py": """
            import numpy as np, first, second, third
            points = np.zeros(2, first.Point)
            first.early(points), second.called(points, first.Span(1, 2.0)), third.nameless(points)
            """,
    }
    found = spelt(run(tmp_path, files, ["first:*", "second:*", "third:*"], ["smoke.py"]))
    assert found.pop("nameless").endswith("unless its module has a name for that type")
    assert found == {
        "early": ["(Point[::1],)"],
        "called": ["(Vector[::1], Span(int, float))"],
        "annotated": ["(Vector, Probe(Vector))"],
    }


def test_a_failed_workload_fails_the_kernels_that_need_it(tmp_path):
    files = {"m.py": f"{GOOD}def g(x: int): ...", "smoke.py": "import m; m.f(1); raise KeyError('late')"}
    needy, annotated = run(tmp_path, files, ["m:*"], ["smoke.py"]).kernels["m:*"]
    assert "smoke.py raised KeyError: 'late'" in needy.message
    assert annotated.signatures == ("(int,)",)


def test_signatures_from_numba(tmp_path):
    source = """
        from numba import njit
        @njit(["intp(intp, b1[::1, :])", "intp(UniTuple(f4, 2), none)"])
        def eager(a, b): return 0
        @njit
        def inner(x): return x
        @njit
        def lazy(x, y=2): return inner(x)
        """
    resolution = run(
        tmp_path, {"m.py": source, "smoke.py": "import m; assert m.lazy(x=1.5) == 1.5"}, ["m:*"], ["smoke.py"]
    )
    assert spelt(resolution) == {
        "eager": ["(int64, boolean[::1, :])", "((float32, float32), None)"],
        "inner": ["(float64,)"],
        "lazy": ["(float, int)"],
    }


def test_functions_made_from_a_text_or_a_tree(tmp_path):
    made = """
        import ast
        for power in 2, 3:
            exec(f"def f(x): return x ** {power}")
            globals()[f"power{power}"] = f
        tree = ast.parse("def g(x): return x + 1")
        tree.body[0].body[0].value.op = ast.Sub()
        exec(compile(tree, "<ast>", "exec"))
    """
    found = run(tmp_path, {"made.py": made}, ["made:power2", "made:power3", "made:g"])
    texts = [found.functions[kernel.key].text.split("return ")[1] for (kernel,) in found.kernels.values()]
    assert texts == ["x ** 2", "x ** 3", "x - 1"]
