import json
import os
import sys
import tempfile
import zipfile

import pytest
from click.testing import CliRunner

from kernelyard.pipeline.cli import cli
from kernelyard.tasks.model.targets import host_target
from support import foreign
from support.tools import output
from support.wheels import INFO, LIBRARY, METADATA, NAME, contents, write_wheel

CONFIG = """
[library]
name = "mylib._kernels"
targets = ["baseline"]

[[kernel]]
function = "mylib.core:norm"
signatures = ["(float, float)"]
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def project(tmp_path, store, monkeypatch):
    """A folder with the config, the pure wheel, and sources that have changed since the wheel was made."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KERNELYARD_STORE", str(store))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    for folder in ("mylib", "temporary"):
        (tmp_path / folder).mkdir()
    for name, data in (LIBRARY | {"mylib/pieces.py": b"def square(x):\n    return x\n"}).items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "kernelyard.toml").write_text(CONFIG)
    write_wheel(tmp_path / NAME, LIBRARY)
    return tmp_path


def ship(*words, wheel=NAME, status=0):
    result = CliRunner().invoke(cli, ["ship", wheel, "-j1", "--out", "out", *words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    assert "kernelyard-wheel-" not in result.output and not os.listdir("temporary")
    assert os.path.exists("out") == (status == 0)
    return result


@pytest.mark.linux("manylinux tags")
def test_the_wheels_own_kernels_reach_each_platform(project):
    (project / "kernelyard.toml").write_text(CONFIG.replace('"baseline"', f'"baseline", "{foreign.TARGET.name}"'))
    pure = (project / NAME).read_bytes()
    assert f"{NAME} is unchanged: publish it too" in ship().stderr
    assert (project / NAME).read_bytes() == pure and os.listdir("out") == ["dist"]
    wheels = sorted((project / "out/dist").iterdir())
    for path, machine in zip(wheels, ("aarch64", "x86_64"), strict=True):
        assert path.name == f"my_lib-1.0-cp311-abi3-manylinux2014_{machine}.manylinux_2_17_{machine}.whl"
        files = contents(path)
        assert files.items() >= {*LIBRARY.items(), (f"{INFO}/METADATA", METADATA[f"{INFO}/METADATA"])}
        assert {machine in name for name in files if name.endswith(".so")} == {True}
        assert not [name for name, data in files.items() if str(project).encode() in data]
        if machine == host_target().architecture:
            with zipfile.ZipFile(path) as archive:
                archive.extractall("site")
    assert output(sys.executable, "-c", "from mylib._kernels import norm; print(norm(3, 4))", cwd="site") == "25.0\n"

    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in wheels]
    summary = json.loads(ship("--json", "--depfile", "ship.d").stdout)
    assert (summary["built"], summary["cached"], sorted(map(os.path.abspath, summary["outputs"]))) == (
        0,
        2,
        list(map(str, wheels)),
    )
    assert [(path.read_bytes(), path.stat().st_mtime_ns) for path in wheels] == before
    rules = (project / "ship.d").read_text()
    assert str(project / NAME) in rules and "temporary" not in rules


def test_a_config_in_pyproject_and_a_wheel_with_an_earlier_build(project):
    (project / "kernelyard.toml").unlink()
    assert "has neither a kernelyard.toml nor a pyproject.toml" in ship(status=2).stderr
    nested = CONFIG.replace("[library", "[tool.kernelyard.library").replace("[kernel", "[tool.kernelyard.kernel")
    (project / "pyproject.toml").write_text(nested)
    write_wheel(project / NAME, LIBRARY | {"mylib/_kernels/_kernelyard/stale.abi3.so": b""})
    assert "holds an earlier build of `mylib._kernels`" in ship().stderr
    (made,) = (project / "out/dist").iterdir()
    assert not [name for name in contents(made) if "stale" in name]


def test_the_configs_sources_need_not_exist(project):
    (project / "kernelyard.toml").write_text(CONFIG.replace("[library]", '[library]\nsources = ["gone"]'))
    ship()
    assert len(os.listdir("out/dist")) == 1


def test_a_failed_job_names_the_wheel_and_writes_nothing(project):
    write_wheel(project / NAME, LIBRARY | {"mylib/pieces.py": b"def square(x):\n    return id(x)\n"})
    assert f"  {NAME}/mylib/pieces.py:2:" in ship(status=1).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("baseline", "host", "library.targets: `kernelyard ship` needs explicit targets"),
        ("baseline", "cuda-sm_80", "library.targets: `kernelyard ship` needs a CPU target"),
        ("targets", 'engine = "numba"\nmodules = "mylib"\ntargets', 'does not take engine = "numba"'),
        ("mylib._kernels", "mylib.pieces", "library.name: `mylib.pieces` clashes with the library's own"),
        ("mylib.core", "packaging.tags", f"kernel[0].function: there is no module `packaging.tags` in {NAME}"),
        (":norm", ":nrm", "kernel[0].function: "),
    ],
)
def test_a_config_that_does_not_fit(project, old, new, message):
    (project / "other.toml").write_text(CONFIG.replace(old, new))
    assert message in ship("--config", "other.toml", status=2).stderr


def test_a_module_in_the_working_folder_does_not_stand_in(project):
    write_wheel(project / NAME, {"mylib/__init__.py": b""})
    assert f"there is no module `mylib.core` in {NAME}" in ship(status=2).stderr


def test_an_installed_package_does_not_stand_in_for_a_namespace(project):
    write_wheel(project / NAME, {name: data for name, data in LIBRARY.items() if "__init__" not in name})
    assert f".py is hidden by an installed copy, {project}/mylib/" in ship(status=2).stderr


def test_a_wheel_that_is_missing_or_damaged(project):
    assert "cannot be read: No such file" in ship(wheel=f"dist/{NAME}", status=2).stderr
    (project / NAME).write_text("<html>Not found</html>")
    assert f"{NAME}: is damaged: it cannot be unzipped" in ship(status=2).stderr


@pytest.mark.parametrize(("named", "described"), [("cp311-abi3-win_amd64",) * 2, ("py3-none-any", "py3-none-win32")])
def test_a_wheel_with_a_platform_tag(project, named, described):
    name = f"my_lib-1.0-{named}.whl"
    write_wheel(project / name, LIBRARY | {f"{INFO}/WHEEL": f"Wheel-Version: 1.0\nTag: {described}\n".encode()})
    assert f"already has a platform tag, {described}" in ship(wheel=name, status=2).stderr
