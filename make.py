"""For a machine without make: `python make.py build` and `python make.py test`. Other words go to the job."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).absolute().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def python(*arguments: str, **variables: str) -> None:
    # Every compile process imports the compiler, and without bytecode would translate its source again.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}
    if status := subprocess.call([PYTHON, *arguments], cwd=ROOT, env=environment):
        sys.exit(status)


def install(requirement: str, *stamps: str) -> None:
    """The stamps are the Makefile's, so that neither installs again what the other has."""
    if not PYTHON.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    stamp = VENV / stamps[0]
    if not stamp.exists() or stamp.stat().st_mtime < (ROOT / "pyproject.toml").stat().st_mtime:
        python("-m", "pip", "install", "--quiet", "--editable", requirement)
        for name in stamps:
            (VENV / name).touch()


def main(job: str = "", *options: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  (Any Python may be asked to run this file.)
        sys.exit("kernelyard needs Python 3.11 or later, and this is " + sys.version.split()[0])
    if job == "build":
        install(".", "runtime")
        python("-m", "kernelyard.pipeline", "build", "configs/example.toml", *options)
        python("configs/call_example.py", PYTHONPATH="build/kernels")
    elif job == "test":
        install(".[dev]", "dev", "runtime")
        # The tests read and write their files in the default encoding.
        python("-m", "pytest", "-q", "-n", "auto", *options, PYTHONUTF8="1")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
