import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.utils import parse_wheel_filename
from wheel.wheelfile import WheelFile

from kernelyard.pipeline.package.outputs import write_wheels
from kernelyard.pipeline.package.wheels import WheelError, wheel
from kernelyard.tasks.model.targets import fallbacks, host_target
from support import cross, foreign, handmade
from support.tools import output

pytestmark = pytest.mark.linux("manylinux tags")

PIP = (sys.executable, "-m", "pip")


def package():
    targets = {host_target(), fallbacks(host_target())[-1]}
    return handmade.package("My_lib._kernels", *targets, foreign.TARGET, version="1.0-RC1")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """This machine's, and the other architecture's."""
    return write_wheels(tmp_path_factory.mktemp("wheels"), package())


def test_a_wheel_for_each_architecture(wheels):
    for path, target in zip(wheels, (host_target(), foreign.TARGET), strict=True):
        name, version, _, tags = parse_wheel_filename(path.name)
        assert (name, str(version)) == ("my-lib-kernels", "1.0rc1")
        assert f"cp311-abi3-manylinux_2_17_{target.architecture}" in map(str, tags)
        with WheelFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}  # which checks RECORD's hashes
        assert "My_lib/_kernels/__init__.py" in files and "My_lib/__init__.py" not in files
        assert all(target.architecture in name for name in files if name.endswith(".so"))
        assert re.findall(rb"Requires-Dist: (.*)", files["my_lib_kernels-1.0rc1.dist-info/METADATA"]) == [b"numpy>=2.0"]


def test_a_wheel_is_reproducible(wheels, tmp_path):
    assert [path.read_bytes() for path in write_wheels(tmp_path, package())] == [path.read_bytes() for path in wheels]
    with zipfile.ZipFile(wheels[0]) as archive:
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}


@pytest.mark.parametrize(("name", "version"), [("größe", "1"), ("_", "1"), ("fine", "latest")])
def test_what_no_wheel_can_be_called(name, version):
    with pytest.raises(WheelError):
        wheel(name, version, ["py3-none-any"], {}, [])


@pytest.mark.slow
def test_auditwheel_agrees_with_the_tags(wheels):
    for path in wheels:
        verdict = " ".join(output(sys.executable, "-m", "auditwheel", "show", path).split())
        assert int(re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', verdict)[1]) <= 17


def interpreters():
    """The supported Pythons on the PATH and in pyenv, oldest first."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser().glob("versions/3.1[1-9]*/bin/python")
    on_path = filter(None, (shutil.which(f"python3.{minor}") for minor in range(11, 20)))
    found = {}
    for python in (*on_path, *pyenv, sys.executable):
        probe = "import sys; assert 't' not in sys.abiflags; print(sys.version_info.minor)"
        done = subprocess.run([python, "-c", probe], capture_output=True, check=False)
        if not done.returncode:
            found[int(done.stdout)] = python
    return sorted(found.items())


def clean_environment(folder, python, *requirements):
    output(python, "-m", "venv", "--without-pip", folder)
    output(*PIP, "--python", folder / "bin/python", "install", "--no-compile", "--only-binary=numpy", *requirements)
    return folder / "bin/python"


@pytest.mark.slow
@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_one_wheel_passes_the_runtimes_tests_beside_only_numpy(wheels, tmp_path, age):
    minor, python = interpreters()[0 if age == "oldest" else -1]
    numpy = "numpy==2.0.*" if age == "oldest" and minor < 13 else "numpy"
    python = clean_environment(tmp_path / "environment", python, numpy, wheels[0])
    (installed,) = tmp_path.glob("environment/lib/*/site-packages/My_lib")
    for path in (*installed.rglob("*"), installed):
        path.chmod(0o555)
    before = sorted(installed.rglob("*"))

    # The test runner stays outside the environment.
    (tmp_path / "runner").mkdir()
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py"):
        spec = importlib.util.find_spec(name)
        source = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        (tmp_path / "runner" / source.name).symlink_to(source)
    variables = {"PYTHONPATH": str(tmp_path / "runner"), "HANDMADE_PACKAGE": "My_lib._kernels"}
    command = [python, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *cross.STANDALONE_TESTS]
    assert " passed" in output(*command, cwd=foreign.REPOSITORY, env=os.environ | variables)
    assert sorted(installed.rglob("*")) == before
