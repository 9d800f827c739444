import sys

import pytest

from kernelyard.pipeline.measure.noise import noise_warnings
from kernelyard.tasks.link import runtime
from kernelyard.tasks.link.toolchain import cache_folder
from kernelyard.tasks.model.targets import fallbacks, host_target
from kernelyard.tasks.worker.protocol import Timing
from support.histories import History


def repeats(*seconds, waiting=1.0):
    return [Timing("a:1", 0.0, waiting * one, one, {}) for one in seconds]


def test_a_noisy_machine_is_told_from_one_outlier():
    steady, jumpy = repeats(1.0, 1.01, 0.99, 1.0, 3.0), repeats(1.0, 1.5, 0.7, 2.0, 1.2)
    assert list(noise_warnings([steady, steady, jumpy], [steady])) == []
    (warning,) = noise_warnings([steady], [jumpy, jumpy, steady])
    assert warning.startswith("a typical job's run time scattered by")
    assert list(noise_warnings([repeats(1.0, waiting=2)], [])) == ["the compiler waited for a CPU for 50% of its time"]


@pytest.mark.slow
def test_compare_flags_a_slower_kernel_and_not_an_identical_one(project):
    """Real runs. Doubling sits too near a busy machine's noise for a test that must never fail, so this is 8 times."""
    history = History(project.store)
    for _ in range(2):
        project.command("measure", project.config, "--repeat", 5)
    same = history.json("compare", "previous", "latest", "--fail-over", 100)
    assert same["compared"] == {"compile": 4, "run": 3, "size": 4}
    assert same["bigger"] == same["broken"] == []

    project.edit("kernels.py", "ROUNDS = 10", "ROUNDS = 80")
    project.command("measure", project.config, "--repeat", 5)
    slower = history.json("compare", "previous", "latest", "--fail-over", 100, status=1)["slower"]
    assert [change["kernel"] for change in slower if change["measure"] == "run"][:2] == ["churn", "churn"]


@pytest.mark.slow
def test_what_fails_is_listed_and_the_rest_is_measured(project):
    project.add_kernel("refused", "return open(n)")
    project.add_kernel("overflows", "return n * 2**62")
    project.edit("use.py", "import churn, drain", "import churn, drain, overflows; overflows(8)")
    made = project.command("measure", project.config, "--repeat", 2, status=1)
    assert [(one["kernel"], one["stage"]) for one in made["failures"]] == [("refused", "analyze"), ("overflows", "run")]
    assert (made["jobs"], made["built"], made["timed"]) == (6, 4, 3)
    assert "OverflowError" in made["stderr"] and len(project.rows(status="failed")) == 2

    project.write("use.py", "import os; os.abort()")
    made = project.command("measure", project.config, "--repeat", 1, status=1)
    assert "a workload failed" in made["failures"][-1]["message"] and (made["built"], made["timed"]) == (5, 0)


@pytest.mark.slow
def test_a_pack_is_compiled_anew_in_each_repeat(project):
    project.write("jitted.py", "import numba\n\n@numba.njit\ndef twice(n):\n    return 2 * n\n")
    project.write("use.py", "import jitted; jitted.twice(1)")
    project.write(
        "demo.toml", '[library]\nname = "demo"\nengine = "numba"\nmodules = ["jitted"]\nworkloads = ["use.py"]'
    )
    made = project.command("measure", project.config, "--repeat", 2)
    assert (made["built"], made["timed"]) == (1, 0) and "first results are timed" in made["stderr"]
    rows = [row for row in project.rows(stage="compile", status="built") if row["kernel"]]
    assert sorted(dict(row["metrics"])["repeat"] for row in rows) == [0, 1]
    assert len({row["worker"] for row in rows}) == 2
    for stage, compilations in ("first_result", 0), ("first_result_jit", 1):
        rows = project.rows(stage=stage, status="built", kernel="use.py")
        figures = [dict(row["metrics"]) for row in rows]
        assert sorted((one["repeat"], one["compilations"]) for one in figures) == [(0, compilations), (1, compilations)]
        assert all(row["cpu_s"] > 0.05 and (row["target"] is None) == bool(compilations) for row in rows)


@pytest.mark.slow
def test_records_and_namedtuples_reach_their_kernels(project):
    project.write(
        "kernels.py",
        """
        import collections
        import numpy as np

        Body = np.dtype([("mass", "f8"), ("x", "f4")])
        Step = collections.namedtuple("Step", "dx count")


        def move(bodies, step):
            for i in range(step.count):
                bodies[i]["x"] += step.dx
        """,
    )
    project.write("use.py", "from kernels import *; move(np.zeros(5, Body), Step(0.5, 5))")
    table = '[[kernel]]\nfunction = "kernels:move"\nsignatures = "(Body[::1], Step(float, int))"'
    project.write("demo.toml", f'[library]\nname = "demo"\nworkloads = ["use.py"]\n{table}')
    assert project.command("measure", project.config, "--repeat", 1)["timed"] == 1
    assert len(project.rows(stage="python", status="built")) == 1


@pytest.mark.slow
def test_numba_and_a_sweep_are_timed_beside_the_jobs(project):
    """`churn` gets a plain callee in another module, and `drain` a statement that Numba lacks."""
    project.write("pieces.py", "def half(x):\n    return x * 0.5\n")
    project.edit("kernels.py", "ROUNDS = 10", "import numpy as np\nimport pieces\nROUNDS = 10")
    project.edit("kernels.py", "total * 0.5", "pieces.half(total)")
    project.edit("kernels.py", "x[0] -= step", "x[0] -= np.sum(x, keepdims=True)[0] + step")
    project.edit("demo.toml", ', "(float32[::1],)"', "")
    project.edit("use.py", "(2, 3, 4, 5, 6, 7, 8, 9, 10, 400, 11)", "(*range(1, 40), 400, 100)")
    made = project.command("measure", project.config, "--repeat", 1, "--numba", "--sweep")
    assert (made["built"], made["timed"], made["failed"]) == (3, 2, 0)
    assert "no time in Numba for drain(float64[::1], float): Numba does not compile" in made["stderr"]
    compiles = sorted((row["kernel"], row["status"]) for row in project.rows(stage="numba_compile"))
    assert compiles == [("churn", "built"), ("drain", "failed"), ("unused", "built")]
    assert {row["worker"] for row in project.rows(stage="numba")}.isdisjoint(
        row["worker"] for row in project.rows(stage="run")
    )
    assert {row["message"] for row in project.rows(stage="run")} == {"(float64[400])", "(float64[2], 2.0)"}
    report = History(project.store).json("report")
    sizes = [call["size"] for call in report["sweeps"] if call["python_s"] and call["numba_s"]]
    assert (len(sizes), sizes[0], sizes[-2:]) == (12, 1, [100, 400])
    churn, unused = report["against_numba"]
    assert churn["numba_compile_s"] > 100 * churn["numba_run_s"] > 0 and unused["numba_run_s"] is None


def test_numba_must_be_there_to_be_timed(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert "pip install numba" in History(project.store).call("measure", project.config, "--numba", status=3).stderr


@pytest.mark.linux("symbolic links on every machine")
@pytest.mark.slow
def test_a_row_that_compiled_the_runtime_says_so(project, tmp_path):
    """All of it would take seconds, so the cache lacks one file."""
    project.build()
    cache = tmp_path / "cache"
    project.environment["KERNELYARD_CACHE"] = str(cache)
    (cache / "runtime").mkdir(parents=True)
    smallest = min(runtime.objects("*.c", fallbacks(host_target())[-1]), key=len)
    for path in (cache_folder() / "runtime").glob("[!.]*"):
        if path.stat().st_size != 32 + len(smallest):
            (cache / "runtime" / path.name).symlink_to(path)
    for rounds, compiled in ((11, True), (12, False)):
        project.edit("kernels.py", f"ROUNDS = {rounds - 1}", f"ROUNDS = {rounds}")
        (link,) = project.rows(run_id=project.run_build()["run_id"], stage="link")
        assert ("runtime_files_compiled" in dict(link["metrics"])) == compiled
        assert link["message"] == ("compiled the runtime" if compiled else None)
        for words in ([], ["--html", "-"], ["--csv", "-"], ["--json"]):
            assert ("compiled the runtime" in History(project.store).call("report", *words).stdout) == compiled
