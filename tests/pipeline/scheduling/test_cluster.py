import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import kernelyard.tasks
from kernelyard.pipeline import EnvironmentFailure
from kernelyard.pipeline.scheduling.graph import Input
from support import clocks
from support.clusters import Cluster, dead_port
from support.graphs import node, rows, session
from support.processes import SIGKILL, SIGSTOP, is_running, pids_in, until
from support.projects import DEMO_JOBS, Project


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as running:
        yield running


@contextmanager
def adaptive_cluster(folder, **options):
    """It has no workers until it has tasks."""
    from distributed import LocalCluster

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    settings = {"threads_per_worker": 1, "local_directory": str(folder)} | options
    with LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **addresses, **settings) as running:
        running.adapt(maximum=1, interval="100ms")
        yield running


def test_an_adaptive_cluster_grows_from_no_workers(tmp_path):
    with (
        adaptive_cluster(tmp_path / "scratch") as cluster,
        session(tmp_path / "store", scheduler=cluster.scheduler_address, wait=120) as opened,
    ):
        for number in (1, 2):
            until(lambda: not cluster.scheduler.workers)
            assert opened.run([node("sum", "total", number, 10)]).value("sum") == number + 10
    assert [run["workers"] for run in rows(tmp_path / "store", dataset="runs")] == [1]


def test_the_first_worker_of_an_adaptive_cluster_is_checked(tmp_path):
    words = other_toolchain(tmp_path / "site", "llvmlite")
    preload = f"import sys; sys.path.insert(0, {str(tmp_path / 'site')!r})"
    with (
        adaptive_cluster(tmp_path / "scratch", preload=[preload]) as cluster,
        pytest.raises(EnvironmentFailure, match=words),
        session(tmp_path / "store", scheduler=cluster.scheduler_address, wait=120) as opened,
    ):
        opened.run([node("any", "same", 1)])


@pytest.mark.linux("these signals")
def test_a_cluster_gives_the_same_bytes_and_survives_a_crash(first_build, cluster, tmp_path, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(EnvironmentFailure, match="no workers for 60 s"),
        session(tmp_path / "store", scheduler=cluster.address, wait=60) as opened,
    ):
        patch.setattr("kernelyard.pipeline.scheduling.executors.cluster.time", clocks.racing())
        opened.run([node("any", "same", 1)])

    worker = cluster.add_worker(threads=2)
    project = Project(tmp_path / "project")
    summary = project.build(workers=None, scheduler=cluster.file, wheel=True)
    assert (summary.built, summary.failed) == (DEMO_JOBS, 0)
    assert project.outputs() == first_build[0].outputs()
    (run,) = project.rows(dataset="runs")
    assert (run["scheduler"], run["workers"]) == ("distributed", 2)
    assert not any(is_running(int(row["worker"].split(":")[1])) for row in project.rows(stage="codegen"))

    with session(tmp_path / "store", scheduler=cluster.address) as opened:
        results = opened.run([node("bad", "misbehave", "segfault"), node("good", "same", 1)])
    assert (results.value("good"), worker.poll()) == (1, None)
    assert "SIGSEGV" in results.failure("bad").message


@pytest.mark.slow
def test_tasks_have_readable_names_and_long_ones_start_first(cluster, tmp_path):
    from distributed import Client

    cluster.add_worker()
    costs = {"quick": 1, "slow": 9, "middling": 5, "brief": 2, "long": 7}
    nodes = [
        node("shared", "same", 1),
        *(node(key, "total", Input("shared"), cost=cost) for key, cost in costs.items()),
    ]
    with session(tmp_path / "store", scheduler=cluster.address) as opened:
        opened.run(nodes)
    started = sorted(rows(tmp_path / "store", stage="work"), key=lambda row: row["started_at"])
    assert [row["key"] for row in started] == ["shared", "slow", "long", "middling", "brief", "quick"]
    with Client(cluster.address, set_as_default=False) as client:
        prefixes = client.run_on_scheduler(lambda dask_scheduler: sorted(dask_scheduler.task_prefixes))
    assert prefixes == sorted(f"work-{key}" for key in ("shared", *costs))


@pytest.mark.slow
def test_workers_need_none_of_the_clients_files(cluster, tmp_path):
    project = Project(tmp_path / "project")
    watcher = f"""
        import os, sys

        def watch(event, arguments):
            if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith({str(project.folder)!r}):
                os._exit(9)

        sys.addaudithook(watch)
        """
    Project(tmp_path / "hooks", {"sitecustomize.py": watcher})
    cluster.add_worker(PYTHONPATH=str(tmp_path / "hooks"), KERNELYARD_CACHE=str(tmp_path / "worker cache"))
    assert project.run_build("--scheduler", cluster.address.removeprefix("tcp://"))["built"] == DEMO_JOBS
    assert project.evaluate("demo.double(4)") == 8


@pytest.fixture
def wait():
    """The build's `--wait`. It is long, unless a test has to see it run out."""
    return 120


@pytest.fixture
def stuck(tmp_path, wait):
    """A build on two workers, one of whose jobs hangs the first time; and the ids of that process and its worker."""
    project = Project(tmp_path / "project")
    project.add_kernel("will_hang_once")
    marker = project.sabotage()
    with Cluster(tmp_path / "cluster", project.environment) as cluster:
        for _ in range(2):
            cluster.add_worker()
        with project.start("build", "demo.toml", "--json", "--scheduler", cluster.file, "--wait", wait) as client:
            try:
                yield project, cluster, client, *pids_in(marker)
            finally:
                client.kill()


@pytest.mark.slow
def test_a_killed_worker_costs_only_its_work_in_flight(stuck):
    project, cluster, client, compiler, worker = stuck
    next(process for process in cluster.workers if process.pid == worker).kill()
    summary = json.loads(client.communicate(timeout=120)[0])
    assert (client.returncode, summary["built"], is_running(compiler)) == (0, DEMO_JOBS + 1, False)
    assert len(project.rows(stage="codegen")) == DEMO_JOBS + 1
    assert project.evaluate("demo.will_hang_once(1)") == 2


@pytest.mark.linux("these signals")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("victims", "number", "words", "wait"),
    [
        ("scheduler", SIGKILL, "lost the scheduler", 15),
        ("scheduler", SIGSTOP, "lost the scheduler", 15),
        ("workers", SIGKILL, "no workers", 15),
    ],
)
def test_losing_the_cluster_exits_3(stuck, victims, number, words):
    project, cluster, client, _, _ = stuck
    for process in cluster.workers if victims == "workers" else [cluster.scheduler]:
        process.send_signal(number)
    stdout, stderr = client.communicate(timeout=120)
    assert (client.returncode, stdout) == (3, "")
    assert re.search(f"^error: .*{words}", stderr, re.MULTILINE)
    assert stderr.count("Traceback") == 0, stderr
    assert project.run_build()["failed"] == 0


@pytest.mark.linux("these signals")
@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, SIGKILL])
def test_a_stopped_client_leaves_nothing_running_on_the_cluster(stuck, number):
    _, cluster, client, compiler, _ = stuck
    client.send_signal(number)
    assert client.wait(120) == (130 if number == signal.SIGINT else -number)
    until(lambda: not is_running(compiler))
    assert [worker.poll() for worker in cluster.workers] == [None, None]


@pytest.mark.slow
@pytest.mark.parametrize("listening", [False, True])
def test_no_scheduler_exits_3(tmp_path, listening):
    with dead_port(listening=listening) as port:
        result = Project(tmp_path).run("build", "demo.toml", "--scheduler", f"tcp://127.0.0.1:{port}", "--wait", 1)
    assert result.returncode == 3
    assert result.stderr.startswith(f"error: cannot reach the scheduler at tcp://127.0.0.1:{port}")


def test_a_scheduler_file_that_never_comes(tmp_path):
    with (
        pytest.raises(EnvironmentFailure, match="cannot read the scheduler file"),
        session(tmp_path, scheduler=str(tmp_path / "absent.json"), wait=0.1) as opened,
    ):
        opened.run([node("any", "same", 1)])


def other_toolchain(folder, kind):
    """A folder that gives a worker another toolchain when it is on its path, and what the client should say."""
    if kind == "llvmlite":
        Project(folder, {"llvmlite-0.1.dist-info/METADATA": "Name: llvmlite\nVersion: 0.1\n"})
        return "llvmlite is 0.1 there"
    if kind == "absent":
        Project(folder, {"kernelyard/__init__.py": "raise ModuleNotFoundError('no kernelyard here')"})
        return "cannot import kernelyard"
    for package in (kernelyard.pipeline, kernelyard.tasks):
        shutil.copytree(package.__path__[0], folder.joinpath(*package.__name__.split(".")))
    Project(folder / "kernelyard", {"__init__.py": "", "tasks/patch.py": ""})
    return "the hash of kernelyard's source is"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llvmlite", "source", "absent"])
def test_a_mismatched_toolchain_exits_3_and_costs_no_worker(cluster, tmp_path, kind):
    words = other_toolchain(tmp_path / "site", kind)
    worker = cluster.add_worker(PYTHONPATH=str(tmp_path / "site"))
    result = Project(tmp_path / "project").run("build", "demo.toml", "--scheduler", cluster.address)
    assert (result.returncode, words in result.stderr, worker.poll()) == (3, True, None), result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llvmlite", "absent"])
def test_a_worker_that_joins_late_is_checked_too(stuck, tmp_path, kind):
    _, cluster, client, _, _ = stuck
    words = other_toolchain(tmp_path / "site", kind)
    late = cluster.add_worker(PYTHONPATH=str(tmp_path / "site"))
    for worker in cluster.workers[:2]:
        worker.kill()
    stderr = client.communicate(timeout=60)[1]
    assert (client.returncode, words in stderr, late.poll()) == (3, True, None), stderr


@pytest.mark.slow
def test_tls_by_dasks_own_settings(tmp_path):
    from distributed import Security

    security = Security.temporary()
    (tmp_path / "cert.pem").write_text(security.tls_ca_file)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    prefix = "DASK_DISTRIBUTED__COMM__"
    settings = {f"{prefix}REQUIRE_ENCRYPTION": "True", f"{prefix}TLS__CA_FILE": str(tmp_path / "cert.pem")}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        settings |= {f"{prefix}TLS__{role}__{part.upper()}": str(tmp_path / f"{part}.pem") for part in ("cert", "key")}
    project = Project(tmp_path / "project")
    with Cluster(tmp_path / "cluster", os.environ | settings, protocol="tls") as cluster:
        cluster.add_worker()
        assert cluster.address.startswith("tls://")
        refused = project.run("build", "demo.toml", "--scheduler", cluster.file, "--wait", 2)
        assert (refused.returncode, "cannot reach the scheduler" in refused.stderr) == (3, True), refused.stderr
        project.environment |= settings
        assert project.run_build("--scheduler", cluster.file)["built"] == DEMO_JOBS


@pytest.mark.linux("these signals")
@pytest.mark.slow
def test_the_nightly_script_starts_and_stops_its_cluster(tmp_path):
    project = Project(tmp_path)
    script = Path(__file__).parents[3] / "configs" / "on_loopback_cluster.sh"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [script, "kernelyard", "build", "demo.toml"]
    with subprocess.Popen(
        command, cwd=tmp_path, env=project.environment | {"PATH": path}, start_new_session=True
    ) as run:
        assert run.wait(300) == 0
    assert project.rows(dataset="runs", scheduler="distributed", built=DEMO_JOBS)
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)
