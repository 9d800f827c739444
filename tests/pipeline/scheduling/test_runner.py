import signal
import subprocess
import sys

import pytest

from kernelyard.pipeline.model.errors import EnvironmentFailure
from kernelyard.pipeline.model.labels import Label
from kernelyard.pipeline.model.summary import Report
from kernelyard.pipeline.scheduling.graph import Input, Inputs, Node
from support import steps
from support.clocks import racing_during_hangs
from support.graphs import ENVIRONMENT, TESTS, node, rows, session
from support.processes import SIGKILL, is_running, pids_in, until


def chain(*finals):
    yield node("base", "same", 10)
    yield node("middle", "total", Input("base"), 1, stored=True)
    for key in finals:
        yield node(key, "total", Input("middle"), len(key), stored=True, cost=1)


def test_stored_results_prune_the_graph(tmp_path):
    def statuses(*finals):
        with session(tmp_path, workers=2) as opened:
            results = opened.run(chain(*finals))
        assert [results.value(key) for key in finals] == [11 + len(key) for key in finals]
        found = rows(tmp_path, run_id=opened.run_id, stage="work")
        assert len(found) == 2 + len(finals)
        return {row["key"] for row in found if row["status"] == "built"}

    assert statuses("a", "bb") == {"base", "middle", "a", "bb"}
    assert statuses("a", "bb") == set()
    assert statuses("a", "ccc") == {"ccc"}


def test_rows_are_measured_where_the_work_runs(tmp_path):
    with session(tmp_path, workers=1) as opened:
        opened.run([node("busy", "burn", 0.1), node("idle", "pause", 0.2), node("sum", "total", 1, 2, 3)])
    found = {row["key"]: row for row in rows(tmp_path)}
    assert found["busy"]["cpu_s"] >= 0.1
    assert found["idle"]["cpu_s"] < 0.2 <= found["idle"]["wall_s"]
    metrics = dict(found["sum"]["metrics"])
    assert metrics["terms"] == 3
    assert metrics["queue_wait_s"] >= 0.3
    assert metrics["peak_memory_bytes"] > 1 << 20
    assert {row["worker"] for row in rows(tmp_path, stage="startup")} == {opened.client, found["sum"]["worker"]}


@pytest.mark.linux("an account of all descendants' CPU time")
def test_the_cpu_of_children_and_of_the_client_is_in_the_rows(tmp_path):
    with session(tmp_path, workers=1) as opened:
        opened.run([node("parent", "burn_in_child", 0.3)])
        with opened.stage("work", key="client's child"):
            steps.burn_in_child(0.3)
        steps.burn(0.3)
    # Linux may round a child's time down.
    assert [row["cpu_s"] > 0.25 for row in rows(tmp_path, stage="work")] == [True, True]
    assert [row["cpu_s"] > 0.25 for row in rows(tmp_path, message="client")] == [True]


def test_equal_keys_are_one_row_that_is_null_where_their_labels_differ(tmp_path):
    labels = Label("f", "(int,)", "numpy"), Label("g", "(int,)", "numpy")
    with session(tmp_path) as opened:
        results = opened.run(
            [*(node("twin", "same", 1, label=label) for label in labels), node("both", "same", Inputs({"x": "twin"}))]
        )
    assert results.value("both") == {"x": 1}
    (row,) = rows(tmp_path, key="twin")
    assert (row["kernel"], row["signature"], row["dialect_group"]) == (None, "(int,)", "numpy")


@pytest.mark.linux("these signals")
@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("segfault", "killed by SIGSEGV"),
        ("abort", "killed by SIGABRT"),
        ("quit", "exited with status 7"),
        ("raise", "KeyError: 'a bug'"),
        ("hang", "timed out after 1 s"),
        ("swell", "memory limit of 200 MiB"),
    ],
)
def test_a_step_that_misbehaves_fails_alone(tmp_path, monkeypatch, how, words):
    monkeypatch.setenv("HANG_NOTICE", str(tmp_path / "notice"))
    monkeypatch.setattr("kernelyard.tasks.worker.process.time", racing_during_hangs())
    nodes = [
        node("shared", "same", 5),
        node("before", "total", Input("shared"), 1, affinity="one"),
        node("bad", "misbehave", how, Input("shared")),
        node("blocked", "same", Input("bad"), affinity="one"),
        node("after", "total", Input("shared"), 2, affinity="one"),
    ]
    with session(tmp_path, workers=1, timeout=1, memory_limit=200 << 20) as opened:
        results = opened.run(nodes)
    assert (results.value("before"), results.value("after"), results.status("blocked")) == (6, 7, "failed")
    message = results.failure("blocked").message
    assert words in message
    assert f"about to {how}" in message
    assert [(row["key"], row["message"]) for row in rows(tmp_path, status="failed")] == [("bad", message)]


def test_a_refusal_reaches_readers_in_other_batches_and_is_not_stored(tmp_path):
    nodes = [node("bad", "refuse", stored=True), *(node(key, "same", Input("bad"), cost=1) for key in "ab")]
    with session(tmp_path) as opened:
        results = opened.run(nodes)
        assert not opened.stored(["bad"])
    assert [results.failure(key).error.hint for key in "ab"] == ["do otherwise"] * 2


@pytest.mark.parametrize(
    ("broken", "words"),
    [(node("full", "fill_disk"), "No space left"), (Node("lost", "work", "absent_module:f"), "absent_module")],
)
def test_the_machine_is_blamed_for_its_own_faults(tmp_path, broken, words):
    with pytest.raises(EnvironmentFailure, match=words), session(tmp_path) as opened:
        opened.run([broken])
    assert [run["status"] for run in rows(tmp_path, "runs")] == ["error"]


def test_processes_last_unless_the_environment_differs_or_a_node_is_fresh(tmp_path):
    with session(tmp_path, workers=1) as opened:

        def run(*arguments, **fields):
            return opened.run([node("n", *arguments, **fields)]).value("n")

        pids = [run("pid"), run("pid"), run("pid", fresh=True), run("pid")]
        assert run("variable", "COLOUR", environment=(*ENVIRONMENT, ("COLOUR", "red"))) == "red"
        assert run("variable", "COLOUR") is None
        last = run("pid")
    assert pids[0] == pids[1]
    assert len(set(pids)) == 3
    assert not any(map(is_running, [*pids, last]))


def test_jobs_that_were_long_start_first(tmp_path):
    nodes = [node(key, "pause", seconds, cost=1) for key, seconds in (("quick", 0), ("slow", 0.3), ("middling", 0.1))]

    def order():
        with session(tmp_path, workers=1) as opened:
            opened.run(nodes)
            opened.reports.append(Report(3, 0, (), (), ()))
        found = rows(tmp_path, run_id=opened.run_id, stage="work")
        return [row["key"] for row in sorted(found, key=lambda row: row["started_at"])]

    assert order() == ["quick", "slow", "middling"]
    assert order() == ["slow", "middling", "quick"]


def test_without_reuse_the_artifacts_are_left_alone(tmp_path):
    with session(tmp_path) as opened:
        opened.keep("old", "work", Label(), "stale")
        results = opened.run([node(key, "same", key, stored=True) for key in ("old", "new")], reuse=False)
    assert (results.value("old"), results.value("new")) == ("old", "new")
    assert [row["key"] for row in rows(tmp_path, "artifacts")] == ["old"]


CLIENT = """
import sys
from support.graphs import node, session
with session(sys.argv[1], workers=1) as opened:
    opened.run([node("done", "same", 1, stored=True, cost=2), node("stuck", "hang_with_child", sys.argv[2], cost=1)])
"""


@pytest.mark.linux("these signals")
@pytest.mark.parametrize("number", [signal.SIGINT, SIGKILL])
def test_a_stopped_client_leaves_no_orphans_and_keeps_what_had_finished(tmp_path, number):
    store, marker = tmp_path / "store", tmp_path / "pids"
    with subprocess.Popen([sys.executable, "-c", CLIENT, store, marker], cwd=TESTS, stderr=subprocess.PIPE) as client:
        try:
            pids = pids_in(marker)
            until(lambda: list(store.glob("timings/*")))
            client.send_signal(number)
            client.wait(30)
        finally:
            client.kill()
    until(lambda: not any(map(is_running, pids)))
    assert [row["key"] for row in rows(store, "artifacts")] == ["done"]
    assert rows(store, key="done", status="built")
    if number == signal.SIGINT:
        assert [run["status"] for run in rows(store, "runs")] == ["interrupted"]
