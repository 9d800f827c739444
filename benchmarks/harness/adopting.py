"""Take a library from PyPI through `adopt` and `ship`, as its maintainer would. `make libraries` prepares for this.

Nothing of theirs is kept here: their source is fetched into .cache/libraries.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

from kernelyard.tasks.model.targets import ALL_PLATFORMS, host_platform

ROOT = Path(__file__).parents[2]
CACHE = ROOT / ".cache" / "libraries"
#: Has what the libraries and their tests import, and neither Numba nor kernelyard.
USERS_PYTHON = CACHE / "user" / "bin" / "python"
#: Has those two as well.
MAINTAINERS_PYTHON = CACHE / "maintainer" / "bin" / "python"
#: The folder of each library's package in its sdist.
PACKAGES = {"antropy": "src/antropy", "resampy": "resampy", "numbagg": "numbagg", "quantecon": "quantecon"}


@dataclass(frozen=True)
class Shipped:
    #: What `adopt` printed.
    report: str
    #: A folder in which this machine's wheel is installed.
    installed: Path


def run(*command: object, folder: Path, **variables: str) -> str:
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{command} gave status {done.returncode}:\n{done.stdout[-9000:]}{done.stderr[-3000:]}")
    return done.stdout


def unpack(library: str, folder: Path) -> Path:
    (sdist,) = CACHE.glob(f"{library}-*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(folder, filter="data")
    return folder / sdist.name.removesuffix(".tar.gz")


def adopt_and_ship(library: str, project: Path, workload: str) -> Shipped:
    """This platform's wheel goes to `dist`, beside the unpacked project."""
    folder, kernelyard = project.parent, (MAINTAINERS_PYTHON, "-m", "kernelyard.pipeline")
    report = run(*kernelyard, "adopt", PACKAGES[library], "--workload", workload, "--timeout", 7200, folder=project)
    run(USERS_PYTHON, "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check", folder=project)
    here = [f"--target={target.name}" for target in ALL_PLATFORMS if target.platform == host_platform()]
    run(*kernelyard, "ship", *project.glob("dist/*.whl"), *here, "--out", folder, folder=project)
    (wheel,) = folder.glob("dist/*.whl")
    installed = folder / "installed"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", installed, wheel, folder=folder)
    return Shipped(report, installed)
