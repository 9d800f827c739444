"""Stores on each file system that the docs promise."""

import json
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.store import maintenance, marks
from kernelyard.pipeline.store.disk import Disk
from kernelyard.pipeline.store.lease import hold_lease
from kernelyard.pipeline.store.location import locate
from support.clusters import dead_port
from support.graphs import session
from support.projects import DEMO_JOBS, Project
from support.servers import SERVERS, offline, s3_url
from support.stores import WAIT, contents, fill, opened

slow = pytest.mark.slow
REMOTE = [name for name in SERVERS if name not in ("local", "memory")]
WITHOUT_TIMES = ["memory", "ftp", "old-ftp"]


def on(*names):
    marked = [pytest.param(name, marks=[slow] if name in REMOTE else []) for name in names]
    return pytest.mark.parametrize("kind", marked)


@pytest.fixture(autouse=True)
def no_credentials(tmp_path):
    with mock.patch.dict(os.environ, offline(os.environ, tmp_path), clear=True):
        yield


@pytest.fixture(scope="module")
def servers(tmp_path_factory, request):
    """Starts each server when it is first wanted."""
    started = {}

    def server(kind):
        if kind not in started:
            context = SERVERS[kind](tmp_path_factory.mktemp(kind))
            started[kind] = context.__enter__()
            request.addfinalizer(lambda: context.__exit__(None, None, None))
        return started[kind]

    return server


@pytest.fixture
def store(servers, kind):
    return servers(kind)(f"kernels/{os.urandom(4).hex()}/nightly")


@pytest.fixture
def disk(store):
    return Disk(locate(store), wait=WAIT)


def names(disk, folder):
    return [entry.name for entry in disk.entries(folder)]


def later(monkeypatch, seconds):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + seconds)


@on(*REMOTE)
def test_two_checkouts_share_a_store(store, tmp_path, first_build):
    one, other = (Project(tmp_path / name) for name in ("one", "other"))
    assert one.run_build("--store", store, "--wait", WAIT)["built"] == DEMO_JOBS
    other.environment["KERNELYARD_STORE"] = store
    for word in ("compact", "gc", "check"):
        result = other.run("store", word, "--wait", WAIT)
        assert (result.returncode, result.stderr) == (0, "")
    assert other.run_build("--wheel", "--wait", WAIT)["cached"] == DEMO_JOBS
    assert other.outputs() == first_build[0].outputs()
    assert json.loads(other.run("store", "info", "--json").stdout)["datasets"]["runs"]["rows"] == 2
    assert not one.store.exists()
    assert not other.store.exists()


@on(*SERVERS)
def test_files_are_replaced_moved_and_missed(disk):
    assert disk.entries("runs") == []
    for data in (b"first", b"", bytes(range(256)) * 1000):
        disk.write("runs/a", data)
        assert (disk.read("runs/a"), [entry[:2] for entry in disk.entries("runs")]) == (data, [("a", len(data))])
    assert disk.read_part("runs/a", 257, 3) == b"\1\2\3"
    disk.move("runs/a", "damaged/b")
    assert (names(disk, "runs"), names(disk, "damaged"), names(disk, "tmp")) == ([], ["b"], [])
    for action in (disk.read, lambda name: disk.read_part(name, 0, 1), lambda name: disk.move(name, "damaged/c")):
        for name in ("runs/a", "absent"):
            with pytest.raises(FileNotFoundError):
                action(name)
    disk.delete("damaged/b")
    disk.delete("damaged/b")
    assert names(disk, "damaged") == []


@on(*SERVERS)
def test_marks_keep_their_order(disk):
    assert marks.marked(disk) == []
    for run_id in ("b", "a", "b"):
        marks.mark(disk, run_id)
    assert marks.marked(disk) == ["b", "a", "b"]


@on("local", "sftp", "ftp")
def test_brackets_in_a_path_are_no_pattern(servers, kind):
    ours, theirs = (Disk(locate(servers(kind)(f"kernels/{name}")), wait=WAIT) for name in ("run[1]", "run1"))
    for disk in (ours, theirs):
        disk.write("runs/a", b"data")
    ours.delete("runs/a")
    assert (names(ours, "runs"), names(theirs, "runs")) == ([], ["a"])


@on(*SERVERS)
def test_maintenance_beside_a_store_that_is_open(store, disk):
    fill(store, old=1, both=2)
    fill(store, both=2, new=3)
    early = opened(store)
    assert maintenance.compact(opened(store)).files_after == 3
    assert early.artifacts.fetch(["old", "new"]).keys() == {"old", "new"}
    assert maintenance.collect_garbage(opened(store), days=0).artifacts_removed == 1
    assert contents(store, "old", "both", "new") == {"both": 2, "new": 3}
    assert (early.runs().num_rows, maintenance.check(early), names(disk, "tmp")) == (2, 3, [])


@on(*REMOTE)
def test_builds_and_threads_share_a_new_store(store, disk):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda number: fill(store, **{f"k{number}": number}), range(4)))
        paths = [f"runs/{name}" for name in names(disk, "runs")]
        assert list(threads.map(disk.read, paths * 4)) == [disk.read(path) for path in paths] * 4
    assert contents(store, "k0", "k1", "k2", "k3") == {f"k{number}": number for number in range(4)}
    assert (len(paths), names(disk, "damaged")) == (4, [])


@on(*SERVERS)
def test_a_large_file_is_read_in_part(store):
    values = {f"k{number:03}": random.Random(number).randbytes(10_000) for number in range(200)}
    fill(store, **values)
    assert contents(store, "k150") == {"k150": values["k150"]}


@on(*SERVERS)
def test_damage_is_set_aside(store, disk):
    fill(store, a=1)
    (name,) = names(disk, "artifacts")
    disk.write(f"artifacts/{name}", disk.read(f"artifacts/{name}")[:100])
    assert contents(store, "a") == {}
    assert (names(disk, "artifacts"), names(disk, "damaged")) == ([], [f"artifacts-{name}.damaged"])


@on(*SERVERS)
def test_a_store_of_format_1_opens_whole(store, disk):
    fixture = Path(__file__).parent / "format_1"
    for path in filter(Path.is_file, fixture.rglob("*")):
        disk.write(str(path.relative_to(fixture)), path.read_bytes())
    current = opened(store)
    assert (maintenance.check(current), current.runs().num_rows, current.damage) == (6, 3, {})
    assert contents(store, "answer", "merged") == {"answer": 42, "merged": [1.5, "two"]}


@on(*SERVERS)
def test_maintenance_waits_for_other_maintenance_and_spares_a_running_build(store, disk):
    with session(store, wait=WAIT) as running:
        running.keep("early", "test", Label(), 1)
        running.writer.flush()
        with hold_lease(disk), pytest.raises(EnvironmentFailure, match="another `store compact`"):
            maintenance.compact(opened(store))
        maintenance.collect_garbage(opened(store), days=0)
    assert contents(store, "early") == {"early": 1}


@on(*WITHOUT_TIMES)
def test_without_file_times_a_killed_commands_lease_expires(store, disk, monkeypatch):
    fill(store, a=1)
    with monkeypatch.context() as killed:
        killed.setattr(Disk, "delete", lambda disk, name: None)
        maintenance.collect_garbage(opened(store), days=30)
    assert [entry.modified for entry in disk.entries("tmp")] == [0]
    later(monkeypatch, 120)
    with pytest.raises(EnvironmentFailure, match="another `store compact`"):
        maintenance.collect_garbage(opened(store), days=30)
    later(monkeypatch, 200)
    maintenance.collect_garbage(opened(store), days=30)
    assert names(disk, "tmp") == []


@on(*WITHOUT_TIMES)
def test_without_file_times_what_a_killed_build_left_goes_after_a_day(store, disk, monkeypatch):
    with session(store, wait=WAIT) as running, monkeypatch.context() as killed:
        running.keep("orphan", "test", Label(), 1)
        running.writer.flush()
        killed.setattr(disk._system, "move", lambda path, to: None)
        disk.write("runs/unfinished", b"")
        later(monkeypatch, 20 * 3600)
        assert (maintenance.collect_garbage(opened(store), days=0).artifacts_removed, len(names(disk, "tmp"))) == (0, 1)
        later(monkeypatch, 6 * 3600)
        assert (maintenance.collect_garbage(opened(store), days=0).artifacts_removed, names(disk, "tmp")) == (1, [])


@slow
def test_an_ftp_folder_that_cannot_be_listed_is_not_taken_for_empty(tmp_path):
    with SERVERS["ftp"](tmp_path) as location:
        fill(location("kernels"), a=1)
        (tmp_path / "kernels" / "timings" / "busy").touch()
        with pytest.raises(EnvironmentFailure, match="did not list /kernels/timings"):
            maintenance.collect_garbage(opened(location("kernels")), days=30)


@on("abfs")
def test_a_copy_that_azure_has_not_finished_is_not_damage(store, disk):
    disk.write("runs/pending.100-0123456789ab.parquet", b"")
    assert opened(store).damage == {}


@on("abfs", "sftp", "ftp")
def test_wrong_credentials_exit_3_and_are_not_shown(store, tmp_path):
    wrong = store.replace(":dummy@", ":secret@").replace("sig=", "sig=secret")
    result = Project(tmp_path).run("build", "demo.toml", "--store", wrong)
    assert (result.returncode, "secret" in result.stderr) == (3, False), result.stderr
    assert re.match(r"error: cannot (reach|read) the store ", result.stderr)


@slow
def test_a_missing_bucket_exits_3(servers, tmp_path):
    result = Project(tmp_path).run("build", "demo.toml", "--store", servers("s3")("absent/nightly"))
    assert (result.returncode, "the store s3://absent/nightly" in result.stderr) == (3, True), result.stderr


@slow
@pytest.mark.parametrize("listening", [False, True])
@pytest.mark.parametrize("scheme", ["s3", "sftp", "ftp"])
def test_an_unreachable_store_exits_3(tmp_path, scheme, listening):
    with dead_port(listening=listening) as port:
        url = s3_url(port, "kernels/nightly") if scheme == "s3" else f"{scheme}://dummy:dummy@127.0.0.1:{port}/nightly"
        result = Project(tmp_path).run("build", "demo.toml", "--store", url, "--wait", 2)
    assert result.returncode == 3
    assert re.match(rf"error: cannot (reach|read) the store {scheme}://[^@]*/nightly: ", result.stderr)
