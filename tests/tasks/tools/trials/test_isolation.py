"""The helper process, which stands in for a fork on Windows and macOS."""

import os
from functools import partial

import pytest

from kernelyard.tasks.host import system
from kernelyard.tasks.tools.trials import isolation
from kernelyard.tasks.tools.trials.isolation import Crash, Plan, isolated
from kernelyard.tasks.tools.trials.outcomes import Outcome
from kernelyard.tasks.tools.trials.resource_limits import CpuTimeout
from support import steps
from support.graphs import TESTS
from support.projects import Project


@pytest.fixture(autouse=True)
def without_fork(monkeypatch):
    monkeypatch.setattr(system, "CAN_FORK", False)
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep if "PYTHONPATH" in os.environ else None)
    yield
    while isolation._idle_helpers:
        isolation._idle_helpers.pop().close()


def run(function, *arguments, seconds=0, **options):
    call = partial(steps.as_outcome, Outcome, function, *arguments)
    return isolated(partial(Plan, call, seconds), **options).result


@pytest.mark.slow
def test_it_serves_until_a_call_crashes_hangs_or_spoils_it():
    first = run(os.getpid)
    with pytest.raises(ZeroDivisionError):
        isolated(partial(divmod, 1, 0))
    assert first == run(os.getpid, spoils_process=True) != os.getpid()
    assert run(os.getpid) != first
    with pytest.raises(Crash, match=r"SIGSEGV|access violation"):
        run(steps.misbehave, "segfault")
    with pytest.raises(CpuTimeout):
        run(steps.misbehave, "hang", seconds=0.1)


@pytest.mark.slow
def test_verify_and_measure_reach_numba_through_it(tmp_path):
    source = """
        import numba, numpy as np

        @numba.njit
        def widened(x, i):
            return x[i] + x[i]

        @numba.vectorize(["f8(f8)"])
        def twice(x):
            return 2 * x
        """
    config = """
        [library]
        name = "demo"
        groups = ["numba"]
        targets = ["baseline"]
        workloads = ["use.py"]
        [[kernel]]
        function = "kernels:widened"
        signatures = "(uint8[::1], int)"
        [[kernel]]
        function = "kernels:twice"
        """
    use = "import kernels, numpy; kernels.widened(numpy.ones(2, 'u1'), 1)"
    no_fork = "import os\nfrom kernelyard.tasks.host import system\nsystem.CAN_FORK = False\nvars(os).pop('fork', None)"
    files = {"kernels.py": source, "demo.toml": config, "use.py": use, "site/sitecustomize.py": no_fork}
    project = Project(tmp_path, files)
    project.environment["PYTHONPATH"] += f"{os.pathsep}{tmp_path / 'site'}"
    project.run_build("-j1")
    project.edit("kernels.py", "2 * x", "3 * x")
    printed = project.run("verify", "demo.toml", "--examples", 10, "-j1").stdout
    assert "failed, with 1 in error; in 2 jobs" in printed and "for twice(" in printed
    assert "which Numba does not check" in printed
    measured = project.run("measure", "demo.toml", "--repeat", 1, "--json", "-j1")
    assert '"timed": 1' in measured.stdout, measured.stderr
