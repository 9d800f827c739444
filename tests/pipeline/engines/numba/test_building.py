"""Building packs: where signatures come from, what is reused, and how it fails."""

import os

import pytest

from kernelyard.pipeline import ConfigError, EnvironmentFailure
from kernelyard.pipeline.engines.numba import requirements
from kernelyard.pipeline.engines.numba.compiling import TargetJob, divide
from kernelyard.tasks.model.targets import TARGETS
from kernelyard.tasks.numba.model import Job
from support.clusters import Cluster
from support.packs import BASELINE, BEST, PackProject, runs_of, small

slow = pytest.mark.slow
BOTH = sorted({BASELINE, BEST})


def counts(project):
    return project.summary.built, project.summary.cached


def test_a_recording_and_its_code_are_reused(tmp_path):
    project = small(tmp_path, targets=[BEST])
    assert [(job.kernel, job.reason) for job in project.plan()] == [
        ("(the imports)", "not recorded yet"),
        ("(workload work.py)", "not recorded yet"),
    ]
    assert counts(project.built()) == (4, 0)
    assert {row["stage"] for row in project.rows()} == {"startup", "record", "compile", "package"}
    assert {(row["kernel"], row["signature"], row["target"]) for row in project.rows(stage="compile")} == {
        (f"library.{name}", "(int64,)", BEST) for name in ("eager", "caller", "callee", "apart")
    }
    assert len({row["worker"] for row in project.rows()}) == 3, "only the two recordings needed a process"

    written = {path: path.stat().st_mtime_ns for path in project.out.rglob("*")}
    project.edit("library.py", "SCALE = 3", "# A remark.\nSCALE = 3")
    assert project.run_build("--depfile", "pack.d")["cached"] == 4
    assert {path: path.stat().st_mtime_ns for path in project.out.rglob("*")} == written
    assert "library.py" in (tmp_path / "pack.d").read_text() and "work.py" in (tmp_path / "pack.d").read_text()

    project.configure(targets=BOTH)
    assert counts(project.built()) == (4 * (len(BOTH) - 1), 4)
    assert runs_of(project) == 1
    assert project.use("work.py", KERNELYARD_TARGET=BASELINE)[:2] == (["2 106 -3"], [])


@slow
def test_an_edit_compiles_only_what_depends_on_it(tmp_path):
    project = small(tmp_path, targets=BOTH).built()
    project.edit("library.py", "return -x", "return +x")
    assert {job.reason for job in project.plan()} == {"library.py has changed: the code of apart changed"}
    assert counts(project.built()) == (len(BOTH), 3 * len(BOTH))
    project.edit("library.py", "SCALE = 3", "SCALE = 4")
    assert {job.reason for job in project.plan()} == {"library.py has changed: SCALE changed from 3 to 4"}
    assert counts(project.built()) == (2 * len(BOTH), 2 * len(BOTH))
    use = project.use("import library; print(library.callee(2), library.caller(2), library.apart(3))")
    assert use[:2] == (["8 108 3"], [])

    project.edit("library.py", "SCALE = 4", "SCALE = 3")
    moved = project.copy_to(tmp_path.with_name(tmp_path.name + "-moved"))
    assert counts(moved.built()) == (0, 4 * len(BOTH))
    assert runs_of(moved) == 3


@slow
def test_data_files_and_variables_that_the_library_reads_are_inputs(tmp_path, monkeypatch):
    project = small(tmp_path)
    project.write("scale.txt", "5")
    scale = 'import os, pathlib\nSCALE = int(pathlib.Path(__file__).with_name("scale.txt").read_text())'
    project.edit("library.py", "SCALE = 3", f'{scale} + int(os.getenv("EXTRA", 0))')
    assert all(job.cached for job in project.built().plan())
    project.write("scale.txt", "6")
    assert {job.reason for job in project.plan()} == {"scale.txt has changed"}
    project.write("scale.txt", "5")
    monkeypatch.setenv("EXTRA", "2")
    assert {job.reason for job in project.plan()} == {"the variable EXTRA has changed"}
    assert project.built().use("work.py", EXTRA="2")[:2] == (["2 114 -3"], [])


@slow
def test_kernel_tables(tmp_path):
    library = """
        import numpy as np
        from numba import guvectorize, njit, vectorize

        @njit
        def first(values): return values[0]

        @njit
        def scaled_first(values, scale=2): return first(values) * scale

        @njit
        def pair_sum(pair, nothing): return pair[0] + pair[1]

        @vectorize
        def plus(x, y): return x + y

        @guvectorize("(n)->(n)")
        def mirror(row, out):
            for i in range(row.size):
                out[i] = row[-1 - i]
        """
    tables = f"""
        [[kernel]]
        function = "library:scaled_*"
        signatures = ["(T[:],)", "(T[::1], float)"]
        where = {{ T = ["float32", "int64"] }}

        [[kernel]]
        function = "library:pair_sum"
        signatures = "((int, float), None)"
        targets = ["{BASELINE}"]

        [[kernel]]
        function = "library:plus"
        signatures = "(float64, float64)"

        [[kernel]]
        function = "library:mirror"
        signatures = "(float64[:], float64[:])"
        """
    project = PackProject(tmp_path, {"library.py": library}, tables=tables, targets=BOTH)
    assert counts(project.built(workers=2)) == (6 * len(BOTH) + 1, 0)
    use = project.use("""
        import numpy as np
        from library import *

        values, out = np.arange(1, 5), np.empty(2)
        print(scaled_first(values), scaled_first(values[1::2]), scaled_first(values.astype("f4"), 0.5), first(values))
        print(pair_sum((1, 0.5), None), plus(1.0, 2.0), mirror(np.array([1.0, 2.0]), out))
        """)
    assert (use.lines, use.linked) == (["2 4 0.5 1", "1.5 3.0 [2. 1.]"], [])
    assert project.run("verify", project.config).returncode == 0
    project.edit("demo.toml", '"(float64, float64)"', '["(float64, float64)", "(int8, int8)"]')
    assert {job.signature for job in project.plan() if job.reason == "a new signature"} == {"(int8, int8)"}


@slow
@pytest.mark.parametrize("workload", ["pytest checks -k caller", "checks"])
def test_a_pytest_run_is_a_workload(tmp_path, workload):
    project = small(tmp_path, workloads=[workload])
    test = "import library, numba\ndef test_caller():\n    assert numba.njit(lambda x: library.caller(x))(2.0) == 106"
    project.write("checks/test_one.py", test)
    assert counts(project.built()) == (3, 0)
    assert project.use("import library; print(library.caller(2.0))")[:2] == (["106.0"], [])
    assert project.run("verify", project.config).returncode == 0
    project.write("checks/test_two.py", "def test_caller_too():\n    assert 1 + 1 == 3")
    (failure,) = project.build().failures
    assert failure.stage == "record" and "test_caller_too" in failure.message


@slow
def test_state_that_a_workload_sets_up_is_replayed(tmp_path):
    library = """
        from numba import njit, typed

        LIMIT = 1
        _kernel = None

        @njit
        def limited(x): return min(x, LIMIT)

        def made_on_demand(x):
            global _kernel
            _kernel = _kernel or njit(lambda x: x * 9)
            return _kernel(x)

        def length(): return len(typed.List([1, 2]))

        generated = {}
        exec("def f(x): return x - 4", generated)
        generated = njit(generated["f"])
        """
    work = "from library import *; import library; library.LIMIT = 5\n"
    work += "print(limited(8), made_on_demand(2), length(), generated(9))"
    project = PackProject(tmp_path, {"library.py": library, "work.py": work}, workloads=["work.py"], targets=BOTH)
    assert project.built().summary.notes == ()
    use = project.use("work.py", KERNELYARD_TARGET=BASELINE)
    assert (use.lines, use.linked) == (["5 18 2 5"], [])
    assert project.use("import library; print(library.limited(8))").lines == ["1"]


@slow
def test_a_library_that_asks_for_the_cpu_is_served_for_each_answer(tmp_path):
    project = small(tmp_path, targets=BOTH)
    project.edit("library.py", "SCALE = 3", "import numba\nSCALE = len(numba.config.CPU_NAME or '')")
    assert project.built().summary.notes == ()
    assert project.use("work.py")[:2] == (["2 100 -3"], [])
    cpu = TARGETS[BASELINE].cpu
    assert project.use("work.py", NUMBA_CPU_NAME=cpu)[:2] == ([f"2 {100 + 2 * len(cpu)} -3"], [])
    assert project.built().summary.built == 0


@slow
def test_a_pack_inside_its_library(tmp_path):
    files = {
        "library/__init__.py": "from . import _pack\nimport numba\nf = numba.njit('int64(int64)')(lambda x: x + 6)"
    }
    project = PackProject(tmp_path, files, name="library._pack")
    project.out = tmp_path
    assert counts(project.built()) == (1, 0)
    assert counts(project.built()) == (0, 1)
    assert project.use("import library; print(library.f(1))", pack="")[:2] == (["7"], [])


@slow
def test_a_cluster_needs_none_of_the_clients_files(tmp_path):
    tables = '[[kernel]]\nfunction = "library:caller"\nsignatures = ["(float,)", "(complex,)"]'
    project = small(tmp_path / "project", tables=tables, targets=BOTH)
    project.edit(
        "library.py", "SCALE = 3", f"SCALE = 3\nopen({str(tmp_path / 'imports')!r}, 'a').write(__file__ + ' ')"
    )
    with Cluster(tmp_path / "cluster", os.environ | {"KERNELYARD_CACHE": str(tmp_path / "theirs")}) as cluster:
        cluster.add_worker()
        assert counts(project.built(scheduler=cluster.address, workers=None)) == (6 * len(BOTH), 0)
    imports = (tmp_path / "imports").read_text().split()
    assert [path.startswith(str(tmp_path / "theirs")) for path in imports] == [False] * 2 + [True] * len(BOTH)
    use = project.use("import library; print(library.caller(1j), library.apart(1))", KERNELYARD_TARGET=BASELINE)
    assert use[:2] == (["(100+3j) -1"], [])


@pytest.mark.linux("these signals")
@slow
def test_failures_spare_the_other_jobs_and_the_previous_pack(tmp_path):
    project = small(tmp_path).built()
    before = project.outputs()
    project.write("raises.py", "raise KeyError('no such data')")
    project.write("crashes.py", "import os; os.abort()")
    tables = '[[kernel]]\nfunction = "library:apart"\nsignatures = ["(None,)", "(float,)"]'
    project.configure(workloads=["raises.py", "crashes.py", "work.py"], tables=tables)
    summary = project.build()
    assert (summary.built, summary.cached) == (1, 4)
    raised, crashed, untyped = summary.failures
    assert "KeyError: 'no such data'" in raised.message and "kernelyard" not in raised.message
    assert "SIGABRT" in crashed.message
    assert (untyped.kernel, untyped.signature, untyped.stage) == ("library.apart", "(None,)", "compile")
    assert project.outputs() == before
    assert project.build(allow_partial=True).failed == 3
    assert project.use("import library; print(library.apart(1.5))")[:2] == (["-1.5"], [])


@pytest.mark.linux("these signals")
@slow
def test_a_compile_that_crashes_fails_only_its_own_job(tmp_path):
    library = """
        import os
        from numba import njit, types
        from numba.extending import overload

        def stub(x): ...

        @overload(stub)
        def _stub(x):
            if x == types.float32:
                os.abort()
            return lambda x: x

        @njit
        def f(x): return stub(x)
        """
    tables = '[[kernel]]\nfunction = "library:f"\nsignatures = ["(int,)", "(float32,)", "(float,)"]'
    summary = PackProject(tmp_path, {"library.py": library}, tables=tables).build()
    assert summary.built == 2
    assert [(failure.signature, "SIGABRT" in failure.message) for failure in summary.failures] == [("(float32,)", True)]


@slow
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"modules": ["librari"]}, "library.modules: there is no module `librari`.*did you mean `library`"),
        ({"tables": '[[kernel]]\nfunction = "library:calle"'}, r"kernel\[0\].function: .*did you mean `calle[er]`"),
        ({"tables": '[[kernel]]\nfunction = "library:SCALE"'}, "`SCALE` in library is not compiled by Numba"),
        ({"tables": '[[kernel]]\nfunction = "library:apart"\nsignatures = "(int, int)"'}, "does not fit `apart`"),
        ({"tables": '[[kernel]]\nfunction = "library:apart"', "workloads": []}, "`apart` has no signatures"),
    ],
)
def test_mistakes_that_show_on_import(tmp_path, keys, message):
    with pytest.raises(ConfigError, match=message):
        small(tmp_path, **keys).build()


def test_what_cannot_work_is_refused_at_once(tmp_path, monkeypatch):
    far = "aarch64" if BASELINE != "aarch64" else "x86-64"
    with pytest.raises(ConfigError, match=f"own architecture.*{far}"):
        small(tmp_path, targets=[far]).build()
    with pytest.raises(ConfigError, match="would hide library"):
        small(tmp_path, name="library").build()
    with pytest.raises(ConfigError, match=r"kernel\[0\].signatures.*float64"):
        small(tmp_path, tables='[[kernel]]\nfunction = "library:apart"\nsignatures = "(flaot64,)"').build()
    with monkeypatch.context() as patch, pytest.raises(EnvironmentFailure, match=r"packs need Numba 0\.1"):
        patch.setattr(requirements, "SUPPORTED_NUMBA", ("0.1",))
        small(tmp_path).build()
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    with pytest.raises(EnvironmentFailure, match="NUMBA_DISABLE_JIT"):
        small(tmp_path).build()


def test_shards_are_even_and_keep_a_caller_with_its_callees():
    def job(name, seconds, callees=""):
        return TargetJob(Job(name, "()", (name,), (), tuple((one,) for one in callees), seconds=seconds), None, name)

    jobs = [job("a", 1, "bd"), job("b", 1), job("c", 2), job("d", 2), job("e", 2)]
    assert ["".join(work.key for work in shard) for shard in divide(jobs, 2)] == ["abd", "ce"]
    assert len(divide(jobs, 50)) == 3
