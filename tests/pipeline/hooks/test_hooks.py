"""Projects are built by calling their backend in a child process, as pip does."""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.tags import sys_tags

from kernelyard.pipeline.commands.configs import load_config
from kernelyard.pipeline.hooks import wheels
from kernelyard.pipeline.hooks.editable import source_folders
from kernelyard.pipeline.hooks.sdists import complete_sdist
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.tasks.model.targets import fallbacks, host_target
from support import foreign
from support.tools import output
from support.wheels import LIBRARY, NAME, contents, write_wheel

MACHINE = host_target().architecture
TAG = f"cp311-abi3-manylinux2014_{MACHINE}.manylinux_2_17_{MACHINE}"
BACKENDS = {"hatchling": "hatchling.build", "setuptools": "kernelyard.pipeline.hooks.setuptools"}
PROJECT = '[project]\nname = "my_lib"\nversion = "1.0"\n'
CONFIG = f"""
[library]
name = "mylib._kernels"
targets = ["baseline", "{foreign.TARGET.name}"]

[[kernel]]
function = "mylib.core:norm"
signatures = ["(float, float)"]
"""
STALE = "_kernels/_kernelyard/stale.py"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It has this checkout's entry point, which an editable install from before a change would lack."""
    folder = tmp_path_factory.mktemp("hooks")
    points = tomllib.loads((foreign.REPOSITORY / "pyproject.toml").read_text())["project"]["entry-points"]["hatch"]
    (folder / "plugin-1.dist-info").mkdir()
    (folder / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1\n")
    (folder / "plugin-1.dist-info/entry_points.txt").write_text(f"[hatch]\nkernelyard = {points['kernelyard']}\n")
    paths = os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))
    return os.environ | {"PYTHONPATH": paths, "KERNELYARD_STORE": str(folder / "store")}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def project(folder, backend, layout=".", config=CONFIG):
    """It has an earlier build in place."""
    text = f'[build-system]\nrequires = []\nbuild-backend = "{BACKENDS[backend]}"\n{PROJECT}'
    if backend == "hatchling":
        text += f'[tool.hatch.build]\ndev-mode-dirs = ["{layout}"]\n[tool.hatch.build.hooks.kernelyard]\n'
        text += f'[tool.hatch.build.targets.wheel]\npackages = ["{Path(layout, "mylib")}"]\n'
    write(folder / layout, LIBRARY | {f"mylib/{STALE}": "", "mylib/_kernels/.kernelyard-output": ""})
    return write(folder, {"pyproject.toml": text, "kernelyard.toml": config})


def call(folder, backend, kind, environment, settings=None):
    """What the backend printed, and the files that it left."""
    out = folder.with_name(f"{folder.name}-{kind}")
    out.mkdir()
    script = f"import {BACKENDS[backend]} as backend; print(backend.build_{kind}({str(out)!r}, {settings}))"
    done = subprocess.run([sys.executable, "-P", "-c", script], cwd=folder, env=environment, capture_output=True)
    made = list(out.iterdir())
    assert [path.name.encode() for path in made] == ([] if done.returncode else done.stdout.split()[-1:]), done.stderr
    return done.stderr.decode(), made


def built(*arguments):
    printed, made = call(*arguments)
    assert made, printed
    return made[0]


def answer(wheel, package="mylib._kernels"):
    site = wheel.with_name("site")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    script = f"import site; site.addsitedir('.'); from {package} import norm; print(norm(3, 4))"
    return output(sys.executable, "-B", "-c", script, cwd=site)


@pytest.mark.linux("manylinux tags")
@pytest.mark.slow
@pytest.mark.parametrize(("backend", "layout"), [("hatchling", "src"), ("setuptools", "."), ("setuptools", "src")])
def test_a_wheel_from_the_sdist(tmp_path, environment, backend, layout):
    with tarfile.open(built(project(tmp_path / "project", backend, layout), backend, "sdist", environment)) as archive:
        assert "my_lib-1.0/kernelyard.toml" in archive.getnames()
        assert not [name for name in archive.getnames() if "_kernels" in name]
        write(tmp_path, {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isfile()})
    write(tmp_path / "my_lib-1.0" / layout, {f"mylib/{STALE}": ""})
    wheel = built(tmp_path / "my_lib-1.0", backend, "wheel", environment)
    assert wheel.name == f"my_lib-1.0-{TAG}.whl"
    files = contents(wheel)
    description = files["my_lib-1.0.dist-info/WHEEL"].decode()
    assert "Root-Is-Purelib: false" in description and f"Tag: cp311-abi3-manylinux_2_17_{MACHINE}" in description
    assert files.items() >= LIBRARY.items() and f"mylib/{STALE}" not in files
    assert {MACHINE in name for name in files if name.endswith(".so")} == {True}
    assert answer(wheel) == "25.0\n"


@pytest.mark.linux("manylinux tags")
@pytest.mark.slow
@pytest.mark.parametrize(("backend", "layout"), [("hatchling", "src"), ("setuptools", ".")])
def test_an_editable_install_builds_in_place(tmp_path, environment, backend, layout):
    folder = project(tmp_path / "project", backend, layout)
    wheel = built(folder, backend, "editable", environment)
    assert not [name for name in contents(wheel) if "_kernels" in name]
    assert list((folder / layout).glob("mylib/_kernels/*/*.so")) and not (folder / layout / "mylib" / STALE).exists()
    assert answer(wheel) == "25.0\n"


@pytest.mark.linux("manylinux tags")
@pytest.mark.slow
def test_a_wheel_has_the_code_for_gpus(tmp_path, environment):
    config = CONFIG.replace(foreign.TARGET.name, "cuda-sm_80").replace("mylib.core:norm", "mylib.grid:fill")
    config = config.replace("(float, float)", "(float64[::1],)") + 'groups = ["loops"]\n'
    source = "prange = range\ndef fill(x):\n    for i in prange(len(x)):\n        x[i] = i\n"
    folder = write(project(tmp_path / "project", "hatchling", config=config), {"mylib/grid.py": source})
    (cubin,) = (name for name in contents(built(folder, "hatchling", "wheel", environment)) if name.endswith(".cubin"))
    assert cubin.startswith("mylib/_kernels/_kernelyard/cuda/")


@pytest.mark.slow
def test_a_top_level_package_goes_into_the_editable_wheel(tmp_path, environment):
    folder = project(tmp_path / "project", "setuptools", config=CONFIG.replace("mylib._kernels", "fast"))
    assert answer(built(folder, "setuptools", "editable", environment), "fast") == "25.0\n"
    assert not (folder / "fast").exists()


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_failed_job_leaves_no_wheel(tmp_path, environment, backend):
    folder = write(project(tmp_path / "project", backend), {"mylib/pieces.py": "def square(x):\n    return id(x)\n"})
    printed, made = call(folder, backend, "wheel", environment)
    assert not made and "mylib/pieces.py:2:" in printed and "Traceback" not in printed


@pytest.mark.slow
def test_the_example_project_installs(tmp_path, environment):
    folder = shutil.copytree(foreign.REPOSITORY / "configs/project", tmp_path / "project")
    install = ("install", "--no-build-isolation", "--no-deps", "--no-index", "--target", tmp_path / "site", folder)
    output(sys.executable, "-m", "pip", *install, env=environment)
    script = "import numpy, smoothing; print(smoothing.exponential_average(numpy.array([0.0, 4, 4])))"
    assert output(sys.executable, "-c", script, cwd=tmp_path / "site") == "[0. 2. 3.]\n"


def test_another_platform_gets_a_pure_wheel_and_a_warning(tmp_path, environment):
    folder = project(tmp_path / "project", "hatchling", config=CONFIG.replace('"baseline", ', ""))
    printed, (wheel,) = call(folder, "hatchling", "wheel", environment)
    assert "warning: no target in kernelyard.toml is for this machine" in printed
    assert wheel.name.endswith("-none-any.whl") and not [name for name in contents(wheel) if "_kernels" in name]


def test_a_pure_wheel_on_request(tmp_path, monkeypatch, capsys):
    config = load_config(write(tmp_path, {"kernelyard.toml": CONFIG}) / "kernelyard.toml")
    monkeypatch.setenv("KERNELYARD_PURE", "1")
    path = write_wheel(tmp_path / NAME, LIBRARY | {f"mylib/{STALE}": b""})
    assert wheels.complete_wheel(path, config, editable=False, retag=True) == path
    assert {name for name in contents(path) if name.startswith("mylib")} == set(LIBRARY)
    assert not capsys.readouterr().err


@pytest.mark.linux("manylinux tags")
def test_the_targets_for_this_machine(tmp_path, monkeypatch):
    config = load_config(write(tmp_path, {"k.toml": CONFIG.replace("baseline", "host")}) / "k.toml")
    narrowed = config.with_targets(wheels._targets_here(config))
    assert set(narrowed.targets) == set(narrowed.kernels[0].targets) == {host_target(), fallbacks(host_target())[-1]}
    monkeypatch.setattr(wheels, "sys_tags", lambda: (tag for tag in sys_tags() if "manylinux" not in tag.platform))
    assert wheels.tags_here(config) == []


def test_the_plugin_imports_nothing_heavy():
    script = "import sys, kernelyard.pipeline.hooks.hatchling; print(*sys.modules)"
    loaded = output(sys.executable, "-c", script).split()
    assert not {"kernelyard.tasks", "kernelyard.pipeline.commands", "numpy", "msgspec", "click"} & set(loaded)


def test_an_editable_namespace_package_is_found_without_running_it(tmp_path):
    write(tmp_path, {"wheel/lib.pth": str(tmp_path / "src"), "src/space/lib/__init__.py": "1 / 0"})
    write(tmp_path, {"src/space/lib/inner/__init__.py": ""})
    roots, place = source_folders(tmp_path / "wheel", "space.lib.inner._kernels")
    assert tmp_path / "src" in roots and place == tmp_path / "src/space/lib/inner/_kernels"
    assert source_folders(tmp_path / "wheel", "packaging._kernels")[1] is None


def test_an_sdist_gains_the_inputs_and_loses_what_was_built(tmp_path):
    config = CONFIG.replace("targets", 'sources = ["kernels", "."]\nworkloads = "run.py"\ntargets')
    kept = ["PKG-INFO", "mylib/__init__.py", "other/_kernels/own.py"]
    dropped = [f"mylib/{STALE}", ".kernelyard/index"]
    added = ["kernels/a.py", "kernels/deep/b.py", "run.py", "mylib/core.py"]
    root = write(tmp_path / "project", dict.fromkeys([*kept, *dropped, *added, "private.py"], "text"))
    write(root, {"kernelyard.toml": config})
    path = tmp_path / "my_lib-1.0.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for name in (*kept, *dropped):
            archive.add(root / name, f"my_lib-1.0/{name}")
    with tarfile.open(complete_sdist(path, load_config(root / "kernelyard.toml"), root)) as archive:
        found = {entry.name.partition("/")[2]: archive.extractfile(entry).read().decode() for entry in archive}
    assert found == dict.fromkeys([*kept, *added], "text") | {"kernelyard.toml": config}

    write(root, {"kernelyard.toml": config.replace('"kernels"', '".."')})
    with pytest.raises(ConfigError, match=r"library\.sources: .* is outside the project"):
        complete_sdist(path, load_config(root / "kernelyard.toml"), root)
