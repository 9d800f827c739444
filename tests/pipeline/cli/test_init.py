import tomllib

import pytest

from support.projects import Project

SOURCE = """
    import numpy as np

    def trace(m):
        return sum(m[i, i] for i in range(len(m)))

    def scaled(x: "float32[:]", k: int):
        return k * x

    def tally(words):
        return eval(words)

    def starred(*xs):
        return xs
    """


def test_the_config_builds_what_compiles_and_the_rest_is_explained(tmp_path):
    project = Project(tmp_path, {"my src/größe.py": SOURCE})
    result = project.run("init", "my src/größe.py", "-o", "demo.toml", "-j1")
    assert result.returncode == 0, result.stderr
    for line in (
        "trace: compiles natively, with a guessed signature: (float64[:, ::1],)",
        "scaled: compiles natively: (float32[:], int)",
        "tally: does not compile natively",
        "my src/größe.py:11:12",
        "it takes `*xs`",
        "2 of 4 functions compile natively",
    ):
        assert line in result.stdout
    assert "größe: survey 0/" in result.stderr
    assert not project.store.exists()
    assert project.build().built == 2
    assert project.evaluate("größe_kernels.trace(np.eye(3))", "größe_kernels") == 3

    written = project.config.read_text()
    again = project.run("init", "my src/größe.py", "-o", "demo.toml")
    assert again.returncode == 2 and "--force" in again.stderr and project.config.read_text() == written


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "status", "message"),
    [
        ("haet", 2, "did you mean `heat`?"),
        ("absent.py", 2, "there is no file"),
        ("/", 2, "not a module or a package"),
        ("empty", 1, "no function of `empty` compiles natively"),
        ("broken", 2, "ZeroDivisionError"),
        ("heat", 1, "no function of `heat` compiles natively"),
    ],
)
def test_nothing_is_written_without_a_kernel(tmp_path, module, status, message):
    project = Project(tmp_path, {"heat.py": "def f(x):\n    return open(x)", "broken.py": "1 / 0", "empty.py": ""})
    result = project.run("init", module)
    assert result.returncode == status and message in result.stderr
    assert not (tmp_path / "kernelyard.toml").exists()


@pytest.mark.slow
@pytest.mark.parametrize("workload", [[], ["--workload", "use.py"]])
def test_a_pack(tmp_path, workload):
    files = {
        "lib/__init__.py": "from lib.core import first",
        "lib/core.py": "import numba\n@numba.njit\ndef first(v):\n    return v[0]",
        "use.py": "import lib, numpy; lib.first(numpy.ones(2, 'f4'))",
    }
    project = Project(tmp_path, files)
    result = project.run("init", "lib", "--engine", "numba", "-o", "demo.toml", *workload)
    assert f"({'float32' if workload else 'float64'}[::1],)" in result.stdout, result.stderr
    assert tomllib.loads(project.config.read_text())["library"]["modules"] == ["lib"]
    assert project.run_build()["built"] == 1
    assert project.run("verify", project.config).returncode == 0


def test_a_pack_with_a_workload_needs_no_function_at_its_top_level(tmp_path):
    project = Project(tmp_path, {"lib/__init__.py": "", "lib/core.py": "def f(): pass", "use.py": "import lib.core"})
    result = project.run("init", "lib", "--engine", "numba", "--workload", "use.py", "-o", "demo.toml")
    assert result.returncode == 0, result.stderr
    library = tomllib.loads(project.config.read_text())["library"]
    assert (library["modules"], library["workloads"]) == (["lib"], ["use.py"])
