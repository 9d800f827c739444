import json
import os
import threading
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from kernelyard.pipeline.cli import cli
from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.store import maintenance, marks
from kernelyard.pipeline.store.dataset import Dataset
from kernelyard.pipeline.store.disk import Disk
from kernelyard.pipeline.store.lease import hold_lease
from support.graphs import rows, session
from support.stores import contents, fill, flip, opened


def command(store, *words):
    return CliRunner().invoke(cli, ["store", *words, "--store", str(store)], catch_exceptions=False)


def answer(store, *words):
    return json.loads(command(store, *words, "--json").stdout)


def test_info(tmp_path):
    fill(tmp_path, a=1, b=2)
    last = fill(tmp_path, c=3)
    found = answer(tmp_path, "info")
    assert (found["kinds"], found["last_run"], found["datasets"]["runs"]["rows"]) == ({"test": 3}, last, 2)
    assert last in command(tmp_path, "info").stdout


@pytest.mark.parametrize("word", ["info", "check", "compact", "gc"])
def test_a_missing_store_is_not_made_and_an_empty_one_stays_empty(tmp_path, word):
    result = command(tmp_path / "none", word)
    assert (result.exit_code, "there is no store" in result.stderr) == (2, True)
    assert command(tmp_path, word).exit_code == 0
    assert not list(tmp_path.iterdir())


def test_check_finds_what_no_build_reads(tmp_path):
    fill(tmp_path, a=1)
    (path,) = tmp_path.glob("timings/*")
    fill(tmp_path, b=2)
    assert command(tmp_path, "check").exit_code == 0
    flip(path, 40)
    result = command(tmp_path, "check", "--json")
    assert (result.exit_code, list(json.loads(result.stdout)["damaged"])) == (1, [f"timings/{path.name}"])
    assert command(tmp_path, "check").exit_code == 0


def test_compact_loses_nothing(tmp_path):
    run_ids = [fill(tmp_path, both=0, **{f"k{number}": number}) for number in range(4)]
    timings, runs = rows(tmp_path), rows(tmp_path, "runs")
    early = opened(tmp_path)
    change = answer(tmp_path, "compact")
    assert (change["files_before"], change["files_after"], change["artifacts_removed"]) == (12, 3, 3)
    assert (rows(tmp_path), rows(tmp_path, "runs")) == (timings, runs)
    assert len(early.artifacts.fetch(["both", "k0", "k3"])) == 3
    assert early.timings(runs=run_ids[1:2]).to_pylist() == [row for row in timings if row["run_id"] == run_ids[1]]
    run_ids.append(fill(tmp_path))
    assert [run["run_id"] for run in early.recent_runs("demo")] == run_ids[::-1]


def test_a_compaction_that_is_cut_short_counts_no_row_twice(tmp_path, monkeypatch):
    fill(tmp_path, a=1)
    fill(tmp_path, b=2)
    count, real_delete = len(rows(tmp_path)), Disk.delete

    def interrupted(disk, name):
        if name.startswith("timings/"):
            raise KeyboardInterrupt
        real_delete(disk, name)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Disk, "delete", interrupted)
        maintenance.compact(opened(tmp_path))
    assert opened(tmp_path).timings().num_rows == count
    maintenance.compact(opened(tmp_path))
    assert len(rows(tmp_path)) == count


def test_two_compactions_do_not_overlap(tmp_path):
    fill(tmp_path, a=1)
    claim = tmp_path / "tmp" / "0123456789abcdef.claim"
    claim.touch()
    with pytest.raises(EnvironmentFailure, match="another `store compact`"):
        maintenance.compact(opened(tmp_path))
    os.utime(claim, (time.time() - 600,) * 2)
    maintenance.compact(opened(tmp_path))
    assert not list(tmp_path.glob("tmp/*"))


def stall(monkeypatch, store):
    """Let every lease on the store expire, by the clock and by its file's time."""
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 600)
    for path in store.glob("tmp/*.claim"):
        os.utime(path, (1, 1))


@pytest.mark.parametrize("new_run", [False, True])
@pytest.mark.parametrize(("owner", "step"), [(pa, "concat_tables"), (Dataset, "write"), (maintenance, "_delete")])
def test_a_compaction_that_stalls_past_its_lease_stops_and_repeats_no_row(tmp_path, monkeypatch, owner, step, new_run):
    fill(tmp_path, a=1)
    fill(tmp_path, b=2)
    real, expected = getattr(owner, step), []

    def overtaken(*arguments):
        monkeypatch.setattr(owner, step, real)
        stall(monkeypatch, tmp_path)
        if new_run:
            fill(tmp_path, c=3)
        expected.extend(opened(tmp_path).timings().to_pylist())
        maintenance.compact(opened(tmp_path))
        return real(*arguments)

    store = opened(tmp_path)
    monkeypatch.setattr(owner, step, overtaken)
    with pytest.raises(EnvironmentFailure, match="expired"):
        maintenance.compact(store)
    assert sorted(map(repr, opened(tmp_path).timings().to_pylist())) == sorted(map(repr, expected))
    assert len(rows(tmp_path)) == len(expected)


def test_a_gc_that_stalls_past_its_lease_removes_nothing(tmp_path, monkeypatch):
    fill(tmp_path, old=1)
    fill(tmp_path, new=2)
    monkeypatch.setattr(maintenance, "_live_keys", lambda *_: stall(monkeypatch, tmp_path) or set())
    assert command(tmp_path, "gc").exit_code == 3
    assert contents(tmp_path, "old", "new") == {"old": 1, "new": 2}


def test_an_expired_lease_is_not_renewed(tmp_path, monkeypatch):
    with hold_lease(opened(tmp_path).disk) as lease:
        stall(monkeypatch, tmp_path)
        with pytest.raises(EnvironmentFailure, match="expired"):
            lease.renew()
        assert [path.stat().st_mtime for path in tmp_path.glob("tmp/*")] == [1]


def test_gc_keeps_recent_runs_and_each_librarys_last_build(tmp_path):
    fill(tmp_path, old=1, older=2)
    fill(tmp_path, "other", theirs=3)
    with session(tmp_path) as last:
        with last.stage("test", key="old") as row:
            row.status = "cached"
        last.keep("noted", "test", Label(), 4)
        last.details["outline"] = "noted"
    assert answer(tmp_path, "gc")["artifacts_removed"] == 0
    assert answer(tmp_path, "gc", "--keep-days", "0")["artifacts_removed"] == 1
    assert contents(tmp_path, "old", "older", "theirs", "noted") == {"old": 1, "theirs": 3, "noted": 4}
    assert len(rows(tmp_path, "runs")) == 3


def test_gc_deletes_only_the_damaged_files_that_kernelyard_wrote(tmp_path):
    fill(tmp_path, a=1)
    flip(next(tmp_path.glob("artifacts/*")), 40)
    (tmp_path / "runs" / "experiment.parquet").write_bytes(b"the user's own")
    assert command(tmp_path, "check").exit_code == 1
    assert command(tmp_path, "gc", "--keep-days", "nan").exit_code == 2
    for path in tmp_path.glob("damaged/*"):
        os.utime(path, (1, 1))
    assert command(tmp_path, "gc").exit_code == 0
    assert [path.read_bytes() for path in tmp_path.glob("damaged/*")] == [b"the user's own"]


def test_nothing_of_the_users_is_lost(tmp_path):
    fill(tmp_path, a=1)
    own = [tmp_path / name for name in ("index", "tmp/letter.draft", "tmp/insurance.claim")]
    abandoned = tmp_path / "tmp" / "0123456789abcdef.draft"
    for path in (*own, abandoned):
        path.write_text("mine")
        os.utime(path, (1, 1))
    for text in ("first", "second"):
        (tmp_path / "runs" / "experiment.parquet").write_text(text)
        assert command(tmp_path, "check").exit_code == 1
    assert command(tmp_path, "gc").exit_code == 0
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert {path.read_text() for path in tmp_path.glob("damaged/*")} == {"first", "second"}
    assert not abandoned.exists()


def test_gc_spares_a_running_build(tmp_path):
    with session(tmp_path) as running:
        running.keep("early", "test", Label(), 1)
        running.writer.flush()
        maintenance.collect_garbage(opened(tmp_path), days=0)
    assert contents(tmp_path, "early") == {"early": 1}


def test_maintenance_beside_builds(tmp_path):
    fill(tmp_path, first=0)
    stop, errors = threading.Event(), []

    def tidy():
        try:
            while not stop.is_set():
                for step in (
                    maintenance.compact,
                    lambda store: maintenance.collect_garbage(store, 1),
                    maintenance.check,
                    maintenance.info,
                ):
                    step(opened(tmp_path))
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=tidy)
    thread.start()
    try:
        for number in range(15):
            fill(tmp_path, **{f"k{number}": number})
    finally:
        stop.set()
        thread.join()
    assert errors == []
    assert contents(tmp_path, *(f"k{n}" for n in range(15))) == {f"k{n}": n for n in range(15)}
    assert len(rows(tmp_path, "runs")) == 16
    assert not (tmp_path / "damaged").exists()


def test_gc_keeps_what_the_accepted_build_used(tmp_path):
    for run_id in (fill(tmp_path, superseded=1), fill(tmp_path, accepted=2)):
        marks.mark(opened(tmp_path).disk, run_id)
    fill(tmp_path, between=3)
    fill(tmp_path, last=4)
    maintenance.compact(opened(tmp_path))
    maintenance.collect_garbage(opened(tmp_path), days=0)
    assert contents(tmp_path, "superseded", "accepted", "between", "last") == {"accepted": 2, "last": 4}
    assert marks.marked(opened(tmp_path).disk)[-1] == run_id


def test_foreign_files_fare_as_the_docs_say(tmp_path):
    fill(tmp_path, a=1)
    alike, unlike, notes = (tmp_path / "timings" / name for name in ("alike.parquet", "unlike.parquet", "notes.txt"))
    own = pq.read_table(tmp_path / "timings")
    pq.write_table(own, alike)
    pq.write_table(own.select(["stage"]), unlike)
    notes.write_text("mine")
    assert opened(tmp_path, repair=False).timings().num_rows == 2 * own.num_rows
    fill(tmp_path, b=2)
    assert unlike.exists()
    assert command(tmp_path, "check").exit_code == 1
    assert (alike.exists(), unlike.exists(), len(list(tmp_path.glob("damaged/*unlike*")))) == (True, False, 1)
    command(tmp_path, "compact")
    assert (alike.exists(), notes.exists(), opened(tmp_path).timings().num_rows) == (False, True, 3 * own.num_rows)
