"""Programs from outside Python that some tests run."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def missing(what):
    """Skip the test, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this test needs {what}")


def tool(name):
    return shutil.which(name) or missing(f"`{name}` on the PATH")


def output(*command, **options):
    """What a command that must succeed prints."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command} gave status {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout


def source_view():
    """A folder from which another Python imports `kernelyard` as this working tree has it."""
    view = REPOSITORY / "build/view"
    (view / "kernelyard").mkdir(parents=True, exist_ok=True)
    for name in ("pipeline", "tasks"):
        with contextlib.suppress(FileExistsError):
            (view / "kernelyard" / name).symlink_to(f"../../../{name}")
    return view
