"""Build a config with the compiler of an earlier commit, which BASE names, and load the package into this process."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

from benchmarks.harness import level
from benchmarks.harness.cases import CONFIGS

BASE = os.environ.get("BASE", "1113962")


def check_out(side: Path) -> None:
    """Put that commit in the folder, as the package `kernelyard`."""
    (side / "kernelyard").mkdir(parents=True)
    archive = subprocess.run(["git", "archive", BASE, "pipeline", "tasks"], cwd=CONFIGS.parent, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(f"git cannot give the commit {BASE}: fetch it, or name another with BASE")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=side / "kernelyard", check=True)


def build_with(side: Path, config: Path, store: Path | str) -> None:
    """Build with the `kernelyard` that the folder holds."""
    options = "--out", "out", "--store", store, "-j1"
    command = [sys.executable, "-m", "kernelyard.pipeline", "build", level.config_for_level(config, side), *options]
    subprocess.run(command, cwd=side, env=os.environ | {"PYTHONPATH": str(side)}, check=True, capture_output=True)


def import_built(side: Path, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{name}_{side.name}", side / "out" / name / "__init__.py")
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
