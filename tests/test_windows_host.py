"""The tool itself on Windows, under wine. windows_commands.py has the rest of its commands."""

import shutil

import pytest

from support.projects import DEMO_JOBS
from support.windows_projects import WindowsProject, finish

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """One project as Linux built it, and as Windows did."""
    on_linux, on_windows = (WindowsProject(tmp_path_factory.mktemp(name)) for name in ("linux", "windows"))
    assert on_linux.build(wheel=True).failures == ()
    assert f"{DEMO_JOBS} built" in on_windows.command("build", "DEMO.toml", "--wheel", "-j1")
    return on_linux, on_windows


@pytest.fixture
def project(builds, tmp_path):
    project = WindowsProject(tmp_path, {})
    shutil.copytree(builds[1].folder, project.folder)
    return project


def test_windows_builds_the_bytes_that_linux_does(builds):
    on_linux, on_windows = (project.outputs() for project in builds)
    assert any(name.endswith("win_amd64.whl") for name in on_windows)
    assert on_linux.keys() == on_windows.keys()
    assert [name for name in on_linux if on_linux[name] != on_windows[name]] == []


def test_verify_finds_the_one_kernel_that_differs(project):
    project.edit("kernels.py", "SCALE = 3.0", "SCALE = 4.0")
    printed = project.command("verify", "demo.toml", "--examples", 5, "-j1", status=1)
    assert f"failed, with 1 in error; in {DEMO_JOBS} jobs" in printed and "for scaled(" in printed


def test_a_loaded_package_is_replaced_and_a_compile_that_hangs_is_killed(project):
    """These share a build, which is slow under wine."""
    project.edit("kernels.py", "2 * n", "3 * n")
    project.add_kernel("will_hang")
    script = (
        "import sys; sys.path += ['build/kernels']; import demo; print(demo.double(4)); input(); print(demo.double(4))"
    )
    with project.python("-u", "-c", script) as user:
        try:
            assert user.stdout.readline() == "8\n"
            project.time_out_only_hangs()
            printed = project.command("build", "demo.toml", "--timeout", 5, "--allow-partial", "-j1", status=1)
            print(file=user.stdin, flush=True)
            assert finish(user) == "8\n"
        finally:
            user.kill()
    assert "timed out after 5 s" in printed and "about to hang" in printed
    assert f"2 built, {DEMO_JOBS - 2} cached, 1 failed" in printed
    assert project.evaluate("demo.double(4)") == "12"

    # What Windows would not delete while it was loaded goes with the next change.
    assert len(list(project.out.glob(".demo.kernelyard-*"))) == 1
    script = "import kernelyard.pipeline.package.folders as f; f.replace_folder(f.Path('build/kernels/demo'), {})"
    assert project.evaluate(f"exec({script!r})", package="os") == "None"
    assert sorted(path.name for path in project.out.iterdir()) == ["demo", "dist"]
