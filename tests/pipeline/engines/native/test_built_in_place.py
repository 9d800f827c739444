"""A library that binds its own names to the kernels that were built from it."""

import shutil

import pytest

from support.projects import Project

CORE = "def twice(x: float):\n    return 2 * x\n\ndef outer(x: float):\n    return twice(x) + 1\n"
GUARDED = "try:\n    from ._kernels import twice, outer\nexcept ImportError:\n    pass\n"
INDENTED = "".join(f"    {line}\n" for line in CORE.splitlines())
FORMS = {
    "guarded": ("", CORE + GUARDED),
    "defined in the handler": ("", GUARDED.replace("    pass\n", INDENTED)),
    "unconditional": ("from ._kernels import outer", CORE),
    "both": ("from ._kernels import outer", CORE + GUARDED),
    "assigned": ("from . import core, _kernels\ncore.twice, core.outer = _kernels.numpy.twice, _kernels.outer", CORE),
}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    config = '[library]\nname = "_kernels"\n[[kernel]]\nfunction = "lib.core:*"'
    project = Project(tmp_path_factory.mktemp("lib"), {"lib/__init__.py": "", "lib/core.py": CORE, "demo.toml": config})
    assert project.run("build", project.config, "--out", project.folder / "lib", "-j1").returncode == 0
    return project


@pytest.mark.parametrize(
    "form", [form if form in ("guarded", "both") else pytest.param(form, marks=pytest.mark.slow) for form in FORMS]
)
def test_verify_and_a_rebuild_see_the_python_functions(first, tmp_path, form):
    init, core = FORMS[form]
    files = {"lib/__init__.py": init, "lib/core.py": core.replace("2 * x", "3 * x")}
    project = Project(shutil.copytree(first.folder, tmp_path / "copy"), files)
    words = project.config, "--out", project.folder / "lib", "-j1"
    stale = project.run("verify", *words, "--examples", "2")
    assert stale.stdout.count("in the original, and") == 2, stale.stdout + stale.stderr
    for command in "build", "verify":
        result = project.run(command, *words)
        assert result.returncode == 0, result.stdout + result.stderr
