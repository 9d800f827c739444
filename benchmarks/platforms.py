"""The time of one `kernelyard build --wheel` that writes the example library's wheels for all five platforms."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table

from kernelyard.tasks.model.targets import PLATFORMS

CONFIG = Path(__file__).parents[1] / "configs" / "example.toml"


def build(folder: Path) -> tuple[float, float]:
    """Seconds by the clock, and of CPU in all its processes."""
    places = ["--out", str(folder / "out"), "--store", str(folder / "store")]
    command = [sys.executable, "-m", "kernelyard.pipeline", "build", str(CONFIG), "--wheel", "--target=all-platforms"]
    before, start = os.times(), time.perf_counter()
    environment = os.environ | {"KERNELYARD_CACHE": str(folder / "cache")}
    subprocess.run([*command, *places], env=environment, check=True, capture_output=True)
    wall, after = time.perf_counter() - start, os.times()
    assert len([*folder.glob("out/dist/*.whl")]) == len(PLATFORMS)
    return wall, after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    table = Table("five wheels", "seconds", "CPU seconds", box=None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case, removed in (
            ("a machine's first build, which compiles the runtime", ()),
            ("every kernel compiled", ("out", "store")),
            ("nothing changed", ()),
        ):
            for part in removed:
                shutil.rmtree(folder / part)
            table.add_row(case, *(f"{seconds:.1f}" for seconds in build(folder)))
    Console(width=120).print(table)
