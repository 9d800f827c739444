"""A package with GPU targets: its files, and its calls, which gpu_calls.py makes on the stand-in for the driver."""

import os
import runpy
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest

from kernelyard.pipeline.package.contents import Package, package_files
from kernelyard.pipeline.package.outputs import by_platform
from kernelyard.tasks.model.interface import Extension
from kernelyard.tasks.model.targets import TARGETS
from support.projects import Project
from support.stand_in_driver import stand_in
from support.tools import REPOSITORY, output

pytestmark = pytest.mark.linux("the ELF library that stands in for the driver")

SOURCE = """
    from typing import NamedTuple

    import numpy as np

    prange = range
    Particle = np.dtype([("alive", "?"), ("x", "f8"), ("id", "i2")], align=True)


    class Push(NamedTuple):
        by: float
        mask: np.ndarray


    class Negative(ValueError):
        pass


    def saxpy(a, x, y):
        "Add `a * x` to `y`."
        for i in prange(len(y)):
            y[i] += a * x[i]


    def scalars(b, small, big, single, z, nothing, /, out, *, scale=2):
        for i in prange(1):
            out[i, 0] = b + scale * small
            out[i, 1] = big
            out[i, 2] = single
            out[i, 3] = z


    def push(particles, how):
        for i in prange(len(particles)):
            if particles[i].id < 0:
                raise Negative("bad id", particles[i].id)
            if how.mask[i]:
                particles[i].x += how.by


    def halve(x, y, limit):
        "It takes as many rounds as the data ask for."
        rounds, top = 0, limit + 1
        while top > limit:
            top = 0.0
            for i in prange(len(x)):
                x[i] = y[len(x) - 1 - i] / 2
                top = max(top, float(x[i]))
            x, y, rounds = y, x, rounds + 1
        return rounds, (top, top > 1, None), np.float32(top), np.complex64(top + 2j), 0.5j * top
    """

KERNELS = """
    [[kernel]]
    function = "on_grid:saxpy"
    signatures = ["(float32, float32[::1], float32[::1])", "(float, float64[:], float64[:])"]
    """

FILES = {
    "on_grid.py": SOURCE,
    "demo.toml": """
    [library]
    name = "both"
    groups = ["loops"]
    targets = ["baseline", "cuda-sm_80", "cuda-sm_86"]
    """
    + KERNELS
    + """
    [[kernel]]
    function = "on_grid:scalars"
    signatures = "(bool, int8, uint64, float32, complex64, None, complex128[::1, :])"
    targets = "cuda-sm_80"

    [[kernel]]
    function = "on_grid:push"
    signatures = "(Particle[::1], Push(float, boolean[:]))"
    targets = "cuda-sm_80"

    [[kernel]]
    function = "on_grid:halve"
    signatures = "(float64[::1], float64[::1], float)"
    targets = "cuda-sm_80"

    [[kernel]]
    function = "on_grid:saxpy"
    name = "on_cpus"
    signatures = "(float32, float32[::1], float32[::1])"
    targets = "baseline"
    """,
    "alone.toml": """
    [library]
    name = "alone"
    groups = ["loops"]
    targets = ["cuda-sm_80"]
    """
    + KERNELS,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gpu"), FILES)
    result = project.run("build", "demo.toml", "alone.toml", "--wheel")
    assert result.returncode == 0, result.stdout + result.stderr
    return project


def python(project, script, environment=os.environ):
    return output(sys.executable, "-c", textwrap.dedent(script), cwd=project.out, env=environment)


@pytest.mark.slow
def test_calls_on_the_stand_in_for_the_driver(project, tmp_path):
    functions = runpy.run_path(project.folder / "on_grid.py", run_name="on_grid")
    environment = stand_in(tmp_path / "driver", project.out, functions, gpus="80 87 90 75")
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [project.out, project.folder]))
    options = "-q", "--tb=short", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"
    checks = Path(__file__).with_name("gpu_calls.py")
    output(sys.executable, "-m", "pytest", *options, checks, cwd=REPOSITORY, env=environment)


@pytest.mark.slow
def test_without_a_driver_only_a_call_on_a_gpu_fails(project):
    script = """
        import sys, numpy as np, both, alone

        both.saxpy(2.0, np.ones(2), y := np.ones(2))
        assert y.tolist() == [3, 3] and not [name for name in sys.modules if "._kernelyard.cuda" in name]

        class Interface:
            __cuda_array_interface__ = {"shape": (2,), "typestr": "<f8", "data": (4096, False), "version": 3}

        class DLPack:
            def __dlpack_device__(self):
                return 2, 0

        for kernel in both.saxpy, alone.saxpy:
            for kind in Interface, DLPack:
                try:
                    kernel(2.0, kind(), kind())
                except RuntimeError as error:
                    print(error)
        """
    lines = python(project, script, os.environ | {"CUDA_VISIBLE_DEVICES": ""}).splitlines()
    assert ["NVIDIA's CUDA driver" in line for line in lines] == [True] * 4


@pytest.mark.slow
def test_wheels_hold_the_ptx_and_cubins(project):
    (alone,), (both,) = (project.out.glob(f"dist/{name}-*.whl") for name in ("alone", "both"))
    assert alone.name == "alone-0-py3-none-any.whl"
    for wheel in alone, both:
        name = wheel.name.partition("-")[0]
        with zipfile.ZipFile(wheel) as archive:
            held = {archive.read(file) for file in archive.namelist() if file.endswith((".ptx", ".cubin"))}
        assert held == {path.read_bytes() for path in project.out.glob(f"cuda/*/{name}-*")} != set()


@pytest.mark.slow
def test_a_reload_finds_a_rebuilt_kernel_and_an_old_one_never_takes_its_files(project, tmp_path):
    copy = Project(shutil.copytree(project.folder, tmp_path / "copy"), {})
    script = """
        import importlib, pathlib, alone, both
        from kernelyard.pipeline import build

        class Interface:
            __cuda_array_interface__ = {"shape": (2,), "typestr": "<f8", "data": (4096, False), "version": 3}

        old, source = both.saxpy, pathlib.Path("../../on_grid.py")
        assert alone.loops.saxpy.__doc__.startswith("Add")
        source.write_text(source.read_text().replace("Add", "Plus"))
        build(["../../demo.toml", "../../alone.toml"], out=".", store="../../.kernelyard")
        print(importlib.reload(alone.loops).saxpy.__doc__, alone.saxpy.__doc__)
        try:
            old(1.0, Interface(), Interface())
        except RuntimeError as error:
            print(error)
        """
    docs, error = python(copy, script).splitlines()
    assert docs.count("Plus") == 2 and error.endswith("reload it or restart Python")


def test_only_a_mac_gets_no_code_for_gpus():
    extensions = [Extension(TARGETS[name], "m", b"", ()) for name in ("aarch64", "windows-x86-64", "macos-arm64")]
    parts = by_platform(Package("p", None, tuple(extensions), on_gpus=("code",))).values()
    assert [part.on_gpus for part in parts] == [("code",), ("code",), ()]
    assert not [name for name in package_files(Package("p", None, tuple(extensions[:1]))) if "cuda" in name]


@pytest.mark.slow
def test_stubs_accept_device_arrays(project):
    calls = {
        "both.saxpy(2.0, Interface(), Interface())": True,
        "both.loops.saxpy(2.0, DLPack(), Interface())": True,
        "both.saxpy(2.0, np.ones(2), np.ones(2))": True,
        "alone.saxpy(2.0, DLPack(), DLPack())": True,
        "both.saxpy(2.0, np.ones(2), Interface())": False,
        "both.on_cpus(2.0, Interface(), Interface())": False,
        "alone.saxpy(2.0, np.ones(2), np.ones(2))": False,
    }
    head = [
        "import numpy as np, both, alone",
        "class Interface: __cuda_array_interface__: dict[str, object]",
        "class DLPack:",
        "    def __dlpack_device__(self) -> tuple[int, int]: return 2, 0",
    ]
    (project.out / "caller.py").write_text("\n".join([*head, *calls]))
    done = subprocess.run([sys.executable, "-m", "mypy", "caller.py"], cwd=project.out, capture_output=True, text=True)
    refused = {line.partition(": error")[0] for line in done.stdout.splitlines() if ": error" in line}
    assert refused == {f"caller.py:{at}" for at, fits in enumerate(calls.values(), len(head) + 1) if not fits}
