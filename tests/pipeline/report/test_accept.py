"""Marks, and the gate that compares with them."""

import pytest

from support.histories import row
from support.stores import flip


def night(history, arguments="(float64[9], 0.5)", facts=(), **seconds):
    """A measurement in which each kernel's code changes with its time."""
    rows = [
        row(kernel, stage, value if stage == "run" else 0.1, key=f"{value}", message=arguments, metrics={"repeat": n})
        for kernel, value in seconds.items()
        for stage in ("codegen", "run")
        for n in range(5)
    ]
    return history.add(rows, command="measure", **dict(facts))


def gate(history, status):
    history.call("accept", "--command", "measure", "--if-first")
    words = "accepted", "latest", "--command", "measure", "--first-ok", "--fail-over", 20
    return history.call("compare", *words, status=status)


def accepted(history, *words):
    return history.json("report", "accepted", *words)["run_id"]


def test_accepted_is_the_last_run_marked(history):
    first, second, measured = history.add([row()]), history.add([row()]), night(history, f=1)
    assert "no accepted run; `kernelyard accept`" in history.call("report", "accepted", status=2).stderr
    assert "no accepted run" in history.call("compare", "accepted", status=2).stderr
    assert "no accepted run" in history.call("compare", "accepted", "--first-ok", "--fail-over", 1).stderr
    for run in (second, measured, first):
        assert history.json("accept", run[-8:]) == {"accepted": [run]}
        assert accepted(history) == run
    for upkeep in ("compact", "gc", "check"):
        history.call("store", upkeep)
    assert (accepted(history), accepted(history, "--command", "measure")) == (first, measured)
    assert history.json("compare", "accepted", "latest")["before"] == measured
    assert history.json("compare", "accepted", second)["before"] == first
    assert history.json("compare", second, "accepted")["after"] == first
    assert history.call("report", "--list").stdout.count("ok, accepted") == 3
    history.call("report", "accepted", "--library", "other", status=2)


def test_a_night_is_accepted_whole(history):
    built, measured = history.add([row()], commit="abc"), night(history, f=1, facts={"commit": "abc"})
    assert history.json("accept", "--command", "measure")["accepted"] == [measured]
    assert history.json("accept", "latest")["accepted"] == [measured]
    assert history.json("accept")["accepted"] == [built, measured]
    history.add([row()], commit="abc")
    later = night(history, f=1, facts={"commit": "def"})
    assert history.json("accept")["accepted"] == [later]


def test_only_a_whole_run_is_accepted(history):
    assert "did not finish" in history.call("accept", history.add([row()], status="error"), status=2).stderr
    failed = history.add([row(status="failed")])
    assert history.json("accept", "--if-first")["accepted"] == []
    assert "1 job failed in it" in history.call("accept").stderr
    hurt = history.add([row()])
    flip(history.file("timings", hurt), 40)
    assert "is damaged" in history.call("accept", status=3).stderr
    flip(history.file("runs", hurt), 40)
    assert "cannot tell which run is the latest" in history.call("accept", status=3).stderr
    assert accepted(history) == failed


def test_no_other_run_stands_in_for_a_lost_one(history):
    history.call("accept", night(history, f=2))
    history.call("accept", lost := night(history, f=1))
    night(history, f=2)
    history.file("runs", lost).unlink()
    for words in (["accept", "--if-first"], ["compare", "accepted", "--first-ok"]):
        assert f"the accepted run {lost} is missing" in history.call(*words, status=3).stderr
    history.call("accept")
    gate(history, 0)


def test_a_creep_fails_until_it_is_mended(history):
    for seconds, status in [(1, 0), (1.08, 0), (1.16, 0), (1.25, 1), (1.3, 1), (1.02, 0)]:
        night(history, f=seconds)
        gate(history, status)
    history.call("compare", "--fail-over", 20)


def test_a_gain_is_held_once_it_is_accepted(history):
    for seconds in (2, 1, 2, 1):
        night(history, f=seconds)
        assert ("a gain can be lost again" in gate(history, 0).stdout) == (seconds == 1)
    history.call("accept")
    run = night(history, f=2)
    assert f"kernelyard accept {run}" in gate(history, 1).stderr


def test_a_new_job_is_compared_with_its_first_night(history):
    night(history, f=1)
    gate(history, 0)
    first = night(history, f=1, added=1)
    assert "1 job built only in the second run, of added" in gate(history, 0).stdout
    for _ in range(2):
        night(history, f=1, added=2)
        assert f"the new jobs of added are compared with {first}" in gate(history, 1).stdout
        history.call("store", "compact")
    assert [one["kernel"] for one in history.json("compare", "accepted")["slower"]] == ["added"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"facts": {"cpu": "faster"}}, "another CPU"), ({"arguments": "(float64[3], 0.5)"}, "other arguments for f")],
)
def test_the_gate_does_not_pass_what_it_cannot_judge(history, change, cause):
    night(history, f=1)
    gate(history, 0)
    night(history, f=0.5, **change)
    assert cause in gate(history, 3).stderr
    history.call("accept")
    gate(history, 0)


@pytest.mark.parametrize("other", [{"command": "build"}, {"command": "measure", "libraries": ["other"]}])
def test_the_gate_does_not_pass_on_an_unrelated_runs_mark(history, other):
    history.call("accept", history.add([row("unrelated")], **other))
    night(history, f=1)
    assert "no run like it" in history.call("compare", "accepted", "--fail-over", 20, status=3).stderr
    history.call("compare", "accepted", "--fail-over", 20, "--first-ok")


def test_each_cpu_keeps_its_accepted_run(history):
    history.call("accept", night(history, f=3))
    history.call("accept", night(history, f=1, facts={"cpu": "faster"}))
    night(history, f=3, facts={"host": "another"})
    gate(history, 0)


def test_a_float_argument_is_no_size(history):
    night(history, f=1)
    gate(history, 0)
    night(history, "(float64[9], -1e-05)", f=2)
    gate(history, 1)


def test_what_disappeared_is_named(history):
    kept = [row("kept"), row("untimed")]
    history.add([*kept, row("gone"), row("gone", "run"), row("untimed", "run"), row("breaks")])
    history.add([*kept, row("breaks", "analyze", status="failed", target=None)])
    found = history.json("compare")["disappeared"]
    assert [(one["kernel"], one["what"]) for one in found] == [("gone", "job"), ("untimed", "run time")]
    for form in ("table", "markdown"):
        text = history.call("compare", "--format", form).stdout
        assert "gone(int,)" in text and "2 disappeared" in text


def test_a_job_that_came_and_went_since_the_accepted_run_is_named(history):
    def gone():
        return [one["kernel"] for one in history.json("compare", "accepted", "--fail-over", 20)["disappeared"]]

    history.call("accept", night(history, f=1, old=1))
    night(history, f=1, old=1, brief=1, kept=1)
    night(history, f=1, brief=1, kept=1)
    history.add([row("unmeasured")])
    for _ in range(2):
        night(history, f=1, kept=1)
        assert gone() == ["old", "brief"]
        history.call("store", "compact")
    history.call("accept")
    night(history, f=1, kept=1)
    assert gone() == []


def test_the_gate_takes_no_rival_and_no_other_size_for_ours(history):
    def calls(stage, size, seconds, **fields):
        return [row("f", stage, seconds, message=f"({size})", metrics={"repeat": n}, **fields) for n in range(5)]

    plain = history.add([*calls("run", 100, 1), *calls("run_sweep", 10, 0.1), *calls("numba", 100, 1)])
    rivals = [*calls("numba", 100, 9), *calls("numba_sweep", 10, 9), row("g", "numba_compile", status="failed")]
    grown = history.add([*calls("run", 1000, 10), *calls("run_sweep", 100, 1), *calls("run_sweep", 50, 0.5), *rivals])
    found = history.json("compare", plain, grown, "--fail-over", 1)
    assert (found["compared"]["run"], found["slower"], found["faster"], found["broken"]) == (1, [], [], [])
    small = history.add([*calls("run", 100, 1), *calls("run_sweep", 10, 0.3)])
    (change,) = history.json("compare", plain, small, "--fail-over", 1, status=1)["slower"]
    assert (change["arguments"], change["percent"]) == ("(10)", 200)
