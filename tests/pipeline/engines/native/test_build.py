import codecs
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import kernelyard.pipeline
from kernelyard.pipeline import ConfigError, build
from kernelyard.pipeline.engines.native import building
from kernelyard.tasks.model.targets import TARGETS, fallbacks, host_target
from support.graphs import node
from support.projects import DEMO_JOBS, Project

BASELINE = fallbacks(host_target())[-1].name
CALLS = "[demo.norm2(np.arange(4.0)), demo.scaled(2.0), demo.double(4), demo.fast.double(5), demo.__target__]"


def test_the_public_names():
    assert sorted(kernelyard.pipeline.__all__) == ["ConfigError", "EnvironmentFailure", "Failure", "Summary", "build"]


def test_a_library_builds_and_runs(first_build):
    project, summary = first_build
    assert (summary.jobs, summary.built, summary.cached, summary.failed) == (DEMO_JOBS, DEMO_JOBS, 0, 0)
    assert project.evaluate(CALLS) == [14.0, 7.0, 8, 10, BASELINE]
    package, wheel = map(Path, summary.outputs)
    assert (package, wheel.parent) == (project.out / "demo", project.out / "dist")
    assert wheel.name.startswith("demo-1.2-")


def test_each_stage_has_its_rows_and_shared_work_has_one(first_build):
    project, summary = first_build
    rows = [row for row in project.rows(run_id=summary.run_id) if row["stage"] != "startup"]
    columns = ("kernel", "signature", "dialect_group", "target")
    assert Counter((row["stage"], *(column for column in columns if row[column])) for row in rows) == {
        ("resolve",): 1,
        ("parse", "kernel"): 4,
        ("rewrite", "kernel", "dialect_group"): 5,
        ("analyze", *columns[:3]): DEMO_JOBS,
        ("optimize", *columns[:3]): DEMO_JOBS,
        ("codegen", *columns): DEMO_JOBS,
        ("link", "target"): 1,
        ("package",): 1,
    }
    assert all((row["status"], row["library"]) == ("built", "demo") and row["cpu_s"] > 0 for row in rows)
    stored = {row["key"] for row in project.rows(dataset="artifacts", kind="codegen")}
    assert stored == {row["key"] for row in rows if row["stage"] == "codegen"}


def test_a_second_build_compiles_nothing_and_touches_nothing(built):
    def stamps():
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in built.out.glob("*/**/*")}

    before = stamps()
    summary = built.build(wheel=True)
    assert (summary.built, summary.cached) == (0, DEMO_JOBS)
    assert stamps() == before
    ran = built.rows(run_id=summary.run_id, status="built")
    assert {row["stage"] for row in ran} == {"startup", "resolve", "package"}
    assert len({row["worker"] for row in ran}) == 1


def test_a_failure_leaves_the_output_unless_partial_ones_are_allowed(built):
    built.edit("kernels.py", "2 * n", "3 * n")
    built.add_kernel("bad", "return id(n)")
    built.add_kernel("unreachable", module="broken")
    built.write("broken.py", "raise RuntimeError('no licence')")
    before = built.outputs()
    summary = built.build()
    assert (summary.jobs, summary.built, summary.cached, summary.failed) == (DEMO_JOBS + 2, 2, DEMO_JOBS - 2, 2)
    assert (built.outputs(), summary.outputs) == (before, ())
    unreachable, bad = summary.failures
    assert (bad.kernel, bad.signature, bad.dialect_group, bad.target) == ("bad", "(int,)", "numpy", BASELINE)
    assert "kernels.py:" in bad.message
    assert "return id(n)" in bad.message
    assert (unreachable.kernel, unreachable.stage) == ("unreachable", "resolve")
    assert "no licence" in unreachable.message

    summary = built.build(allow_partial=True)
    assert (summary.cached, summary.failed) == (DEMO_JOBS, 2)
    assert built.evaluate("[demo.double(4), hasattr(demo, 'bad')]") == [12, False]


def test_all_of_a_kernels_errors_reach_the_summary_and_the_report(built):
    built.add_kernel("bad", "a = id(n)\n    b = vars(n)\n    return n.missing")
    (failure,) = built.build().failures
    errors = [line.removeprefix("error: ") for line in failure.message.splitlines() if line.startswith("error: ")]
    assert len(errors) == 3
    assert built.run("report").stdout.splitlines()[-3:] == [f"  {error}" for error in errors]
    built.edit("kernels.py", "    b = vars(n)\n", "    b = vars(n)\n    c = n.absent\n")
    built.build()
    assert built.run("report").stdout.endswith("  --json has the other 1 line\n")


def test_an_error_is_shown_in_the_copy_of_a_function_that_the_kernel_calls(built):
    for module in ("east", "west"):
        built.write(f"{module}.py", "def lookup(n):\n    return id(n)\n")
        built.add_kernel(f"via_{module}", "return lookup(n)", module)
    east, west = built.build().failures
    assert "east.py:2:" in east.message and "west.py" not in east.message
    assert "west.py:2:" in west.message and "east.py" not in west.message
    assert "west.py:2:" in built.run("inspect", built.config, "via_west").stderr


@pytest.mark.linux("these signals")
def test_a_link_that_crashes_fails_its_targets_jobs(built, monkeypatch):
    crash = node("crash", "misbehave", "abort", stage="link")
    monkeypatch.setattr(building, "link_nodes", lambda library, *_, **__: {library.config.targets[0]: crash})
    before = built.outputs()
    summary = built.build(allow_partial=True)
    assert (summary.jobs, summary.failed, built.outputs()) == (DEMO_JOBS, DEMO_JOBS, before)
    assert all(failure.stage == "link" and "SIGABRT" in failure.message for failure in summary.failures)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("kernels:double", "kernels:duoble", r"kernel\[2\]\.function: .*double"),
        ('"(int,)"', '"(int, int)"', r"kernel\[2\]\.signatures"),
        ('"(int,)"', '"(flaot64,)"', r"kernel\[2\]\.signatures: .*float64"),
        ('signatures = "(int,)"', "", r"kernel\[2\]\.signatures"),
        ('"(int,)"', '"(int,)"\nname = "scaled"', r"kernel\[2\]\.name: .*clashes with .*kernel\[1\]"),
        ('"(int,)"', '"(int,)"\nname = "fast"', "clashes with the group `fast`"),
        ('"kernels:double"', '"kernels:*l*"\nname = "both"', "matches 2 functions"),
    ],
)
def test_mistakes_that_only_the_code_shows(tmp_path, old, new, words):
    project = Project(tmp_path)
    project.edit("demo.toml", old, new)
    with pytest.raises(ConfigError, match=words):
        project.plan()


def test_refusals_before_any_work(tmp_path):
    project = Project(tmp_path)
    project.write("twin.toml", project.config.read_text().replace('"demo"', '"demo.inner"'))
    with pytest.raises(ConfigError, match=r"`demo\.inner` clashes with `demo`"):
        build([project.config, tmp_path / "twin.toml"], out=project.out, store=project.store)
    project.write("build/kernels/demo/notes.txt", "mine")
    with pytest.raises(ConfigError, match="demo"):
        project.build()
    project.edit("demo.toml", '"baseline"', '"host"')
    with pytest.raises(ConfigError, match="--wheel needs explicit targets"):
        project.build(wheel=True)
    assert project.outputs() == {"demo/notes.txt": b"mine"}
    assert not project.store.exists()


def test_two_configs_are_one_run_and_odd_files_work(built):
    source = "def größe(x: float):\r\n    return x + 0.5\r\n"
    (built.folder / "mes noyaux").mkdir()
    (built.folder / "mes noyaux" / "wärme.py").write_bytes(codecs.BOM_UTF8 + source.encode())
    built.write(
        "other.toml",
        '[library]\nname = "outer._inner"\nsources = "mes noyaux"\n[[kernel]]\nfunction = "wärme:*"\nparallel = true',
    )
    summary = build([built.config, built.folder / "other.toml"], out=built.out, store=built.store, workers=1)
    assert (summary.built, summary.cached, summary.failed) == (1, DEMO_JOBS, 0)
    assert built.evaluate("outer._inner.größe(1.0)", "outer._inner") == 1.5
    (run,) = built.rows(dataset="runs", run_id=summary.run_id)
    assert run["libraries"] == ["demo", "outer._inner"]


@pytest.mark.slow
def test_a_kernel_with_fewer_targets_is_in_the_package_for_all(built):
    on_linux = [name for name, target in TARGETS.items() if target.system == "linux"]
    built.edit("demo.toml", '["baseline"]', str(on_linux))
    built.edit("demo.toml", 'signatures = "(float,)"', 'signatures = "(float,)"\ntargets = "x86-64-v2"')
    summary = built.build(workers=2)
    assert (summary.jobs, summary.failed) == ((DEMO_JOBS - 1) * len(on_linux) + 3, 0)
    assert built.evaluate(CALLS) == [14.0, 7.0, 8, 10, host_target().name]


@pytest.mark.linux("this layout of scripts")
@pytest.mark.slow
def test_installed_from_a_wheel_outside_the_checkout_it_builds(tmp_path):
    root = Path(__file__).parents[4]
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    subprocess.run(["cp", "-r", "pyproject.toml", "README.md", "pipeline", "tasks", source], cwd=root, check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True)

    # This environment lends its dependencies, but not the hook that leads to the checkout.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (packages,) = tmp_path.glob("venv/lib/python*/site-packages")
    (packages / "paths.pth").write_text(f"{site}\n{Path(pytest.__file__).parents[1]}\n")
    python = tmp_path / "venv/bin/python"
    where = subprocess.check_output([python, "-c", "import kernelyard.tasks as t; print(t.__file__)"], cwd=tmp_path)
    assert Path(where.decode().strip()).is_relative_to(site)

    project = Project(tmp_path / "project")
    for name in ("tasks.py", "pipeline.py"):
        project.write(name, "raise SystemExit('the user has modules of these names too')")
    environment = project.environment | {"KERNELYARD_CACHE": str(tmp_path / "cache")}
    subprocess.run(
        [python, site / "bin/kernelyard", "build", "demo.toml"], cwd=project.folder, env=environment, check=True
    )
    assert project.evaluate(CALLS) == [14.0, 7.0, 8, 10, BASELINE]


def test_targets_given_to_the_build_replace_the_configs(built):
    built.edit("demo.toml", '["baseline"]', '["all-platforms"]')
    summary = built.run_build("--target", BASELINE.upper(), "--target", "baseline", "--wheel")
    assert (summary["jobs"], summary["cached"]) == (DEMO_JOBS, DEMO_JOBS)
    assert built.run("verify", "demo.toml", "--target", "baseline", "--examples", "1").returncode == 0
    with pytest.raises(ConfigError, match="--target: unknown target `all-platform`; did you mean `all-platforms`"):
        built.build(targets="all-platform")
    with pytest.raises(ConfigError, match="--wheel needs explicit targets"):
        built.build(targets=["host"], wheel=True)
