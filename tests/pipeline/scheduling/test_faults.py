"""Faults that the real command meets. Those of a cluster are in test_cluster.py."""

import os
import signal

import pytest

from support.processes import SIGKILL, descendants, is_running, pids_in, until
from support.projects import DEMO_JOBS, Project
from support.stores import flip

pytestmark = pytest.mark.slow


def assert_readable(project):
    for dataset in ("artifacts", "timings", "runs"):
        assert project.rows(dataset=dataset)


@pytest.mark.linux("these signals")
@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        (("--memory-limit", "500MiB"), {"segfault": "SIGSEGV", "abort": "SIGABRT", "swell": "memory limit"}),
        (("--timeout", 5), {"hang": "timed out after 5 s"}),
    ],
)
def test_a_compile_that_misbehaves_fails_only_its_own_job(built, limit, expected):
    for how in expected:
        built.add_kernel(f"will_{how}")
    built.add_kernel("last")
    built.time_out_only_hangs()
    summary = built.run_build("-j1", *limit, status=1)
    assert (summary["built"], summary["cached"], summary["failed"]) == (1, DEMO_JOBS, len(expected))
    for failure, (how, words) in zip(summary["failures"], expected.items(), strict=True):
        assert failure["kernel"] == f"will_{how}"
        assert words in failure["message"]
        assert f"about to {how}" in failure["message"]


def test_a_module_that_misbehaves_on_import_fails_only_its_own_jobs(built):
    modules = {
        "raises": ("raise OSError('no data file')", "no data file"),
        "exits": ("import sys; print('giving up', file=sys.stderr); sys.exit(4)", "giving up"),
        "quits": ("import os; os.write(2, b'last words'); os._exit(0)", "last words"),
        "hangs": ("from support.steps import misbehave; misbehave('hang')", "about to hang"),
    }
    for name, (source, _) in modules.items():
        built.write(f"{name}.py", source)
        built.add_kernel(f"in_{name}", module=name)
    built.time_out_only_hangs()
    summary = built.run_build("--timeout", 3, status=1)
    assert (summary["cached"], summary["failed"]) == (DEMO_JOBS, len(modules))
    for failure, (name, (_, words)) in zip(summary["failures"], modules.items(), strict=True):
        assert (failure["kernel"], failure["stage"]) == (f"in_{name}", "resolve")
        assert words in failure["message"]


@pytest.mark.linux("these signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, SIGKILL])
def test_a_stopped_build_leaves_all_in_order_and_the_next_one_resumes(built, number):
    built.edit("kernels.py", "2 * n", "3 * n")
    # Long enough to get a batch to itself.
    built.add_kernel("will_hang_once", f"return {' + '.join(['n - n'] * 150)}")
    marker = built.sabotage()
    with built.start("build", "demo.toml", "-j2") as client:
        try:
            pids_in(marker)
            until(lambda: len(built.rows(dataset="artifacts", kind="codegen")) == DEMO_JOBS + 2)
            family = descendants(client.pid)
            client.send_signal(number)
            stderr = client.communicate(timeout=120)[1]
        finally:
            client.kill()
    assert (client.returncode, "Traceback" in stderr) == (-number if number == SIGKILL else 130, False)
    assert family
    until(lambda: not any(map(is_running, family)))
    assert built.evaluate("demo.double(4)") == 8
    assert_readable(built)
    summary = built.run_build()
    assert (summary["built"], summary["cached"]) == (1, DEMO_JOBS)
    assert built.evaluate("demo.double(4)") == 12


@pytest.mark.linux("these signals")
@pytest.mark.parametrize("number", [signal.SIGINT, SIGKILL])
def test_a_build_stopped_during_an_import_leaves_no_orphans(built, number):
    marker = built.folder / "importing"
    built.write("pieces.py", f"from support.steps import hang_with_child\nhang_with_child({str(marker)!r})")
    built.sabotage()
    with built.start("build", "demo.toml") as client:
        try:
            pids = pids_in(marker)
            client.send_signal(number)
            client.wait(30)
        finally:
            client.kill()
    until(lambda: not any(map(is_running, pids)), 10)


@pytest.mark.linux("these signals")
@pytest.mark.parametrize("room", [3_000, 30_000])
def test_a_disk_that_takes_no_more_exits_3(built, room):
    """Mounting a small disk needs privileges, so a limit on the size of files makes writes fail part way instead."""
    import resource

    built.edit("kernels.py", "2 * n", "3 * n")
    before = built.outputs()
    built.environment["PYTHONDONTWRITEBYTECODE"] = "1"
    result = built.run("build", "demo.toml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (result.returncode, "Traceback" in result.stderr) == (3, False), result.stderr
    assert built.outputs() == before
    assert not list(built.store.glob("tmp/*"))
    assert_readable(built)
    assert built.run_build()["cached"] >= DEMO_JOBS - 2
    assert built.evaluate("demo.double(4)") == 12


@pytest.mark.parametrize(
    "harm", [lambda path: os.truncate(path, 500), lambda path: flip(path, path.stat().st_size // 2)]
)
def test_damaged_artifacts_are_set_aside_and_built_again(built, harm):
    before, paths = built.outputs(), list(built.store.glob("artifacts/*"))
    for path in paths:
        harm(path)
    result = built.run("build", "demo.toml", "--wheel")
    assert (result.returncode, result.stderr.count("is damaged")) == (0, len(paths))
    assert f"{DEMO_JOBS} built" in result.stdout
    assert len(list(built.store.glob("damaged/*"))) == len(paths)
    assert built.outputs() == before
    assert_readable(built)


def test_two_builds_share_a_store_and_an_output(tmp_path, first_build):
    project = Project(tmp_path)
    with project.start("build", "demo.toml", "--wheel") as one, project.start("build", "demo.toml", "--wheel") as other:
        errors = [process.communicate(timeout=120)[1] for process in (one, other)]
    assert (one.returncode, other.returncode) == (0, 0), errors
    assert project.outputs() == first_build[0].outputs()
    assert project.run_build()["cached"] == DEMO_JOBS
