"""Programs from outside Python that some tests run."""

import os
import shutil
import subprocess

import pytest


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
