"""Functions under `@vectorize` and `@guvectorize`, with Numba's own objects and with an adopted package's."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kernelyard import pipeline
from support.projects import Project

SOURCE = """
    import numpy as np

    from {module} import float32, guvectorize, njit, vectorize


    @njit
    def quotient(a, b):
        return a // b


    @vectorize(["int8(int8, int8)", "float32(float64, float64)"], identity="reorderable")
    def divide(a, b):
        return quotient(a * 3, b)


    @vectorize
    def lazy(x):
        return x + x


    @vectorize(["f8(f8)"], target="parallel", locals=dict(y=float32))
    def third(x):
        y = x / 3
        return y


    @guvectorize(["(i4[:], i4[:], u1[:])"], "(n),()->()")
    def weigh(x, w, out):
        out[0] = x.sum() * w[0]


    @guvectorize("(n),()->(n)")
    def shift(x, by, out):
        for i in range(len(x)):
            out[i] += x[i] + by


    @guvectorize(["(f8[:], f8[:])"], "(n), (k)", target="parallel")
    def spread(x, y):
        y[:] = np.sort(x)[0]


    @vectorize
    def unused(x):
        return x
    """

WORKLOAD = """
    import numpy as np
    from {name}.cores import lazy, shift

    lazy(np.ones(2, np.int16)), lazy(1.0)
    shift(np.ones(2, np.float32), 1, np.zeros(2))
    """

CONFIG = """
    library = {{ name = "{name}_built", targets = ["baseline"], groups = ["numba"], workloads = ["work.py"] }}
    kernel = [{{ function = "{name}.cores:[dltwsu]*" }}]
    """


def build_and_import(folder, name, module):
    texts = {f"{name}/cores.py": SOURCE, "work.py": WORKLOAD, "demo.toml": CONFIG, f"{name}/__init__.py": ""}
    project = Project(folder, {path: text.format(name=name, module=module) for path, text in texts.items()})
    project.write(f"{name}/_jit.py", (Path(pipeline.__file__).parent / "adopt/_jit.py").read_text())
    report = project.build()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project.out)
        patch.syspath_prepend(folder)
        return project, report, importlib.import_module(f"{name}_built"), importlib.import_module(f"{name}.cores")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "module"), [("with_numba", "numba"), ("with_stand_ins", "._jit")])
def test_they_give_numbas_answers(tmp_path, name, module):
    _, report, built, original = build_and_import(tmp_path, name, module)
    assert built.__all__ == ["divide", "lazy", "shift", "spread", "third", "weigh"]
    assert "leaves out the ufunc `unused`" in report.notes[0]
    assert [built.lazy.types, built.shift.types, built.spread.types] == [["h->l", "d->d"], ["fl->d"], ["dd->"]]
    small, rows = np.array([100, -7, 5], np.int8), np.arange(600, dtype=np.int32).reshape(200, 3)
    calls = [
        lambda m: m.divide(small, small[::-1] - 5),
        lambda m: m.divide(1, np.array([0.0, 0.7])),
        lambda m: m.divide.reduce(np.ones((1, 1), np.int8), (0, 1)),
        lambda m: m.lazy(np.int16([30_000])),
        lambda m: m.third(rows),
        lambda m: m.weigh(rows, rows[:, 0]),
        lambda m: m.shift(np.float32(rows), 2, np.ones(rows.shape)),
        lambda m: (m.spread(-1.0 * rows, out := np.empty((200, 2))), out)[1],
    ]
    with np.errstate(all="ignore"):
        for call in calls:
            assert_array_equal(call(built), call(original), strict=True)


@pytest.mark.slow
def test_init_verify_and_measure(tmp_path):
    source = """
        from numba import guvectorize, vectorize

        @vectorize(["float32(float64, float64)"])
        def divide(a, b):
            return a // b

        @guvectorize("(n)->()")
        def _first(x, out):
            out[0] = x[0]
        """
    work = "import cores, numpy as np\ncores.divide(np.arange(900.0), 2.0)\ncores._first(np.eye(3), np.zeros(3))"
    project = Project(tmp_path, {"cores.py": source, "work.py": work})
    listed = project.run("init", "cores", "-o", "demo.toml", "-j1").stdout
    assert "divide: compiles natively as a ufunc: (float64, float64)" in listed
    assert "_first: compiles natively as a ufunc (n)->(), with a guessed signature: (float64[:], float64[:])" in listed
    project.edit(
        "demo.toml", "[library]", '[library]\ngroups = ["numba"]\nworkloads = ["work.py"]\ntargets = "baseline"'
    )
    verified = project.run("verify", "demo.toml", "-j1", "--examples", "4")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    measured = project.run("measure", "demo.toml", "-j1", "--repeat", "1")
    assert measured.returncode == 0, measured.stdout + measured.stderr
    for stage in ("run", "python"):
        assert {row["kernel"] for row in project.rows(stage=stage, status="built")} == {"divide", "_first"}


def test_a_glob_over_plain_functions_leaves_out_the_ufuncs_that_cannot_be_built(tmp_path):
    source = """
        from ._jit import vectorize

        def plain(x: float): return x
        def _other(x: float): return -x

        @vectorize(["f8(f8)"])
        def good(x): return x

        @vectorize(["f8(f8)"])
        def refused(x): return eval("x")

        @vectorize
        def starred(*x): return x[0]

        @vectorize(["f8(f8)"])
        def taken(x): return x
        """
    config = """
        library = { name = "demo" }
        kernel = [{ function = "lib.cores:*" }, { function = "lib.cores:_other", name = "taken" }]
        """
    project = Project(tmp_path, {"lib/__init__.py": "", "lib/cores.py": source, "demo.toml": config})
    project.write("lib/_jit.py", (Path(pipeline.__file__).parent / "adopt/_jit.py").read_text())
    assert [(job.kernel, job.broken) for job in project.plan()] == [("plain", False), ("good", False), ("taken", False)]
    project.edit("demo.toml", 'name = "demo"', 'name = "demo", groups = "loops", targets = "cuda-sm_80"')
    assert [(job.kernel, job.broken) for job in project.plan()] == [("plain", False), ("taken", False)]
