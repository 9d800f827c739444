import json
import re
import shutil
import sys
import types
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from kernelyard.pipeline import ConfigError, EnvironmentFailure, build
from kernelyard.pipeline.commands.configs import load_config
from kernelyard.tasks.cuda import toolkit
from kernelyard.tasks.model.targets import DEVICES, TargetError, find_target
from support.grids import Simulated, ptx_parameter_sizes, same_on_grid
from support.loading import import_package
from support.projects import Project

ROOT = Path(__file__).parents[4]
EXAMPLES = ROOT / "configs" / "kernels" / "grid_style.py"

FILES = {
    "grid_style.py": EXAMPLES.read_text() + "\n\ndef double(n):\n    return 2 * n\n",
    "demo.toml": """
        [library]
        name = "gridded"
        groups = ["loops"]
        targets = ["cuda-sm_80", "baseline"]

        [[kernel]]
        function = "grid_style:saxpy"
        signatures = ["(T, T[::1], T[::1])"]
        where = { T = ["float64", "float32"] }
        parallel = true

        [[kernel]]
        function = "grid_style:double"
        signatures = "(int,)"
        targets = "baseline"
        """,
}


@pytest.fixture(scope="module")
def examples():
    module = types.ModuleType("grid_style")
    exec(compile(EXAMPLES.read_text(), EXAMPLES, "exec"), vars(module))
    return module


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("gridded"), FILES)
    summary = project.build()
    assert (summary.failures, summary.built) == ((), 5)
    return project


@pytest.fixture
def project(original, tmp_path):
    return Project(shutil.copytree(original.folder, tmp_path / "moved"), {})


def device_files(project):
    return {name: data for name, data in project.outputs().items() if name.startswith("cuda/")}


def test_a_library_has_its_ptx_cubins_and_manifest_beside_its_package(original):
    folder = original.out / "cuda" / "cuda-sm_80"
    kernels = json.loads((folder / "gridded.json").read_text())["kernels"]
    stems = [f"gridded-saxpy-loops-{n}" for n in range(2)]
    assert {path.name for path in folder.iterdir()} == {
        "gridded.json",
        *(f"{stem}.{kind}" for stem in stems for kind in ("ptx", "cubin")),
    }
    assert [(kernel["ptx"], kernel["writes"]) for kernel in kernels] == [(f"{stem}.ptx", ["y"]) for stem in stems]
    assert [tuple(parameter.values()) for parameter in kernels[1]["parameters"]] == [
        ("a", "float32"),
        *(("x", "pointer"), ("x.shape[0]", "int64")),
        *(("y", "pointer"), ("y.shape[0]", "int64")),
    ]
    assert ".target sm_80" in (folder / kernels[1]["ptx"]).read_text()
    assert (folder / kernels[1]["cubin"]).read_bytes().startswith(b"\x7fELF")
    package = import_package(original.out / "gridded", "gridded_beside_cuda")
    package.saxpy(2.0, np.ones(2), y := np.ones(2))
    assert (package.double(4), y.tolist()) == (8, [3, 3])


def test_the_command_counts_the_files_that_its_json_lists(project):
    result = project.run("build", "demo.toml", "--json")
    assert result.stderr.endswith("  build/kernels/gridded\n  build/kernels/cuda: 5 files for 1 GPU target\n")
    assert len(json.loads(result.stdout)["outputs"]) == 6


@pytest.mark.linux("the ELF library that simulates a GPU")
def test_the_example_in_the_manual_on_a_simulated_gpu(original, examples, monkeypatch):
    simulated = Simulated(examples.saxpy, "(float32, float32[::1], float32[::1])")

    class DeviceArray(np.ndarray):
        def get(self):
            return np.array(self)

    class RawModule:
        def __init__(self, *, path):
            self.cubin, self.ptx = Path(path).read_bytes(), Path(path).with_suffix(".ptx").read_text()

        def get_function(self, name):
            assert b"\0" + name.encode() + b"\0" in self.cubin
            return self.launch

        def launch(self, grid, block, args):
            assert [8 if arg.ndim else arg.itemsize for arg in args] == ptx_parameter_sizes(self.ptx)
            simulated.launch(grid, block, args)

    cupy = types.SimpleNamespace(**{name: getattr(np, name) for name in ("arange", "ones", "int64", "float32")})
    cupy.RawModule, cupy.zeros = RawModule, lambda *args: np.zeros(*args).view(DeviceArray)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.chdir(original.folder)
    scope = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/cuda.md").read_text(), re.DOTALL)[-1], scope)
    assert scope["y"].tolist() == list(range(1, 2000, 2))
    with pytest.raises(RuntimeError, match=r"^IndexError: index 999 is out of bounds for axis 0 with size 999$"):
        scope["saxpy"](2, scope["x"][:999], scope["y"])


def test_another_gpu_needs_only_codegen_and_replaces_only_its_librarys_files(project):
    others = {"cuda/cuda-sm_80/other.json": b"{}", "cuda/cuda-sm_80/gridded-notes.txt": b"mine"}
    for name, data in others.items():
        (project.out / name).write_bytes(data)
    project.edit("demo.toml", "cuda-sm_80", "SM90")
    summary = project.build()
    assert (summary.built, summary.cached) == (2, 3)
    built = {row["stage"] for row in project.rows(run_id=summary.run_id, status="built")}
    assert built - {"startup", "resolve", "package"} == {"codegen"}
    files = device_files(project)
    assert {name: data for name, data in files.items() if "sm_90" not in name} == others
    assert len(files) == len(others) + 5


def test_a_refusal_fails_its_job_alone_and_leaves_the_outputs(project):
    before = project.outputs()
    project.edit("demo.toml", 'targets = "baseline"', "")
    (failure,) = project.build().failures
    assert (failure.kernel, failure.target, failure.stage) == ("double", "cuda-sm_80", "codegen")
    assert "and this one has none\n  in double(int)" in failure.message
    assert project.outputs() == before


def test_without_the_extra(project, monkeypatch):
    real = metadata.distribution
    monkeypatch.setattr(metadata, "distribution", lambda name: real("absent" if name == toolkit.DISTRIBUTION else name))
    with pytest.raises(EnvironmentFailure, match=r"not installed; run `pip install 'kernelyard\[cuda\]'`"):
        project.build()


def test_a_library_for_gpus_alone_has_a_package_without_extensions(project):
    before = device_files(project)
    shutil.rmtree(project.out)
    project.edit("demo.toml", ', "baseline"', "")
    project.config.write_text(project.config.read_text().rpartition("[[kernel]]")[0])
    assert project.build().cached == 2
    assert device_files(project) == before
    assert import_package(project.out / "gridded", "gridded_for_gpus_alone").__all__ == ["saxpy"]
    assert not [name for name in project.outputs() if name.endswith((".so", ".pyd"))]
    with pytest.raises(ConfigError, match="there is no CPU target"):
        project.build(c_library=True)


def test_spellings_of_targets():
    assert {find_target(name).name for name in ("cuda-sm_86", "CUDA_SM86", "sm_86", "cuda-sm-86")} == {"cuda-sm_86"}
    for name in ("cuda", "cuda-sm_35", "cuda-sm_8"):
        with pytest.raises(TargetError, match="a GPU is cuda-sm_NN, where NN is one of 50, "):
            find_target(name)


def test_the_nightly_matrix_has_every_gpu():
    targets = load_config(ROOT / "configs" / "nightly-cuda.toml").targets
    assert [target for target in targets if target.is_device] == list(DEVICES.values())


@pytest.mark.linux("the ELF library that simulates a GPU")
@pytest.mark.slow
def test_the_example_kernels_agree_with_python(examples):
    def numbers(*shape, dtype=float):
        return np.random.default_rng(sum(shape)).uniform(1, 2, shape).astype(dtype)

    grids = [((6, 7), (6, 7)), ((1, 1), (1, 1)), ((5, 2), (5, 2)), ((3, 4), (4, 3))]
    same_on_grid(examples.heat_step, *(lambda s=s: tuple(numbers(*n, dtype=np.float32) for n in s) for s in grids))
    same_on_grid(examples.mandelbrot, lambda: (-2 - 1j, 0.25, 50, np.zeros((9, 12), np.int32)))
    options = numbers(9), numbers(10)[1:], numbers(11)[2:], 0.03, 0.2
    same_on_grid(examples.black_scholes, lambda: (*options, np.zeros(9)), rtol=1e-12)
    sparse = numbers(5), np.array([0, 2, 1, 2, 3], np.int32), np.array([0, 2, 2, 5], np.int32)
    same_on_grid(examples.csr_matvec, *(lambda n=n: (*sparse, numbers(n)[::2], np.ones(6)[::-2]) for n in (8, 6)))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "jobs"), [("cuda", 15), ("nightly-cuda", 15 * len(DEVICES))])
def test_the_example_configs_assemble(name, jobs, tmp_path):
    summary = build(ROOT / "configs" / f"{name}.toml", out=tmp_path / "out", store=tmp_path / "store")
    assert summary.failures == ()
    assert len(list(tmp_path.glob("out/cuda/*/*.cubin"))) == jobs


OWN_DIALECT = {
    "own.py": """
        import math

        from kernelyard.tasks.extend import Dialect, Trait

        prange = range
        dialect = Dialect("own")


        def calling(name):
            @dialect.operation(Trait.PURE)
            def operation(x: float) -> float:
                return math.nan

            operation.emitter(lambda out, x: out.call(name, "double", f"double {x}"))
            return operation


        bessel, mantissa = calling("j0"), calling("significand")


        def available(x):
            for i in prange(len(x)):
                x[i] = bessel(x[i])


        def unavailable(x):
            for i in prange(len(x)):
                x[i] = mantissa(x[i])
        """,
    "demo.toml": """
        [library]
        name = "extended"
        groups = ["mine"]
        targets = ["cuda-sm_80"]

        [group.mine]
        extends = "loops"
        dialects = ["own:dialect"]

        [[kernel]]
        function = "own:*available"
        signatures = "(float64[::1],)"
        """,
}


@pytest.mark.slow
def test_a_users_dialect_may_call_what_libdevice_has(tmp_path):
    project = Project(tmp_path, OWN_DIALECT)
    (failure,) = project.build(allow_partial=True).failures
    assert "`mantissa` needs the function `significand` here, and a GPU does not have it" in failure.message
    assert "cuda/cuda-sm_80/extended-available-mine-0.cubin" in project.outputs()


def test_the_build_warns_of_a_kernel_that_runs_in_one_thread(tmp_path):
    source = """
        prange = range

        def decay(bins, levels):
            for i in prange(len(bins)):
                levels[bins[i]] = levels[bins[i]] / 2 + 1
        """
    config = """
        [library]
        name = "slow"
        groups = ["loops"]
        targets = ["cuda-sm_80"]

        [[kernel]]
        function = "in_order:decay"
        signatures = ["(int64[::1], float64[::1])", "(int32[::1], float64[::1])"]
        """
    project = Project(tmp_path, {"in_order.py": source, "demo.toml": config})
    first, again = project.build(), project.build()
    assert (first.failures, again.built, again.notes) == ((), 0, first.notes)
    (note,) = first.notes
    assert note.startswith("warning: `decay` runs in one thread on a GPU")
    assert re.search(r"in_order\.py:\d+:9\n.*levels\[bins\[i\]\] = ", note)
