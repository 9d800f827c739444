import json
from pathlib import Path

import pytest

from kernelyard.pipeline import adopt
from support.projects import Project

KERNELS = """
    from {numba} import njit

    @njit
    def widened(v):
        return v + v

    @njit
    def total(x, i):
        return widened(x[i])
    """


def project_in(folder, group, numba="numba", more=None):
    config = f"""
        [library]
        name = "_kernels"
        workloads = ["use.py"]
        [[kernel]]
        function = "lib.core:total"
        signatures = "(uint8[::1], int)"
        groups = ["{group}"]
        """
    files = {"lib/__init__.py": "", "lib/core.py": KERNELS.format(numba=numba), "demo.toml": config}
    files["lib/_jit.py"] = (Path(adopt.__file__).parent / "_jit.py").read_text()
    files["use.py"] = "import numpy, lib.core\nlib.core.total(numpy.full(2, 200, 'u1'), 1)"
    return Project(folder, files | (more or {}))


def run(project, command, status):
    words = ["--examples", "10"] * (command == "verify")
    result = project.run(command, project.config, "--out", project.folder / "lib", "--json", "-j1", *words)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("numba", ["._jit", pytest.param("numba", marks=pytest.mark.slow)])
def test_the_original_is_numbas_and_never_the_kernel(tmp_path, numba):
    project = project_in(tmp_path, "numba", numba)
    run(project, "build", 0)
    report, text = run(project, "verify", 0)
    assert report["libraries"][0]["returned"] > 1 and "which Numba does not check" in text and "warning" not in text
    project.edit("lib/core.py", "v + v", "v + v + 1")
    assert "the result is 1 in the original, and 0 in the kernel" in run(project, "verify", 1)[1]


@pytest.mark.slow
def test_another_group_is_compared_with_python_and_warned_of(tmp_path):
    project = project_in(tmp_path, "numpy", "._jit")
    run(project, "build", 0)
    assert 'use groups = ["numba"]' in run(project, "verify", 0)[1]


@pytest.mark.slow
def test_nothing_passes_without_numba(tmp_path):
    project = project_in(tmp_path, "numba", "._jit", {"numba.py": "raise ImportError('not here')"})
    run(project, "build", 0)
    assert "compared with Numba, which is missing" in run(project, "verify", 1)[1]


@pytest.mark.slow
def test_measure_times_numba(tmp_path):
    project = project_in(tmp_path, "numba", "._jit")
    project.edit("lib/core.py", "widened(x[i])", "1 // int(widened(x[i]) - 144)")  # NumPy's sum wraps to 144.
    result = project.run("measure", project.config, "--repeat", "1", "-j1")
    assert result.returncode == 0 and "no run time" not in result.stdout + result.stderr, result.stderr
