"""`make nightly` itself, on a small library."""

import subprocess
import sys

import pytest

from support.histories import History
from support.tools import REPOSITORY, tool

#: The real command without the cluster, which has its own test, and with a clock on which a call costs its rounds.
KERNELYARD = f"""\
    #!{sys.executable}
    import runpy, sys
    from kernelyard.pipeline.cli import main
    from kernelyard.pipeline.scheduling.session import Session

    def record(self, stage, label, status, timing, *rest, real=Session.record, **named):
        seconds = runpy.run_path("kernels.py")["ROUNDS"] / 1000 if (stage, label.kernel) == ("run", "churn") else 0.01
        real(self, stage, label, status, timing._replace(wall_s=seconds, cpu_s=seconds), *rest, **named)

    Session.record = record
    if "--scheduler" in sys.argv:
        del sys.argv[-2:]
    main()
    """


@pytest.mark.linux("make and bash")
@pytest.mark.slow
def test_a_regression_fails_every_night_until_it_is_accepted(project):
    for name in ("Makefile", "configs"):
        (project.folder / name).symlink_to(REPOSITORY / name)
    for name, text in {"kernelyard": KERNELYARD, "dask": "#!/bin/sh\n"}.items():
        project.write(f".venv/bin/{name}", text)
        (project.folder / ".venv/bin" / name).chmod(0o755)
    for name in ("pyproject.toml", ".venv/bin/python", ".venv/dev", ".venv/runtime"):
        project.write(name, "")
    environment = {name: value for name, value in project.environment.items() if not name.startswith("MAKE")}

    def night():
        command = [tool("make"), "nightly", "NIGHTLY=demo.toml", "DATASET=demo.toml", "REPEAT=1"]
        done = subprocess.run(command, cwd=project.folder, env=environment, capture_output=True, text=True)
        page = (project.folder / "build/reports/report.html").read_text("utf-8")
        return done.returncode, "failed: 2 regressions" in done.stderr, "<td>+700%</td>" in page

    assert night() == (0, False, False)
    project.edit("kernels.py", "ROUNDS = 10", "ROUNDS = 80")
    assert [night(), night()] == [(2, True, True)] * 2
    assert len(History(project.store).json("accept")["accepted"]) == 2
    assert night() == (0, False, False)
