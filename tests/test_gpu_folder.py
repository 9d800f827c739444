"""`make test-gpu` and `make bench ONLY=gpu`, run from their folder on the stand-in for the driver."""

import json
import runpy
import shutil
import subprocess
import sys

import pytest

from benchmarks import gpu
from benchmarks.on_gpu.cases import CASES
from support.shipped import CONFIGS
from support.stand_in_driver import stand_in
from support.tools import tool

pytestmark = [pytest.mark.slow, pytest.mark.linux("the ELF library that stands in for the driver")]

#: NumPy and SciPy under CuPy's names, so that the rivals run, and their answers are compared with the kernels'.
CUPY = """
import sys, scipy.sparse, scipy.special
from numpy import *
asnumpy = asarray
sys.modules.update({"cupyx.scipy.sparse": scipy.sparse, "cupyx.scipy.special": scipy.special})
"""


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("gpu")
    gpu.write_folder(root / "folder", "sm_80", root / "out", root / "store")
    (root / "folder" / "kernelyard.py").write_text("raise ImportError('the folder must do without it')")
    functions = runpy.run_path(CONFIGS / "kernels" / "grid_style.py")
    return root / "folder", stand_in(root / "driver", root / "out", functions)


def make(folder, environment, *arguments):
    command = [tool("make"), "-s", f"PYTHON={sys.executable}", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_every_kernel_is_compared(prepared):
    done = make(*prepared, "test-gpu")
    assert done.returncode == 0, done.stdout + done.stderr
    kernels = json.loads((prepared[0] / "kernels.json").read_text())
    assert {kernel["library"] for kernel in kernels} == {"gridded", "nightly_cuda"}
    assert all(f"ok     {kernel['library']}.{kernel['name']}(" in done.stdout for kernel in kernels)


def test_a_difference_fails(prepared, tmp_path):
    folder = shutil.copytree(prepared[0], tmp_path / "folder")
    source = folder / "grid_style.py"
    source.write_text(source.read_text().replace("y[i] += a * x[i]", "y[i] += a * x[i] * 1.0000001"))
    (folder / "kernels.json").write_text(json.dumps(json.loads((folder / "kernels.json").read_text())[:1]))
    done = make(folder, prepared[1], "test-gpu")
    assert done.returncode and done.stdout.endswith("0 passed, 2 failed\n")


def test_every_kernel_is_timed_beside_its_rival(prepared, tmp_path):
    (tmp_path / "cupy.py").write_text(CUPY)
    environment = prepared[1] | {"PYTHONPATH": str(tmp_path)}
    done = make(prepared[0], environment, "bench", "ONLY=gpu", "GPU_OPTIONS=--size=3000")
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line for line in done.stdout.splitlines() if line.partition("(")[0] in CASES]
    kernels = json.loads((prepared[0] / "kernels.json").read_text())
    assert {row.partition("(")[0] for row in rows} == {kernel["name"] for kernel in kernels}
    assert all(float(row.split()[-1]) >= 0 for row in rows)


@pytest.mark.parametrize("target", ["test-gpu", "bench"])
def test_without_a_gpu_it_fails_and_says_so(prepared, target):
    done = make(prepared[0], prepared[1] | {"STAND_IN_GPUS": ""}, target)
    assert done.returncode and not done.stdout
    assert "error: this needs an NVIDIA GPU, and nothing was run" in done.stderr
    assert "CUDA_ERROR_NO_DEVICE" in done.stderr
