"""What real runs record, and that other tools can read it as docs/guides/timings.md says.

The quick tests of `measure` are here too, so that they share its one run.
"""

import math
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from kernelyard.pipeline.store.schemas import SCHEMAS
from support.histories import History

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/guides/timings.md").read_text()
EVERYWHERE = {"peak_memory_bytes", "queue_wait_s"}
METRICS = {
    "rewrite": {"pass_fold_s", "pass_dead_s", "statements_before", "statements_after"},
    "optimize": {"pass_fuse_s", "pass_lower_s", "statements_before", "statements_after", "store_misses"},
    "codegen": {"llvm_optimize_s", "llvm_emit_s", "object_bytes", "store_misses"},
    "link": {"object_bytes", "store_misses"},
}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_each_stage_records_its_metrics(measured):
    project, cold, cached, _ = measured
    for stage, names in METRICS.items():
        rows = project.rows(run_id=cold["run_id"], stage=stage)
        assert rows and all(dict(row["metrics"]).keys() >= names | EVERYWHERE for row in rows), stage
    hits = [dict(row["metrics"])["store_hits"] for row in project.rows(run_id=cached["run_id"], stage="codegen")]
    assert hits == [1] * 4
    run = History(project.store).json("report", cold["run_id"])
    assert run["cpu"] and run["scheduler"] == "local" and run["versions"].keys() >= {"python", "numpy", "llvmlite"}


def test_every_column_and_metric_is_documented(measured):
    recorded = {re.sub("pass_.*_s", "pass_NAME_s", name) for row in measured[0].rows() for name in dict(row["metrics"])}
    assert {name for name in recorded if f"`{name}`" not in PAGE} == set()
    columns = (ROOT / "docs/reference/store.md").read_text()
    assert [name for schema in SCHEMAS.values() for name in schema.names if f"`{name}`" not in columns] == []


@pytest.mark.linux("an account of all descendants' CPU time")
def test_rows_cover_every_process_and_count_no_cpu_twice(measured):
    project, *runs = measured
    for run in runs:
        rows = project.rows(run_id=run["run_id"])
        (whole,) = project.rows(dataset="runs", run_id=run["run_id"])
        assert sum(row["cpu_s"] for row in rows) == pytest.approx(whole["cpu_s"])
        assert 0 < whole["cpu_s"] <= run["charged_s"]
        assert {row["worker"] for row in rows if row["stage"] == "startup"} == {row["worker"] for row in rows}


def test_measuring_keeps_every_sample_and_uses_no_cache(measured):
    project, *_, made = measured
    assert (made["jobs"], made["built"], made["timed"], made["failed"]) == (4, 4, 3, 0)
    assert "no run time for unused: no workload calls" in made["stderr"]
    rows = project.rows(run_id=made["run_id"])
    assert {row["status"] for row in rows} == {"built"}
    counts = Counter((row["stage"], dict(row["metrics"]).get("repeat")) for row in rows)
    assert all([counts[stage, repeat] for stage in ("codegen", "run", "python")] == [4, 3, 3] for repeat in (0, 1))
    assert not list(project.store.glob(f"artifacts/{made['run_id']}*"))


@pytest.mark.parametrize("stages", [("codegen",), ("run", "python")])
def test_each_repeat_has_its_own_process_and_order(measured, stages):
    project, *_, made = measured
    orders = {}
    for row in sorted(project.rows(run_id=made["run_id"]), key=lambda row: row["started_at"]):
        if row["stage"] in stages:
            orders.setdefault(row["worker"], []).append((row["stage"], row["kernel"], row["signature"]))
    first, second = orders.values()
    assert first != second and sorted(first) == sorted(second)


def test_a_job_runs_on_the_largest_call_that_returns(measured):
    """`drain` would raise on its larger call, and on arguments that it has already written to."""
    project, *_, made = measured
    expected = {"(float64[400])", "(float32[400])", "(float64[2], 2.0)"}
    for stage in ("run", "python"):
        assert {row["message"] for row in project.rows(stage=stage)} == expected
    assert re.search(r"numpy +\S+ +3 +[\d,.]+x", History(project.store).call("report", made["run_id"]).stdout)


def test_other_tools_read_the_folders_across_runs_and_releases(measured, tmp_path, monkeypatch):
    store = shutil.copytree(measured[0].store, tmp_path / ".kernelyard")
    shutil.copytree(ROOT / "tests/pipeline/store/format_1", store, dirs_exist_ok=True)
    runs = History(store).json("report", "--list")["runs"]
    expected = sum(one["cpu_s"] for run in runs for one in History(store).json("report", run["run_id"])["stages"])
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks("python")[0], names)
    for frame in names["in_pandas"], names["in_polars"], names["in_duckdb"].df():
        assert list(frame.columns)[:15] == SCHEMAS["timings"].names
        assert set(frame["run_id"]) == {run["run_id"] for run in runs} and len(runs) == 6
        assert frame["cpu_s"].sum() == pytest.approx(expected)
    sizes = sum(dict(metrics).get("object_bytes", 0) for metrics in names["in_pandas"]["metrics"])
    assert names["in_duckdb"].sum("size").fetchall()[0][0] == sizes > 0
    assert sum(dict(metrics).get("object_bytes", 0) for metrics in names["in_polars"]["metrics"].to_list()) == sizes
    assert len(names["pandas"].read_parquet(store / "runs")) == len(names["polars"].read_parquet(store / "runs")) == 6


def test_the_five_queries(measured, tmp_path, monkeypatch):
    import duckdb

    project, cold, cached, made = measured
    shutil.copytree(project.store, tmp_path / ".kernelyard")
    monkeypatch.chdir(tmp_path)
    database = duckdb.connect()
    views, *queries = blocks("sql")
    database.execute(views)
    # An earlier measurement, in which one kernel took a third of the time.
    third = "case when kernel = 'drain' then {0} / 3 else {0} end as {0}"
    for folder, changes in ("timings", f", {third.format('wall_s')}, {third.format('cpu_s')}"), ("runs", ""):
        rows = f"select * replace ('1999' as run_id{changes}) from {folder} where run_id = '{made['run_id']}'"
        database.execute(f"copy ({rows}) to 'earlier.parquet'")
        Path("earlier.parquet").rename(f".kernelyard/{folder}/earlier.parquet")
    stages, steps, speedups, parts, caches = (database.execute(query).fetchall() for query in queries)

    usual = sum(row["cpu_s"] for row in project.rows(run_id=cold["run_id"], stage="codegen"))
    assert [(built, usual_s) for stage, built, _, usual_s in stages if stage == "codegen"] == [
        (0, pytest.approx(usual))
    ]
    assert (steps[0][0], *steps[0][-2:]) == ("drain", made["run_id"], pytest.approx(3))
    times = History(project.store).json("report")["run_times"]
    ((group, _, jobs, speedup),) = speedups
    assert (group, jobs) == ("numpy", 3)
    assert speedup**3 == pytest.approx(math.prod(time["python_s"] / time["seconds"] for time in times))
    assert {part for _, part, _ in parts} >= {"pass_fold_s", "llvm_optimize_s", "llvm_emit_s"}
    assert [row[:2] for row in caches] == [(cold["run_id"], 0), (cached["run_id"], 1)]
