import csv
import io
import json
import re
from collections import defaultdict
from itertools import pairwise

import pytest

from benchmarks.harness import nights
from support.histories import HOSTILE, rival_rows, row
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


def lines_of(history):
    return [" ".join(line.split()) for line in history.call("report").stdout.splitlines()]


def test_a_packs_compile_times_are_those_while_recording(history):
    quick, slow = (
        row(name, "compile", own, metrics={"while_recording_s": real})
        for name, own, real in (("quick", 9e-6, 0.5), ("slow", 1e-6, 2.0))
    )
    history.add([row(None, "record", 3.0), quick, slow])
    lines, figures = lines_of(history), figures_of(history)
    assert {"record 1 0 0 500 ms 500 ms 17%", "compile 2 0 0 2.50 s 2.50 s 83%"} <= set(lines)
    assert lines[-2:] == ["slow 1 2.00 s", "quick 1 500 ms"]
    assert figures["targets"]["data"][0]["text"] == [["2.00 s"], ["500 ms"]]
    for chart, expected in (("compile-trend", [2, 0.5]), ("stage-trend", [0.5, 2.5])):
        assert [trace["y"][0] for trace in figures[chart]["data"]] == pytest.approx(expected, rel=1e-3)


def test_a_packs_first_result_is_shown_and_compared_but_the_jits_is_only_shown(history):
    for pack_s, jit_s in ((0.5, 2), (0.5, 8), (4, 8)):
        history.add(
            [
                row("use.py", stage, seconds, signature=None, metrics={"compilations": count})
                for stage, seconds, count in (("first_result", pack_s, 0), ("first_result_jit", jit_s, 7))
            ]
        )
        history.call("compare", "--first-ok", "--fail-over", 10, status=int(pack_s == 4))
    assert lines_of(history)[-1] == "use.py 4.00 s 8.00 s 2.00x 0 7"
    assert "<td>8.00 s</td><td>2.00x</td>" in history.call("report", "--html", "-").stdout


def test_numba_and_the_sizes_stand_beside_a_job(history):
    history.add(rival_rows("f"), command="measure")
    lines, figures = lines_of(history), figures_of(history)
    assert "f(int,) numpy x86-64 1.00 ms 100 ms" in lines
    assert "f(int,) numpy x86-64 50.0 ms 400 ms 8.00x 1.00 ms 2.00 ms 2.00x" in lines
    assert lines[-2:] == [
        "f(int,) numpy x86-64 (10) 10.0 µs 1.00 ms 20.0 µs",
        "f(int,) numpy x86-64 (1000) 1.00 ms 100 ms 2.00 ms",
    ]
    assert [figures[name]["data"][0]["text"] for name in ("numba-calls", "numba-compiles")] == [
        [["2.00x"]],
        [["8.00x"]],
    ]
    assert {trace["name"]: (trace["x"], trace["y"][1]) for trace in figures["sweep-0"]["data"]} == {
        name: ([10, 1000], seconds) for name, seconds in (("numpy x86-64", 1e-3), ("Python", 0.1), ("Numba", 2e-3))
    }
    assert figures["call-trend"]["data"][0]["y"] == [pytest.approx(1e-3)]
    rows = csv.DictReader(io.StringIO(history.call("report", "--csv", "-").stdout))
    assert ("numba_sweep", "10.0") in {(one["stage"], one["metrics.size"]) for one in rows}


@pytest.mark.parametrize(
    ("seconds", "labels"),
    [
        ([3e-3], ["2 ms", "5 ms"]),
        ([2e-7, 1.2e-5], ["200 ns", "500 ns", "1 µs", "2 µs", "5 µs", "10 µs"]),
        ([5e-8, 20], ["100 ns", "10 µs", "1 ms", "100 ms", "10 s"]),
    ],
)
def test_the_trend_of_calls_has_a_few_labels_with_units(history, seconds, labels):
    history.add([row(f"k{number}", "run", value) for number, value in enumerate(seconds)])
    assert figures_of(history)["call-trend"]["layout"]["yaxis"]["ticktext"] == labels


def test_the_page_lists_the_regressions_as_text(history):
    def regressions():
        page = history.call("report", "--html", "-").stdout
        return "".join(re.findall(r'<section id="regressions".*?</section>', page, re.DOTALL))

    first = history.add([row(HOSTILE, "run", 1, message=HOSTILE), row("gone")])
    assert regressions() == ""
    history.add([row(HOSTILE, "run", 3, message=HOSTILE)])
    assert f"Since the previous run, {first}: 1 slower, 1 disappeared" in regressions()
    history.call("accept", first)
    history.add([row(HOSTILE, "run", 3, message=HOSTILE)])
    text = regressions()
    assert f"Since the accepted run, {first}" in text and "+200%" in text and "gone(int,)" in text
    assert "<img" not in text and text.count("&lt;img") == 2
