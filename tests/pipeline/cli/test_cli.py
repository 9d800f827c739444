import contextlib
import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from kernelyard.pipeline.cli import cli
from kernelyard.pipeline.cli.flags import parse_size
from support.projects import DEMO_JOBS, Project


def invoke(*words):
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def test_a_failed_build_prints_one_object_and_explains_itself(built):
    built.edit("kernels.py", "SCALE = 3.0", "SCALE = 3.0\nprint('a chatty module')")
    built.add_kernel("bad", "return id(n)")
    result = built.run("build", "demo.toml", "--json")
    summary = json.loads(result.stdout)
    assert result.returncode == 1
    assert [summary[key] for key in ("jobs", "built", "cached", "failed")] == [DEMO_JOBS + 1, 0, DEMO_JOBS, 1]
    (failure,) = summary["failures"]
    assert list(failure) == ["kernel", "signature", "dialect_group", "target", "stage", "message"]
    assert failure["message"] in result.stderr
    assert "demo: codegen 1/1\n" in result.stderr
    assert "\x1b" not in result.stderr
    assert built.rows(dataset="runs", run_id=summary["run_id"], status="failed")


@pytest.mark.linux("pseudo-terminals")
def test_a_terminal_gets_a_bar(built):
    built.add_kernel("more")
    built.environment |= {"TERM": "xterm"}
    ours, theirs = os.openpty()
    with built.start("build", "demo.toml", "--json", "-j1", stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while data := terminal.read(4096):
                shown += data
        summary = json.loads(process.stdout.read())
    assert (process.returncode, summary["built"]) == (0, 1)
    assert b"demo: codegen" in shown
    assert b"\x1b[?25l" in shown


@pytest.mark.linux("GNU make")
def test_make_builds_again_only_when_a_source_has_changed(built, monkeypatch):
    monkeypatch.chdir(built.folder)
    monkeypatch.delenv("KERNELYARD_STORE", raising=False)
    result = invoke("build", "demo.toml", "--depfile", "build/demo.d")
    assert (result.exit_code, f"{DEMO_JOBS} jobs: 0 built, {DEMO_JOBS} cached" in result.stdout) == (0, True)
    built.write("Makefile", "build/kernels/demo/__init__.py:\n\ttrue\n-include build/demo.d\n")

    def is_current():
        status = subprocess.run(["make", "--question"]).returncode
        assert status in (0, 1)
        return status == 0

    assert is_current()
    for name in ("pieces.py", "demo.toml"):
        os.utime(name)
        assert not is_current()
        os.utime(name, (0, 0))
    os.remove("pieces.py")
    assert not is_current()


def test_plan_as_a_table_and_as_json(built):
    built.edit("kernels.py", "SCALE = 3.0", "SCALE = 4.0")
    words = ("plan", built.config, "--store", built.store)
    lines = invoke(*words).stdout.splitlines()
    assert lines[3].split()[:3] == ["scaled", "(float,)", "numpy"]
    assert lines[3].endswith("build: global `SCALE` of `scaled` changed")
    assert lines[-1] == f"demo: {DEMO_JOBS} jobs, {DEMO_JOBS - 1} cached, 1 to build"
    built.write("pieces.py", "1 / 0")
    result = invoke(*words, "--json")
    assert (result.exit_code, json.loads(result.stdout)["to_build"]) == (1, DEMO_JOBS)
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["biuld"], "did you mean `build`?"),
        (["build"], "CONFIG"),
        (["build", "absent.toml"], "absent.toml: no such file"),
        (["build", "kernels.py"], "kernels.py: is not valid TOML"),
        (["build", "demo.toml", "-j", "0"], "--workers must be a positive number"),
        (["build", "demo.toml", "--timeout", "nan"], "--timeout must be a positive number"),
        (["build", "demo.toml", "--memory-limit", "lots"], "not a size"),
        (["build", "demo.toml", "--out", "kernels.py"], "not a folder"),
        (["build", "demo.toml", "--depfile", "."], "is a folder"),
        (["build", "demo.toml", "--store", ""], "--store is empty"),
        (["store", "gc", "--store", ""], "--store is empty"),
        (["report", "--wait", "nan"], "--wait must be a positive number"),
        (["compare", "--wait", "0"], "--wait must be a positive number"),
    ],
)
def test_bad_usage_exits_2(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(Project(tmp_path).folder)
    result = invoke(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.linux("/proc")
def test_an_output_that_cannot_be_written_exits_3(built):
    result = invoke("build", built.config, "--store", built.store, "--out", "/proc/none")
    assert result.exit_code == 3
    assert "/proc/none" in result.stderr


def test_sizes():
    assert list(map(parse_size, ["512MiB", "1.5 GB", "4g", "100"])) == [512 << 20, 1_500_000_000, 4 * 10**9, 100]


def test_the_command_starts_without_its_heavy_libraries():
    script = (
        "import sys, kernelyard.pipeline.cli.build, kernelyard.pipeline.engines.native.building; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pyarrow", "dask", "llvmlite", "rich", "numba"}.intersection(loaded)
