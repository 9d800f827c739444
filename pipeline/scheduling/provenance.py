"""The CPU model and git commit that a run's row records."""

from __future__ import annotations

import os
import re
import subprocess
from pathlib import Path


def cpu_model() -> str:
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
            text = file.read(4096)
    except OSError:
        text = ""
    # On Arm, Linux gives the maker's and the part's numbers but no name.
    fields = dict(re.findall(r"^(model name|CPU implementer|CPU part)\s*: (.*)$", text, re.MULTILINE))
    return fields.get("model name") or " ".join([os.uname().machine, *fields.values()])


def commit_of(folder: Path) -> str | None:
    """The commit that is checked out there, if git can say."""
    try:
        git = subprocess.run(["git", "rev-parse", "--verify", "-q", "HEAD"], cwd=folder, capture_output=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return git.stdout.decode().strip() or None
