"""`.ci/run` itself."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_missing_tool_fails_it_even_where_ci_is_unset(tmp_path):
    needy = tmp_path / "test_needy.py"
    needy.write_text("from support.tools import tool\n\ndef test_it():\n    tool('no-such-program')\n")
    # Stand-ins: the script finds all that it would install, and each `make` runs that one test.
    programs = dict.fromkeys(["qemu-aarch64", "qemu-x86_64", "g++", "chromium", "chromedriver", "npm"], "true")
    programs |= {"apt-get": "exit 9", "sudo": "exit 9", "make": f"'{sys.executable}' -m pytest -q '{needy}'"}
    for name, command in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{command}\n")
        (tmp_path / name).chmod(0o755)
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run([ROOT / ".ci" / "run"], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "Failed: this test needs `no-such-program` on the PATH" in done.stdout
