import json
import shutil
from pathlib import Path

import pytest

from support.projects import Project

CONFIGS = Path(__file__).parents[4] / "configs"


def verify(project, *words, status):
    result = project.run("verify", project.config, "--json", "-j1", *words)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)["libraries"][0], result.stderr


def test_a_package_passes_until_its_source_moves_on(built):
    verdict, text = verify(built, "--examples", "10", status=0)
    assert (verdict["jobs"], verdict["returned"], verdict["unproven"]) == (5, 50, [])
    assert "demo: passed; in 5 jobs, 50 comparisons ran to a result" in text

    built.edit("pieces.py", "x * x", "x * abs(x)")
    verdict, text = verify(built, "--examples", "10", status=1)
    assert [failure["signature"] for failure in verdict["failures"]] == ["(float32[::1],)", "(float64[::1],)"]
    assert "for norm2(x=array([-" in text and "," not in text.rpartition("for norm2(")[2].partition("\n")[0]


@pytest.mark.parametrize(("shift", "wrong"), [(15, ["smooth"]), pytest.param(16, [], marks=pytest.mark.slow)])
def test_a_wrong_dialect_is_caught(tmp_path, shift, wrong):
    shutil.copytree(CONFIGS / "dialect", tmp_path / "dialect")
    config = "[[kernel]]".join((CONFIGS / "dialect.toml").read_text().split("[[kernel]]")[:2])
    project = Project(tmp_path, {"demo.toml": config})
    project.edit("dialect/fixed_point.py", "')}, 16\")", f"')}}, {shift}\")")
    verdict, text = verify(project, status=len(wrong))
    assert "a temporary one is built" in text and not project.out.exists()
    assert [failure["kernel"] for failure in verdict["failures"]] == wrong


def test_the_documented_differences_are_passed_over(tmp_path):
    files = {
        "kernels.py": """
            import numpy as np

            def picks(x):
                return np.array([i for i in range(len(x)) if x[i] > 0])

            def rows(x):
                return np.array([[v, v] for v in x if v > 0])

            def ranked(x):
                return sorted([v for v in x])

            def squeezed(x):
                return np.squeeze(x)

            def summed(x):
                total = 0.0
                for v in x:
                    total = total + v * np.ones(2)
                return total
            """,
        "demo.toml": '[library]\nname = "demo"\n[[kernel]]\nfunction = "kernels:*"\nsignatures = "(float64[::1],)"',
    }
    verdict, _ = verify(Project(tmp_path, files), status=0)
    assert verdict["unproven"] == []
    assert {"a type would depend on a value", "a list that is sorted holds a NaN"} == set(verdict["skipped"])


@pytest.mark.linux("these signals")
@pytest.mark.slow
def test_workloads_reach_what_made_up_arguments_do_not(tmp_path):
    files = {
        "kernels.py": """
            import os

            def lookup(code):
                if code != 987654321:
                    raise KeyError("unknown")
                return 1

            def square(n):
                return n * n

            def double(n):
                return 2 * n
            """,
        "use.py": "import kernels; kernels.lookup(987654321); kernels.square(2**40)",
        "demo.toml": """
            [library]
            name = "demo"
            [[kernel]]
            function = "kernels:*"
            signatures = "(int,)"
            """,
    }
    project = Project(tmp_path, files)
    project.run_build()
    verdict, text = verify(project, status=0)
    assert len(verdict["unproven"]) == 1 and "no input took lookup(int,)" in text

    project.edit("demo.toml", 'name = "demo"', 'name = "demo"\nworkloads = ["use.py"]')
    project.edit("kernels.py", "return 2 * n", "os.abort()")
    verdict, text = verify(project, status=1)
    overflow, crash = (failure["message"] for failure in verdict["failures"])
    assert verdict["unproven"] == []
    assert "the kernel raises OverflowError" in overflow and f"square(n={2**40})" in overflow
    assert "SIGABRT" in crash and "while calling the original with n=" in crash


@pytest.mark.slow
def test_a_library_written_for_numba_passes(tmp_path):
    result = Project(tmp_path, {}).run("verify", CONFIGS / "quantecon.toml")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_records_and_namedtuples(tmp_path):
    files = {
        "kernels.py": """
            import collections
            import numpy as np

            Body = np.dtype([("kind", "u1"), ("mass", "f8"), ("at", "f4", (2,)), ("name", "S3")])
            Step = collections.namedtuple("Step", "dt count")

            def grow(bodies: "Body[::1]", seed: "Body", step: "Step(float, int)"):
                for body in bodies:
                    body["mass"] += step.dt * step.count + seed["at"][1]
                return bodies[::-1], Step(1.0, len(bodies))
            """,
        "demo.toml": """
            [library]
            name = "demo"
            [[kernel]]
            function = "kernels:grow"
            """,
    }
    project = Project(tmp_path, files)
    project.run_build()
    assert verify(project, "--examples", "10", status=0)[0]["returned"] == 10
    project.edit("kernels.py", '["at"][1]', '["at"][0]')
    assert "the result[0]['mass'][0] is" in verify(project, status=1)[1]


@pytest.mark.slow
def test_a_parallel_original_is_compared_with_numbas(tmp_path):
    source = """
        from numba import njit, prange

        @njit(parallel=True)
        def double(a):
            for i in prange(len(a)):
                a[i] *= 2
        """
    config = """
        [library]
        name = "demo"
        groups = ["numba"]
        targets = ["baseline"]

        [[kernel]]
        function = "kernels:double"
        signatures = ["(float64[::1],)"]
        """
    verdict, _ = verify(Project(tmp_path, {"kernels.py": source, "demo.toml": config}), "--examples", "5", status=0)
    assert (verdict["returned"], verdict["skipped"]) == (5, {})
