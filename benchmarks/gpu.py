"""The CUDA kernels on a real GPU, beside CuPy and the device's copy bandwidth. `on_gpu/` does the work.

`python -m benchmarks.gpu` only writes the folder that it runs from, which can then be taken to another machine.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from kernelyard.pipeline import build
from kernelyard.pipeline.commands.configs import load_config
from kernelyard.pipeline.commands.failures import format_failures

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build" / "gpu"
#: Each major version has a cubin, which its later GPUs take too.
TARGETS = "sm_50 sm_60 sm_70 sm_80 sm_90 sm_100 sm_120"

_MAKEFILE = """PYTHON ?= python3

test-gpu:
\t$(PYTHON) -m on_gpu test $(GPU_OPTIONS)

bench:
\t$(PYTHON) -m on_gpu bench $(GPU_OPTIONS)
"""


def _has_gpu_targets(path: Path) -> bool:
    is_config = "library" in tomllib.loads(path.read_text(encoding="utf-8"))
    return is_config and any(target.is_device for target in load_config(path).targets)


def write_folder(folder: Path, targets: str, out: Path, store: Path | None = None) -> None:
    """Without CPU targets, its packages are plain Python, and run on any system. The build goes to `out`."""
    paths = sorted(filter(_has_gpu_targets, (ROOT / "configs").rglob("*.toml")))
    if failures := build(paths, out=out, store=store, targets=targets.split()).failures:
        sys.exit("\n".join(format_failures(failures)))
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "benchmarks" / "on_gpu", folder / "on_gpu", ignore=shutil.ignore_patterns("__pycache__"))
    kernels = []
    for config in map(load_config, paths):
        shutil.copytree(out / config.name, folder / config.name)
        for table in config.kernels:
            module, _, name = table.function.partition(":")
            if any(target.is_device for target in table.targets):
                kernels.append({"library": config.name, "name": table.name or name, "function": table.function})
                shutil.copy(next(file for root in config.sources for file in root.glob(f"{module}.py")), folder)
    (folder / "kernels.json").write_text(json.dumps(kernels, indent=2), encoding="utf-8")
    (folder / "Makefile").write_text(_MAKEFILE, encoding="utf-8")


def prepare() -> None:
    with tempfile.TemporaryDirectory() as out:
        write_folder(FOLDER, os.environ.get("GPU_TARGETS") or TARGETS, Path(out))


def main() -> None:
    prepare()
    options = os.environ.get("GPU_OPTIONS", "").split()
    sys.exit(subprocess.run([sys.executable, "-m", "on_gpu", "bench", *options], cwd=FOLDER).returncode)


if __name__ == "__main__":
    prepare()
    print(FOLDER)
