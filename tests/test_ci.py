"""`.ci/run` itself."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.linux("the shell of the CI script")

ROOT = Path(__file__).parents[1]
TOOLS = ["qemu-aarch64", "qemu-x86_64", "g++", "chromium", "chromedriver", "npm", "micromamba"]


def run_ci(folder, tools, make):
    """Run the script with only these tools on the PATH, as stubs, and with `make` running this shell command."""
    for name, command in (dict.fromkeys(tools, "true") | {"make": make}).items():
        (folder / name).write_text(f"#!/bin/sh\n{command}\n")
        (folder / name).chmod(0o755)
    for name in ("bash", "dirname"):
        (folder / name).symlink_to(shutil.which(name))
    environment = {"PATH": str(folder), "PYTHONPATH": str(ROOT / "tests")}
    return subprocess.run([ROOT / ".ci" / "run"], env=environment, capture_output=True, text=True)


def test_a_missing_tool_fails_it_even_where_ci_is_unset(tmp_path):
    needy = tmp_path / "test_needy.py"
    needy.write_text("from support.tools import tool\n\ndef test_it():\n    tool('no-such-program')\n")
    done = run_ci(tmp_path, TOOLS, f"'{sys.executable}' -m pytest -q '{needy}'")
    assert done.returncode == 1 and "Failed: this test needs `no-such-program` on the PATH" in done.stdout


def test_without_micromamba_it_stops_before_any_test(tmp_path):
    done = run_ci(tmp_path, [name for name in TOOLS if name != "micromamba"], "echo made")
    assert (done.returncode, done.stdout) == (1, "")
    assert "micromamba is not on the PATH" in done.stderr
