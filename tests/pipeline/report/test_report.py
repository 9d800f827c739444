import csv
import io
import json
import re
from collections import defaultdict
from itertools import pairwise

import pytest

from benchmarks.harness import nights
from support.histories import HOSTILE, row
from support.stores import flip


def figures_of(history, *words):
    page = history.call("report", *words, "--html", "-").stdout
    return json.loads(re.search(r'id="figures">(.*?)</script>', page)[1])


def slices_of(history):
    events = json.loads(history.call("report", "--trace", "-").stdout)["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


def test_the_table_adds_up_stages_and_kernels(history):
    history.add(
        [
            row("quick", seconds=0.25),
            row("slow", seconds=1.0),
            row("slow", seconds=1.5, target="aarch64"),
            row("slow", "analyze", 0.25, target=None),
            row("old", seconds=0, status="cached"),
            row("bad", "analyze", 0, status="failed", message="no such thing", target=None),
        ]
    )
    lines = [" ".join(line.split()) for line in history.call("report").stdout.splitlines()]
    assert "codegen 3 1 0 2.75 s 2.75 s 92%" in lines
    assert lines[lines.index("slowest to compile jobs CPU") + 1 :][:2] == ["slow 2 2.75 s", "quick 1 250 ms"]
    assert lines[-2:] == ["analyze failed for bad(int,) numpy", "no such thing"]


def test_a_run_has_several_names(history):
    first = history.add([row()], commit="abcdef0123")
    measured = history.add([row()], command="measure")
    other = history.add([row()], libraries=["other"])
    for _ in range(6):
        history.add([row()], status="interrupted")
    last = history.add([row()])
    verified = history.add([row()], command="verify")

    def found(*words):
        return history.json("report", *words)["run_id"]

    assert found() == found("latest") == last
    assert found("previous") == found(first) == found(first[:8]) == found(first[-8:]) == found("abcdef0") == first
    assert [found("--command", "measure"), found("--library", "other")] == [measured, other]
    assert history.json("report", "--list")["runs"][-1]["run_id"] == verified
    assert measured in history.call("report", "--list").stdout
    history.call("store", "compact")
    assert [found(), found("previous")] == [last, first]


@pytest.mark.parametrize("command", ["report", "compare"])
def test_a_missing_store_or_run_is_explained(history, command):
    assert "there is no store at" in history.call(command, status=2).stderr
    history.store.mkdir()
    assert "has no runs; `kernelyard build`" in history.call(command, status=2).stderr
    history.add([row()])
    assert re.search("only one run|no run before", history.call(command, "previous", status=2).stderr)
    last = history.add([row()])
    assert re.search(f"no run `nope`.*the latest is {last}", history.call(command, "nope", status=2).stderr)
    assert "could be any of 2 runs" in history.call(command, "2026", status=2).stderr
    assert "no runs for library `x`" in history.call(command, "--library", "x", status=2).stderr


@pytest.mark.parametrize("damage", [lambda path: flip(path, 40), lambda path: path.write_bytes(b"PAR1")])
def test_a_damaged_file_is_named_and_left_alone(history, damage):
    whole, hurt = history.add([row()]), history.add([row()])
    path = history.file("timings", hurt)
    damage(path)
    result = history.call("report", "--html", "-")
    assert f"timings/{path.name} in the store" in result.stderr
    assert "some of its rows may be missing" in result.stdout
    assert history.json("report", whole)["warnings"] == []
    assert path.exists()


def test_a_killed_run_can_be_reported(history):
    killed = history.add([row(seconds=2)])
    history.file("runs", killed).unlink()
    assert history.json("report")["status"] == "unfinished"
    finished, killed = history.add([row()]), history.add([row(seconds=2), row(status="cached", seconds=0)])
    history.file("runs", killed).unlink()
    latest = history.json("report")
    assert (latest["run_id"], latest["warnings"]) == (
        finished,
        [f"a later run, {killed}, was killed or is still going"],
    )
    report = history.json("report", killed)
    assert (report["built"], report["cached"], report["wall_s"]) == (1, 1, 2)
    assert "timeline" in figures_of(history, killed)


def test_the_critical_path_follows_what_held_each_row_up(history):
    def step(name, worker, start, seconds, waited=0.0):
        return row(name, seconds=seconds, start=start, worker=worker, metrics={"queue_wait_s": waited})

    history.add(
        [
            step("shared", "a:1", 0, 2),
            step("aside", "b:1", 0, 1),
            step("reader", "b:1", 2.1, 3),
            step("decoy", "a:1", 2.1, 3.05),
            step("queued", "b:1", 5.2, 2, waited=5.2),
            step("link", "a:1", 7.3, 1),
        ]
    )
    path = [event["args"]["kernel"] for event in slices_of(history) if event["args"]["critical"]]
    assert path == ["shared", "reader", "queued", "link"]
    (line,) = [trace for trace in figures_of(history)["timeline"]["data"] if trace["name"] == "critical path"]
    assert line["x"] == pytest.approx([0, 2, 2.1, 7.2, 7.3, 8.3], abs=1e-5)


def test_the_slices_of_a_trace_never_overlap_on_a_thread(history):
    cached = [row(f"k{number}", seconds=0.125, start=3, status="cached") for number in range(4)]
    history.add([row("long", seconds=2, metrics={"object_bytes": 9}), row("across", seconds=2, start=1), *cached])
    slices = slices_of(history)
    assert [(event["ts"], event["dur"]) for event in slices] == [(0, 2e6), (1e6, 2e6), (3e6, 5e5)]
    assert (slices[0]["args"]["object_bytes"], slices[2]["name"]) == (9, "store look-up 4 cached rows")
    threads = defaultdict(list)
    for event in slices:
        threads[event["pid"], event["tid"]].append(event)
    assert all(a["ts"] + a["dur"] <= b["ts"] for events in threads.values() for a, b in pairwise(events))


def test_names_and_messages_stay_text(history, tmp_path):
    failed = row("-x", status="failed", message=f'{HOSTILE}\n"two", lines', metrics={"a": 2})
    history.add([row(HOSTILE, worker=HOSTILE, target=" @SUM(A1)"), failed], libraries=[HOSTILE], host=HOSTILE)
    table = history.call("report", "--csv", tmp_path / "new/rows.csv", "--html", tmp_path / "page.html").stdout
    assert "\x1b" not in table and table.count(HOSTILE.replace("\x1b", r"\x1b")) == 4

    first, second = csv.DictReader(io.StringIO((tmp_path / "new/rows.csv").read_text(), newline=""))
    assert (first["kernel"], first["target"], first["signature"]) == (f"'{HOSTILE}", "' @SUM(A1)", "(int,)")
    assert (second["kernel"], second["message"], second["metrics.a"]) == ("'-x", f"'{failed.message}", "2.0")

    assert "<img src=x" not in (tmp_path / "page.html").read_text()
    assert not re.search("<(?!br>)", json.dumps(figures_of(history)))


@pytest.mark.linux("symbolic links on every machine")
def test_outputs_are_checked(history, tmp_path):
    history.add([row()])
    assert "one file" in history.call("report", "--csv", tmp_path / "x", "--html", tmp_path / "x", status=2).stderr
    assert "is a directory" in history.call("report", "--csv", tmp_path, status=2).stderr
    (tmp_path / "link").symlink_to(tmp_path / "real")
    history.call("report", "--csv", tmp_path / "link")
    assert (tmp_path / "real").read_text().startswith("run_id,started_at,")
    assert "error: " in history.call("report", "--csv", tmp_path / "real/below", status=3).stderr


def test_charts_hold_the_runs_figures(history):
    for seconds in (1.0, 4.0):
        history.add([row("f", seconds=seconds), row("g", seconds=0.5, target="aarch64"), row("g", "parse", 0.25)])
    history.add([row()], command="measure")
    figures = figures_of(history, "--command", "build")

    def series(name, axis="y"):
        return {trace["name"]: trace[axis] for trace in figures[name]["data"]}

    assert figures["targets"]["data"][0]["text"] == [["", "4.00 s"], ["500 ms", ""]]
    assert series("kernels", "x") == {"parse": [0, 0.25], "codegen": [4, 0.5]}
    assert series("stage-trend") == {"parse": [0.25, 0.25], "codegen": [1.5, 4.5]}
    assert series("compile-trend") == {"f": pytest.approx([1, 4]), "g": pytest.approx([0.5, 0.5])}
    assert series("run-trend")["CPU"] == [1.75, 4.75]


def test_a_long_timeline_is_thinned_but_keeps_its_failures(history):
    rows = nights.build_rows(kernels=300, workers=4)
    rows[2000] = rows[2000]._replace(status="failed", wall_s=1e-6)
    history.add(rows)
    bars = {trace["name"]: trace["x"] for trace in figures_of(history)["timeline"]["data"] if trace["type"] == "bar"}
    assert len(bars["failed"]) == 1
    assert sum(map(len, bars.values())) < len(rows) / 2
    assert sum(map(sum, bars.values())) == pytest.approx(sum(one.wall_s for one in rows), rel=0.01)
