import random

import pytest

from benchmarks.harness import nights
from kernelyard.pipeline.report.comparison import compare
from kernelyard.pipeline.report.runs import Run
from support.histories import HOSTILE, row
from support.stores import flip

KERNELS = [f"k{number}" for number in range(12)]


def samples(seed, *, slow=None, drift=1.0, repeats=5, stage="run", keys="same"):
    """Repeats that scatter by 5%, of which one in twenty is an outlier. A `slow` kernel has a new key."""
    chance, slow = random.Random(seed), slow or {}
    return [
        row(
            kernel,
            stage,
            0.1 * drift * slow.get(kernel, 1) * chance.lognormvariate(0, 0.05) * (3 if chance.random() < 0.05 else 1),
            key=f"{keys} {kernel} {slow.get(kernel)}",
            metrics={"repeat": repeat},
        )
        for kernel in KERNELS
        for repeat in range(repeats)
    ]


def compared(before, after):
    return compare(*(Run(nights.run_row(rows), rows) for rows in (before, after)))


def names(changes):
    return [change.kernel for change in changes]


@pytest.mark.parametrize("stage", ["run", "codegen"])
@pytest.mark.parametrize("drift", [0.8, 1.0, 1.25])
def test_twice_as_slow_stands_out_from_noise_and_drift(stage, drift):
    found = [
        compared(samples(seed, stage=stage), samples(-seed, stage=stage, drift=drift, slow={"k3": 2, "k5": 0.5}))
        for seed in range(1, 21)
    ]
    assert sum((names(one.slower), names(one.faster)) == (["k3"], ["k5"]) for one in found) >= 18
    assert all(change.low < 100 < change.high for one in found for change in one.slower if change.kernel == "k3")


@pytest.mark.parametrize(("drift", "keys"), [(1.0, "same"), (1.0, "new"), (2.5, "same")])
def test_noise_is_not_a_change(drift, keys):
    found = [compared(samples(seed), samples(-seed, drift=drift, keys=keys)) for seed in range(1, 41)]
    assert sum(bool(one.slower or one.faster) for one in found) <= 1


def test_a_compiler_that_slows_everything_is_not_taken_for_drift():
    found = compared(samples(1, stage="codegen"), samples(2, stage="codegen", drift=1.6, keys="new"))
    assert len(found.slower) >= 11


def test_more_repeats_show_smaller_changes():
    def found(repeats):
        before, after = ([row(stage="run", seconds=s, metrics={"repeat": n}) for n in range(repeats)] for s in (1, 1.2))
        return compared(before, after)

    assert (names(found(1).slower), names(found(5).slower)) == ([], ["f"])
    assert "fewer than 3 repeats" in found(1).notes[-1]


def test_a_cached_row_is_never_set_against_a_built_one():
    def build(status, seconds, target_status="built"):
        front = row(stage="optimize", seconds=seconds, status=status, target=None)
        return [front, row(seconds=0.1 if target_status == "built" else 1e-5, status=target_status)]

    new_target = compared(build("cached", 1e-5), build("built", 5))
    assert (new_target.compared["compile"], new_target.slower) == (1, [])
    assert names(compared(build("built", 1), build("built", 5)).slower) == ["f"]
    for pair in [build("cached", 1e-5, "cached"), build("built", 5)], [build("built", 5), build("cached", 0, "cached")]:
        found = compared(*pair)
        assert (found.compared["compile"], found.slower, found.faster) == (0, [], [])
        assert "1 job cached in one run or both" in found.notes[0]


def test_only_new_failures_are_broken():
    def failed(kernel, stage="analyze"):
        return row(kernel, stage, status="failed", message="no", target="x86-64" if stage == "codegen" else None)

    before = [row("breaks", status="cached"), failed("still"), failed("later"), failed("mended"), failed("removed")]
    after = [failed("breaks"), failed("still"), failed("later", "codegen"), row("mended"), failed("added")]
    found = compared(before, after)
    assert (names(found.broken), names(found.fixed)) == (["breaks", "added"], ["mended"])


def test_the_gate_counts_what_is_slower_bigger_or_broken(history):
    plain = history.add([*samples(1), row("big", metrics={"object_bytes": 1000})])
    slower = history.add(samples(2, slow={"k3": 2}))
    bigger = history.add([row("big", metrics={"object_bytes": 1300})])
    broken = history.add([row("big", status="failed")])
    for run, percent, status in [
        (slower, 50, 1),
        (slower, 150, 0),
        (bigger, "29%", 1),
        (bigger, 30, 0),
        (broken, 1e6, 1),
    ]:
        assert history.json("compare", plain, run, "--fail-over", percent, status=status)["regressions"] == status
    history.call("compare", slower, plain, "--fail-over", 0)
    assert "1 broken" in history.call("compare", "previous", "latest").stdout
    for wrong in ("-1", "nan", "much"):
        assert "is not a percentage" in history.call("compare", "--fail-over", wrong, status=2).stderr


@pytest.mark.parametrize("folder", ["timings", "runs"])
def test_the_gate_does_not_pass_on_damaged_runs(history, folder):
    history.add(samples(1))
    assert "no run before" in history.call("compare", "--first-ok", "--fail-over", 10).stderr
    history.add(samples(2))
    flip(history.file(folder, history.add(samples(3, slow={"k1": 2}))), 40)
    assert "is damaged" in history.call("compare").stderr
    assert "cannot pass" in history.call("compare", "--fail-over", 10, status=3).stderr


def test_the_gate_does_not_pass_a_run_that_was_cut_short(history):
    history.add(samples(1))
    history.add(samples(2)[:5], status="interrupted")
    assert "did not finish" in history.call("compare", "--fail-over", 10, status=3).stderr


def test_each_format_tells_of_other_machines_and_arguments(history):
    history.add([row(stage="run", message="(1)")])
    history.add([row(stage="run", message="(2)"), row(HOSTILE, status="failed", message=HOSTILE)], cpu="another")
    for form in ("table", "markdown", "json"):
        text = history.call("compare", "--format", form).stdout
        assert "machines differ" in text and "CPU was made-up CPU and is another" in text
        assert "arguments differ for f" in text and "\x1b" not in text
    cells = history.call("compare", "--markdown").stdout.splitlines()[-1]
    assert "<" not in cells and cells.replace(r"\|", "").count("|") == 6
