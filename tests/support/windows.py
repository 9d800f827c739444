"""Run a Windows Python under wine. `make windows-python` fetches it.

Under wine 8 it cannot start with a file as its output, so give it pipes or a terminal. As a program, this module is
that Python, with this working tree's kernelyard and `support` on its path:

    .venv/bin/python tests/support/windows.py -m kernelyard.pipeline --help
"""

import os
import platform
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])

import pytest

from kernelyard.tasks.model.targets import TARGETS, host_target
from support.tools import REPOSITORY, missing, source_view, tool

FOLDER = REPOSITORY / ".cache" / "windows"

#: The best level that this CPU runs.
TARGET = TARGETS.get(f"windows-{host_target().name}", TARGETS["windows-x86-64"])

source = source_view

#: Without mscoree and mshtml, wine never offers to download Mono and Gecko. Without winedbg, a crash just ends.
#: Wine's own ucrtbase lacks functions that NumPy calls, so Microsoft's, which comes with Python, goes first.
OVERRIDES = "mscoree=;mshtml=;winemenubuilder.exe=;winedbg.exe=;ucrtbase=n,b"


def path(local):
    """Wine's name for a file of this machine."""
    return "Z:" + os.path.abspath(local).replace("/", "\\")


def wine():
    if platform.machine() != "x86_64":
        pytest.skip("wine runs x86-64 code only on an x86-64 machine")
    if not (FOLDER / "ready").exists():
        missing("`make windows-python`")
    return tool("wine")


def python():
    return [wine(), FOLDER / "python/python.exe"]


def environment(*paths, **variables):
    """The variables for `python()`, which imports from these folders. Pass `source()` for it to have kernelyard."""
    foreign = ("OPENBLAS_", "PYTHON", "PIP_", "DISPLAY", "WAYLAND_DISPLAY")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    own = {
        "WINEPREFIX": str((FOLDER / "prefix").resolve()),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": OVERRIDES,
        "WINEPATH": ";".join(path(FOLDER / name) for name in ("python", "python/Library/bin")),
        "PYTHONPATH": ";".join(map(path, paths)),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "OPENBLAS_NUM_THREADS": "1",
        # Wine decodes the names of files by the locale.
        "LC_ALL": "C.UTF-8",
    }
    return inherited | own | variables


if __name__ == "__main__":
    command = [*python(), *sys.argv[1:]]
    os.execve(command[0], command, environment(source(), REPOSITORY / "tests"))
