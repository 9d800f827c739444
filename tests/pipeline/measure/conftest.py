import json

import pytest

from kernelyard.tasks.host import system
from support.projects import Project

LIBRARY = {
    "kernels.py": """
        ROUNDS = 10


        def churn(x):
            total = 0.0
            for _ in range(ROUNDS):
                for value in x:
                    total = total * 0.5 + value
            return total


        def drain(x, *, step=1.0):
            if x[0] < 0:
                raise ValueError("drained already")
            x[0] -= step


        def unused(n):
            return n + 1
        """,
    "use.py": """
        import contextlib
        import numpy as np
        from kernels import churn, drain

        for size in (2, 3, 4, 5, 6, 7, 8, 9, 10, 400, 11):
            churn(np.ones(size))
        drain(np.zeros(2), step=2.0)
        with contextlib.suppress(ValueError):
            drain(-np.ones(50))
        """,
    "demo.toml": """
        [library]
        name = "demo"
        targets = ["baseline"]
        workloads = ["use.py"]

        [[kernel]]
        function = "kernels:churn"
        signatures = ["(float64[::1],)", "(float32[::1],)"]

        [[kernel]]
        function = "kernels:drain"
        signatures = "(float64[::1], float)"

        [[kernel]]
        function = "kernels:unused"
        signatures = "(int,)"
        """,
}


class Measured(Project):
    def command(self, *words, status=0):
        """What `--json` prints, with the CPU seconds that the system charged to the command."""
        before = system.children_cpu_seconds()
        result = self.run(*words, "--json")
        after = system.children_cpu_seconds()
        assert result.returncode == status, result.stderr
        charged = after - before
        return json.loads(result.stdout) | {"charged_s": charged, "stderr": result.stderr}


@pytest.fixture
def project(tmp_path):
    return Measured(tmp_path, LIBRARY)


@pytest.fixture(scope="session")
def measured(tmp_path_factory):
    """A project after a cold build, a cached one and a measurement, with their summaries. Leave it as it is."""
    project = Measured(tmp_path_factory.mktemp("measured"), LIBRARY)
    builds = [project.command("build", project.config, "-j", 1) for _ in range(2)]
    return project, *builds, project.command("measure", project.config, "--repeat", 2, "--seed", 1)
