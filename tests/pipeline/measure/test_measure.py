import pytest

from kernelyard.pipeline.measure.noise import noise_warnings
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
