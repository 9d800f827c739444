"""Every other command on Windows, under wine. It is too slow for CI: `make test-windows-commands` runs it."""

import json
import re
import zipfile

from kernelyard.pipeline.package.wheels import wheel
from kernelyard.tasks.resolve.limits import MAX_DEPTH
from support.processes import until
from support.projects import DEMO, DEMO_JOBS, Project
from support.windows_projects import WindowsProject, finish

LIBRARY = {
    "waves/__init__.py": "from .core import total, twice",
    "waves/core.py": """
        from numba import njit, vectorize

        @njit
        def total(x, i):
            return x[i] + x[0]

        @vectorize(["f8(f8)"])
        def twice(x):
            return 2 * x
        """,
    "my scripts/use.py": "import numpy, waves\nprint('π', waves.total(numpy.ones(2), 1), waves.twice(numpy.ones(2)))",
}
USE = r'python "my scripts\use.py" --flag'


def test_init_plan_and_inspect(tmp_path):
    project = WindowsProject(tmp_path, {"src/shapes.py": "print('π')\ndef площадь(r: float):\n    return r * r\n"})
    assert "1 of 1 functions" in project.command("init", "src/shapes.py", "-o", "my config.toml", "-j1")
    assert 'sources = ["src"]' in (project.folder / "my config.toml").read_text("utf-8")
    assert r"\u043f" in project.command("plan", "my config.toml")
    assert "mulsd" in project.command("inspect", "my config.toml", "площадь", "--stage", "asm")


def test_measure_report_compare_and_store(tmp_path):
    config = DEMO["demo.toml"].replace("[library]", '[library]\nworkloads = ["use.py"]')
    project = WindowsProject(tmp_path, DEMO | {"demo.toml": config, "use.py": "import kernels; kernels.double(2)"})
    project.variables["KERNELYARD_STORE"] = f"file:///Z:{project.store.as_uri().removeprefix('file://')}"
    assert json.loads(project.command("measure", "demo.toml", "--repeat", 1, "--json", "-j1").splitlines()[0])["timed"]
    project.command("build", "demo.toml", "--c-library", "--depfile", "demo.d", "-j2")
    assert (project.folder / "demo.d").read_text("utf-8").startswith("build/kernels/demo/__init__.py: \\\n  Z:/")
    assert f"{DEMO_JOBS} cached" in project.command("build", "demo.toml")
    assert "build of demo, ok" in project.command(
        "report", "--html", "a page.html", "--csv", "rows.csv", "--trace", "trace.json"
    )
    assert b"\r\r" not in (project.folder / "rows.csv").read_bytes()
    project.command("compare")
    project.command("store", "compact")
    project.command("store", "gc")
    assert {row["platform"].split()[0] for row in project.rows(dataset="runs")} == {"Windows"}


def test_from_an_empty_cache_it_builds_the_deepest_kernel_as_linux_does(tmp_path):
    on_linux, on_windows = WindowsProject(tmp_path / "linux"), WindowsProject(tmp_path / "windows")
    for project in on_linux, on_windows:
        project.add_kernel("deep", f"return {' + '.join(['n'] * (MAX_DEPTH - 10))}")
    assert on_linux.build().failures == ()
    on_windows.variables["KERNELYARD_CACHE"] = "my cache"
    on_windows.command("build", "demo.toml", "-j1")
    assert [name for name, data in on_linux.outputs().items() if on_windows.outputs()[name] != data] == []


def test_a_compile_that_crashes_or_swells_fails_only_its_own_job(tmp_path):
    project = WindowsProject(tmp_path)
    for how in "segfault", "swell":
        project.add_kernel(f"will_{how}")
    project.sabotage()
    printed = project.command("build", "demo.toml", "--memory-limit", "500MiB", "-j1", status=1)
    assert "an access violation" in printed and "memory limit" in printed and f"{DEMO_JOBS} built" in printed


def test_ctrl_c_stops_a_build_and_its_processes(tmp_path):
    project = WindowsProject(tmp_path)
    project.write("pieces.py", "from support.steps import hang_with_child\nhang_with_child('pids')")
    # Wine turns SIGINT into Ctrl-C only for a process with a console, so the signal is raised from within.
    script = """if True:
        import pathlib, signal, sys, threading
        from kernelyard.pipeline.cli import main
        from kernelyard.tasks.resolve.limits import MAX_DEPTH
from support.processes import pids_in
        threading.Thread(target=lambda: (pids_in(pathlib.Path("pids")), signal.raise_signal(signal.SIGINT))).start()
        main()
    """
    assert finish(project.python("-c", script, "build", "demo.toml", "-j1"), 130) == "interrupted\n"
    pids = [*map(int, (project.folder / "pids").read_text().split())]
    until(lambda: project.evaluate(f"any(map(psutil.pid_exists, {pids}))", package="psutil") == "False")


def test_adopt_verify_against_numba_and_ship(tmp_path):
    project = WindowsProject(tmp_path, LIBRARY)
    project.command("adopt", "waves", "--workload", USE, "-j1")
    assert b"\r" not in (project.folder / "waves/core.py").read_bytes()
    config = project.folder / "kernelyard.toml"
    targets = 'targets = ["windows-x86-64", "macos-arm64"]'
    config.write_text(re.sub(r"targets = \[[^]]*]", targets, config.read_text("utf-8")), "utf-8")
    files = {
        path.relative_to(project.folder).as_posix(): path.read_bytes() for path in project.folder.glob("waves/*.py")
    }
    name, data = wheel("waves", "1.0", ["py3-none-any"], files, ())
    (project.folder / name).write_bytes(data)
    on_linux = Project(project.folder, {})
    assert on_linux.run("ship", name, "--out", tmp_path, "--store", tmp_path / "store", "-j1").returncode == 0
    project.command("ship", name, "-j1")
    wheels = [{path.name: path.read_bytes() for path in out.glob("dist/*.whl")} for out in (tmp_path, project.out)]
    assert len(wheels[0]) >= 2 and [name for name, data in wheels[0].items() if wheels[1][name] != data] == []
    (shipped,) = project.out.glob("dist/*win_amd64.whl")
    zipfile.ZipFile(shipped).extractall(tmp_path / "installed")
    call = "waves.total(np.ones(2), 1), 'numba' in sys.modules"
    assert project.evaluate(call, "waves", "../installed") == "2.0 False"
    assert "passed" in project.command("verify", "kernelyard.toml", "--examples", 5, "-j1")


def test_a_pack(tmp_path):
    config = f"""
        [library]
        name = "demo"
        version = "1.0"
        engine = "numba"
        modules = ["waves"]
        targets = ["baseline"]
        workloads = ['{USE}']
        """
    project = WindowsProject(tmp_path, LIBRARY | {"demo.toml": config})
    assert "py3-none-win_amd64.whl" in project.command("build", "demo.toml", "--wheel", "-j1")
    assert "passed" in project.command("verify", "demo.toml", "-j1")
    assert project.evaluate("demo.__target__") == "windows-x86-64"
