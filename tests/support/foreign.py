"""Run Python for the architecture that this machine is not, under qemu-user. `make foreign-python` fetches it."""

import os
import platform
import sysconfig

from kernelyard.tasks.model.targets import TARGETS
from support.tools import REPOSITORY, missing, tool

FOLDER = REPOSITORY / ".cache" / "foreign"

TARGET = TARGETS["aarch64" if platform.machine() == "x86_64" else "x86-64"]


path = str


def emulator(*options):
    if not (FOLDER / "ready").exists():
        missing("`make foreign-python`")
    return [tool(f"qemu-{TARGET.architecture}"), "-L", FOLDER / "root", *options]


def python(*options):
    return [*emulator(*options), FOLDER / "root/usr/bin/python3"]


def environment(*paths, **variables):
    """The foreign NumPy comes first, and this environment supplies what is pure Python."""
    search = [*paths, FOLDER / "site", sysconfig.get_path("purelib")]
    own = {"PYTHONPATH": os.pathsep.join(map(str, search)), "PYTHONHOME": str(FOLDER / "root/usr")}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return inherited | own | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "OPENBLAS_NUM_THREADS": "1"} | variables
