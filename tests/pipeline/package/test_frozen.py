"""Built packages and packs inside an application that PyInstaller has frozen."""

import os
import shutil
import sys

import pytest

from kernelyard.tasks.model.targets import host_target
from support import foreign
from support.packs import BASELINE, ZOO_RESULTS, PackProject
from support.projects import Project
from support.tools import output

pytestmark = pytest.mark.slow

#: NumPy and Numba can use these, so PyInstaller would spend minutes on bundling them.
UNUSED = ["scipy", "pandas", "pytest", "hypothesis", "setuptools", "mypy", "tkinter"]


def frozen(project, *options):
    """Freeze the project's `app.py`, and delete all that the application was made from."""
    folder = project.folder.parent
    excluded = [f"--exclude-module={name}" for name in UNUSED]
    paths = os.pathsep.join(map(str, [project.out, project.folder, project.folder / "site-packages"]))
    environment = os.environ | {"PYTHONPATH": paths, "PYINSTALLER_CONFIG_DIR": str(folder / "cache")}
    output(
        sys.executable, "-m", "PyInstaller", *excluded, *options, project.folder / "app.py", cwd=folder, env=environment
    )
    shutil.rmtree(project.folder)
    return folder / "dist" / "app" / "app"


def test_a_nested_package_with_several_targets(tmp_path):
    project = Project(tmp_path / "project")
    project.edit("demo.toml", '"demo"', '"outer.demo"')
    project.edit("demo.toml", '["baseline"]', f'["baseline", "host", "{foreign.TARGET.name}"]')
    project.add_kernel("solved", "return np.linalg.solve(2 * np.eye(n), np.ones(n)).sum()")
    project.edit("kernels.py", "SCALE = 3.0", "import numpy as np\nSCALE = 3.0")
    assert project.build().failures == ()
    project.write("build/kernels/outer/__init__.py", "")
    project.write("app.py", "from outer import demo\nprint(demo.__target__, demo.fast.double(4), demo.solved(3))")
    app = frozen(project)
    assert output(app, env={}) == f"{host_target().name} 8 1.5\n"
    assert output(app, env={"KERNELYARD_TARGET": BASELINE}) == f"{BASELINE} 8 1.5\n"


#: A library whose overload asks an installed package something while Numba compiles, and an application that uses it.
FILES = {
    "site-packages/helper.py": """
        __version__ = "1.0"

        def width():
            return 5
        """,
    "library.py": """
        import helper
        from numba import njit
        from numba.extending import overload

        def widen(x): ...

        @overload(widen)
        def _(x):
            width = helper.width()
            return lambda x: x * width

        @njit(cache=True)
        def wide(x):
            return widen(x)
        """,
    "work.py": """
        import library, use_zoo

        print("wide", library.wide(3))
        """,
    "app.py": """
        import demo
        from numba.core import event

        with event.install_recorder("numba:run_pass") as passes:
            import work
        print("target", demo.__target__)
        print("compiled", sorted({step.data["qualname"] for _, step in passes.buffer}))
        """,
}


def test_a_pack(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    monkeypatch.setenv("PYTHONPATH", str(folder / "site-packages"))
    project = PackProject(folder, FILES, copy=["zoo", "use_zoo.py"], modules=["zoo", "library"], workloads=["work.py"])
    printed = output(frozen(project.built(), "--collect-data=demo"), env={"HOME": str(tmp_path)})
    results = dict(line.partition(" ")[::2] for line in printed.splitlines())
    # A frozen application has no source for a traceback to quote.
    assert results == ZOO_RESULTS | {"exception": "below zero ", "wide": "15", "target": BASELINE, "compiled": "[]"}
